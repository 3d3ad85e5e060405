package pipeline_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/sensor/capture"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

// recordings holds captures of real clients and servers.
const recordings = "../../cmd/weir/testdata/"

var recordedKeyLogs = []string{recordings + "tls/secrets.log", recordings + "carriers/keys.log"}

// recorded returns a capture's frames, each marked for the port of its sender.
func recorded(t *testing.T, name string) (frames [][]byte) {
	t.Helper()
	reader, err := capture.Source{Path: recordings + name + ".pcap"}.Open(t.Context(), new(atomic.Int64))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for block := make([]byte, 1<<20); err == nil; {
		var read []packet.Frame
		read, err = reader.ReadBlock(block)
		for _, frame := range read {
			frames = append(frames, bytes.Clone(frame.Data))
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	decoder := packet.NewDecoder(0, false, func(oddity.Name) {})
	for _, frame := range frames {
		// On loopback, only the ports tell the ends apart.
		const source, destination = 26, 30
		side := packet.Side(max(0, bytes.Compare(frame[source:destination], frame[destination:][:4])))
		if p := new(packet.Packet); [12]byte(frame) == [12]byte{} && decoder.Decode(&packet.Frame{Link: packet.LinkEthernet, Data: frame}, p) {
			side = p.From
		}
		if frame[1] = 0; portOf(frame) != uint8(side) {
			fromWrongPort(frame)
		}
	}
	return frames
}

// newSensorOfRecordings lists the files that the recordings move, and has their secrets.
func newSensorOfRecordings(t *testing.T) *sensor {
	t.Helper()
	counted := func(last int) string {
		var text []byte
		for n := 1; n <= last; n++ {
			text = fmt.Appendln(text, n)
		}
		return string(text)
	}
	program, err := os.ReadFile(recordings + "carriers/tool.exe")
	if err != nil {
		t.Fatal(err)
	}
	notes, err := os.ReadFile(recordings + "carriers/notes.txt")
	if err != nil {
		t.Fatal(err)
	}
	s := newSensor(t, listOf(t, string(program), string(notes), counted(50), counted(250), "MZ"+counted(500)))
	s.config.KeyLogs = recordedKeyLogs
	return s
}

// What is forwarded is replayed, to see whether the receiver could have had a listed file.
func TestListedFilesAreBlockedInEveryProtocol(t *testing.T) {
	receiver := newSensorOfRecordings(t)
	blocks := map[string]uint64{"tls/connections": 21, "tunnel/tunnels": 9}
	for name := range strings.FieldsSeq(`ftp-pasv ftp-port-stor ftp-eprt-ipv6 ftp-tls ftp-ascii tftp-read tftp-write tftp-netascii smb1 smb2-netbios smb3
		smtp-nested smtp-uuencode smtp-starttls smtp-bdat imap-append imap-fetch imap-section imap-slices pop3`) {
		blocks["carriers/"+name] = 1
	}
	for name := range strings.FieldsSeq("h2-prior-knowledge h2-upgrade h2-push h2-upload connect connect-h2 websocket websocket-deflate ranges ranges-multipart resumed zstd pipelining") {
		blocks["http/"+name] = 1
	}
	for name, want := range blocks {
		w := newSensorOfRecordings(t).listen(&pipeline.Inline{Deadline: time.Minute})
		w.send(recorded(t, name)...)
		if got := w.stop().Counts[tally.BlockedFlows]; got != want || !strings.Contains(w.events.String(), blocked) {
			t.Errorf("%s: %d flows were blocked, want %d", name, got, want)
		}
		// Only the empty frame that ends this message is kept back.
		if name == "http/websocket-deflate" {
			continue
		}
		if got := receiver.replay(saveCapture(t, w.forwarded, time.Millisecond)).Counts[tally.Alerts]; got > 0 {
			t.Errorf("%s: %d listed files arrived", name, got)
		}
	}
}

func TestFlowsThatAKeyLogCouldOpenAreNeverBypassed(t *testing.T) {
	frames := recorded(t, "tls/connections")
	unwritten := filepath.Join(t.TempDir(), "keys.log")
	for _, keyLogs := range [][]string{nil, recordedKeyLogs, {unwritten}} {
		s := newSensor(t)
		s.config.KeyLogs = keyLogs
		w := s.listen(nil, func(l *pipeline.Live) { l.Bypass, l.Warn = &countingKernel{}, func(string) {} })
		w.send(frames...)
		if bypassed := w.stop().Counts[tally.BypassedFlows]; (bypassed > 0) != (keyLogs == nil) {
			t.Errorf("%d flows were bypassed with the key logs %q", bypassed, keyLogs)
		}
	}
}

func TestFTPIsCarvedFromOneSideOnly(t *testing.T) {
	const serviceAt, service = 34, "\x00\x15"
	s := newSensorOfRecordings(t)
	for name, dropped := range map[string]int{"ftp-pasv": serviceAt + 2, "ftp-port-stor": serviceAt} {
		frames := slices.DeleteFunc(recorded(t, "carriers/"+name), func(frame []byte) bool { return string(frame[dropped:][:2]) == service })
		if alerts := s.replay(saveCapture(t, frames, time.Millisecond)).Counts[tally.Alerts]; alerts != 1 {
			t.Errorf("%s: %d alerts", name, alerts)
		}
	}
}
