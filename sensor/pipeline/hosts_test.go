package pipeline_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/detectors/plugin"
	"weir/reassembly/synth"
	"weir/sensor/config"
	"weir/sensor/pipeline"
)

// counter is a detector of hosts that reports their bytes, and counts their windows in its state.
// It finds those that send over 10 kB, and hangs on those that open seven connections.
type counter struct{ markerDetector }

func init() {
	if slices.Contains(os.Args, "counter-detector") {
		plugin.Serve(counter{})
	}
}

func (counter) Describe() *plugin.Description {
	d := markerDetector{}.Describe()
	d.Hosts, d.Threats = true, append(d.Threats, &plugin.Threat{Class: "talker", Sid: 1000002, Signature: "Talker", Category: "Test", Severity: 3})
	return d
}

func (counter) Watch(w *plugin.HostWindow) (report *plugin.HostReport, finding *plugin.Finding) {
	if w.Connections == 7 {
		time.Sleep(time.Minute)
	}
	if w.BytesSent > 10_000 {
		finding = &plugin.Finding{Class: "talker", Score: 1, Episode: &plugin.Episode{Since: w.Start, Peers: w.MainPeers[:1]}}
	}
	return &plugin.HostReport{State: append(w.State, 0), Measures: []*plugin.Measure{
		{Name: "sent", Observed: float64(w.BytesSent)}, {Name: "opened", Observed: float64(w.Connections)}, {Name: "before", Observed: float64(len(w.State))},
	}}, finding
}

func newCountingSensor(t *testing.T, window time.Duration) *sensor {
	t.Helper()
	s := newSensor(t)
	s.config.Detectors.Plugins[0].Command[1] = "counter-detector"
	s.config.Detectors.Behaviour = config.Behaviour{Window: window, MaxHosts: 100}
	s.judges.Close()
	s.judges = s.openJudges() // the sensor closes these in the end
	return s
}

func (s *sensor) openJudges() *pipeline.Judges {
	s.t.Helper()
	judges, err := pipeline.OpenJudges(s.t.Context(), s.config, func(string) {})
	if err != nil {
		s.t.Fatal(err)
	}
	return judges
}

type counted struct{ Sent, Opened, Before int }

func (s *sensor) counted() (windows []counted) {
	text, _ := os.ReadFile(filepath.Join(s.config.LogDir, "usage.json"))
	for line := range bytes.Lines(text) {
		var window struct{ Observed counted }
		if json.Unmarshal(line, &window) == nil {
			windows = append(windows, window.Observed)
		}
	}
	return windows
}

func (s *sensor) awaitWindows(count int) []counted {
	s.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); len(s.counted()) < count; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("only %v", s.counted())
		}
	}
	return s.counted()
}

func TestALongFlowsBytesBelongToTheWindowsInWhichTheyPassed(t *testing.T) {
	s, c := newCountingSensor(t, time.Minute), synth.NewConn(1)
	s.replay(saveScript(t, func(w *synth.Writer) {
		w.Add(c.Open()...)
		for _, size := range []int{100, 200, 0, 300} {
			if size > 0 {
				w.Add(c.Send(synth.Client, make([]byte, size))...)
			}
			w.Now = w.Now.Add(time.Minute)
		}
	}))
	const headers = 54
	if want := []counted{{3*headers + 100, 1, 0}, {headers + 200, 0, 1}, {headers + 300, 0, 2}}; !slices.Equal(s.counted(), want) {
		t.Errorf("%v, not %v", s.counted(), want)
	}
}

func TestAShortReplayJudgesNoHost(t *testing.T) {
	s := newCountingSensor(t, time.Minute)
	if report := s.replay(saveCapture(t, synth.NewConn(1).Exchange("a", "b"), time.Second)); report.Hosts != 0 || s.counted() != nil {
		t.Errorf("%v", s.counted())
	}
}

func TestWindowsAreTheSameForAnyNumberOfWorkers(t *testing.T) {
	s := newCountingSensor(t, time.Minute)
	path := saveScript(t, func(w *synth.Writer) {
		for i := range uint32(1500) {
			c := synth.NewConn(i)
			c.Ends[synth.Client] = synth.NewConn(i % 3).Ends[synth.Client]
			if frames := c.Exchange(strings.Repeat("x", int(i%700)), "y"); i%2 == 0 {
				w.Add(frames...)
			} else {
				w.Add(frames[:4]...)
			}
			if w.Now = w.Now.Add(300 * time.Millisecond); i%500 == 499 {
				w.Now = w.Now.AddDate(10-20*int(i/999), 0, 0)
			}
		}
	})
	var first []byte
	for _, s.config.Workers = range []int{1, 2, 7} {
		s.replay(path)
		logs := append(s.log("eve.json"), s.log("usage.json")...)
		if first == nil {
			first = logs
		}
		if !bytes.Equal(logs, first) || len(s.content("alert")) < 10 {
			t.Errorf("%d workers: the logs differ, or have only %d alerts", s.config.Workers, len(s.content("alert")))
		}
	}
}

