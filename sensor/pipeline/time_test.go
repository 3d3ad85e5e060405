package pipeline_test

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/reassembly/synth"
)

var attack = "GET /?q=" + url.QueryEscape(marker) + " HTTP/1.1\r\n\r\n"

func saveScript(t *testing.T, script func(*synth.Writer)) string {
	t.Helper()
	var capture bytes.Buffer
	w, path := synth.NewWriter(&capture), filepath.Join(t.TempDir(), "test.pcap")
	script(w)
	_ = w.Flush()
	if err := os.WriteFile(path, capture.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOneWildTimestampEndsNoFlow(t *testing.T) {
	s, frames := newSensor(t), synth.NewConn(1).Exchange("GET / HTTP/1.1\r\n\r\n", sized("HTTP/1.1 200 OK", strings.Repeat("x", 9000)))
	s.replay(saveScript(t, func(w *synth.Writer) {
		w.Add(frames[:6]...)
		w.Now = w.Now.AddDate(5, 0, 0)
		w.Add(frames[6])
		w.Now = w.Now.AddDate(-5, 0, 0)
		w.Add(frames[7:]...)
	}))
	if files := s.content("fileinfo"); len(files) != 1 || !strings.Contains(files[0], "CLOSED") {
		t.Errorf("%q", files)
	}
}

func TestFlowsStillTimeOutAfterTheClockIsSetBack(t *testing.T) {
	s := newSensor(t)
	s.replay(saveScript(t, func(w *synth.Writer) {
		w.Add(synth.NewConn(0).Exchange()...)
		w.Now = w.Now.AddDate(-1, 0, 0)
		for n := range uint32(100) {
			w.Add(synth.NewConn(1 + n).Exchange()...)
			w.Now = w.Now.Add(time.Second)
		}
	}))
	if timedOut := bytes.Count(s.log("eve.json"), []byte(`"reason":"timeout"`)); timedOut < 90 {
		t.Errorf("%d flows timed out", timedOut)
	}
}

func TestFlowsCarryOnOnlyIntoALaterCapture(t *testing.T) {
	s, frames := newSensor(t), synth.NewConn(1).Exchange(attack[:12], "", attack[12:])
	later := saveScript(t, func(w *synth.Writer) {
		w.Now = w.Now.Add(time.Millisecond)
		w.Add(frames[4:]...)
	})
	if s.replay(saveCapture(t, frames[:4], 0), later); len(s.content("alert")) != 1 {
		t.Error("a request split by rotation was missed")
	}
	harmless := synth.NewConn(1).Exchange("GET /" + strings.Repeat("x", 50) + " HTTP/1.1\r\n\r\n")
	if s.replay(saveCapture(t, harmless, 0), saveCapture(t, frames, 0)); len(s.content("alert")) != 1 {
		t.Error("an unrelated capture was taken for a retransmission")
	}
}

func TestAlertNamesItsOwnPacketAlsoIfThatWasHeld(t *testing.T) {
	s := newSensor(t)
	s.replay(saveCapture(t, synth.NewConn(1).Exchange(attack, sized("HTTP/1.1 200 OK", "x"))[3:], 0))
	if log := string(s.log("eve.json")); !strings.Contains(log, `"pcap_cnt":1,`) {
		t.Error(log)
	}
}