func TestAnAnomalySoonAfterAFlaggedDownloadIsWorse(t *testing.T) {
	s := newCountingSensor(t, time.Minute)
	talk := func(host uint32) [][]byte { return synth.NewConn(host).Exchange(strings.Repeat("x", 20_000)) }
	s.replay(saveScript(t, func(w *synth.Writer) {
		w.Add(synth.NewConn(1).Exchange("GET / HTTP/1.1\r\n\r\n", sized("HTTP/1.1 200 OK", "MZ"+strings.Repeat("x", 200)+marker))...)
		w.Now = w.Now.Add(time.Hour)
		w.Add(append(talk(1), talk(2)...)...)
		w.Now = w.Now.Add(6 * time.Hour)
		w.Add(talk(1)...)
	}))
	var file struct {
		FlowID uint64 `json:"flow_id"`
	}
	_ = json.NewDecoder(bytes.NewReader(s.log("eve.json"))).Decode(&file)
	alerts := s.content("alert")
	if len(alerts) != 4 {
		t.Fatal(alerts)
	}
	for i, linked := range []bool{true, false, false} {
		for _, part := range []string{`"severity":1`, `"related_sid":["1000001"]`, fmt.Sprintf(`"download":{"flow_id":%d,`, file.FlowID)} {
			if strings.Contains(alerts[1+i], part) != linked {
				t.Errorf("%s should be %v in %s", part, linked, alerts[1+i])
			}
		}
	}
}

func TestLiveKeepsStatesThroughAReloadAndSavesThemAsItGoes(t *testing.T) {
	t.Parallel()
	s := newCountingSensor(t, time.Second)
	w := s.listen(nil)
	w.frames <- synth.NewConn(1).Open()
	s.awaitWindows(1)
	w.run.Reload(s.openJudges())
	time.Sleep(200 * time.Millisecond)
	w.frames <- synth.NewConn(1).Exchange("a")
	if windows := s.awaitWindows(2); windows[1].Before != 1 {
		t.Errorf("%v", windows)
	}

	// This is what a sensor that is killed now leaves behind.
	state, err := os.ReadFile(filepath.Join(s.config.LogDir, "behaviour.state"))
	next := newCountingSensor(t, time.Second)
	next.config.Detectors.Behaviour.State = filepath.Join(t.TempDir(), "elsewhere")
	if err != nil || os.WriteFile(next.config.Detectors.Behaviour.State, state, 0o600) != nil {
		t.Fatal(err)
	}
	next.listen(nil).frames <- synth.NewConn(1).Open()
	if windows := next.awaitWindows(1); windows[0].Before == 0 {
		t.Errorf("%v", windows)
	}
}

func TestBypassedBytesCountWhileTheirFlowIsOpen(t *testing.T) {
	t.Parallel()
	s, c := newCountingSensor(t, time.Second), synth.NewConn(1)
	w := s.listen(nil, func(l *pipeline.Live) { l.Bypass = &countingKernel{} })
	frames := slices.Concat(c.Open(), c.Send(synth.Client, []byte("SSH-2.0-a\r\n")), c.Send(synth.Server, []byte("SSH-2.0-b\r\n")), c.Send(synth.Client, make([]byte, 20*synth.MSS)))
	w.frames <- frames
	want := 200
	for _, frame := range frames {
		if portOf(frame) == 0 {
			want += len(frame)
		}
	}
	s.awaitWindows(1)
	time.Sleep(1100 * time.Millisecond)
	got := 0
	for _, window := range s.counted() {
		got += window.Sent
	}
	if got != want {
		t.Errorf("%d bytes, not %d", got, want)
	}
}

func TestLiveGoesOnWhileADetectorOfHostsHangs(t *testing.T) {
	t.Parallel()
	w := newCountingSensor(t, time.Second).listen(nil)
	var frames [][]byte
	for i := range uint32(7) {
		c := synth.NewConn(i)
		c.Ends[synth.Client] = synth.NewConn(1).Ends[synth.Client]
		frames = append(frames, c.Open()...)
	}
	w.frames <- frames
	time.Sleep(4500 * time.Millisecond)
	w.frames <- synth.NewConn(9).Exchange("GET /passed HTTP/1.1\r\n\r\n", sized("HTTP/1.1 200 OK", ""))
	for deadline := time.Now().Add(3 * time.Second); !strings.Contains(w.events.String(), "/passed"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("events wait for the detector")
		}
	}
	if report := w.stop(); report.Oddities[pipeline.WindowShed] == 0 {
		t.Errorf("%v", report.Oddities)
	}
}
