package pipeline_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/reassembly/packet"
	"weir/reassembly/smb/smbtest"
	"weir/reassembly/synth"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

func listOf(t *testing.T, files ...string) string {
	t.Helper()
	var list []byte
	for _, file := range files {
		list = fmt.Appendf(list, "%x\n", sha256.Sum256([]byte(file)))
	}
	path := filepath.Join(t.TempDir(), "list.txt")
	if err := os.WriteFile(path, list, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// retrieve returns what an FTP client gets of a file after a setting. The connection stays open.
func (w *wire) retrieve(port uint16, setting, name string, segments ...string) string {
	control := w.dialService(port, 21)
	for i, line := range []string{"220 Ready", setting, "200 OK", "EPSV", fmt.Sprintf("229 Passive (|||%d|)", 5000+port), "RETR " + name, "150 Sending"} {
		control.say(synth.Server^packet.Side(i%2), line+"\r\n")
	}
	data := w.dialService(port, 5000+port)
	data.say(synth.Server, segments...)
	return data.received(synth.Server)
}

func TestFTPGivesNoListedFileAsTextOrByResuming(t *testing.T) {
	w := newSensor(t, listOf(t, listedFile, "one\ntwo\n")).listen(&pipeline.Inline{Deadline: time.Minute})
	start, rest := listedFile[:9], listedFile[9:]
	for i, c := range []struct {
		setting, name string
		segments      []string
		want          string
	}{
		{"TYPE A", "notes", []string{"one\r\n", "two\r\n"}, "one\r\n"},
		{"TYPE A", "padded", []string{start, rest + "\r"}, start},
		{"TYPE I", "tool", []string{start, rest}, start},
		{"REST 9", "tool", []string{rest}, ""},
		{"REST 9", "other", []string{rest}, rest},
		{"TYPE I", "tool", []string{"its next version"}, "its next version"},
	} {
		if got := w.retrieve(uint16(i), c.setting, c.name, c.segments...); got != c.want {
			t.Errorf("%s of %s: the client got %q", c.setting, c.name, got)
		}
	}
	if r := w.stop(); r.Counts[tally.BlockedFlows] != 4 || !strings.Contains(w.events.String(), blocked) {
		t.Errorf("%d flows were blocked: %s", r.Counts[tally.BlockedFlows], &w.events)
	}
}

func TestSMBMovesNoListedFileWithoutALengthOrByResuming(t *testing.T) {
	const file = 7
	w, port := newSensor(t, blockList(t)).listen(&pipeline.Inline{Deadline: time.Minute}), uint16(0)
	// arrives reports whether the last of some pieces, which begin at an offset, gets through.
	arrives := func(sender packet.Side, size, at int, pieces ...string) bool {
		port++
		c := w.dialService(port, 445)
		c.say(synth.Client, smbtest.Message(smbtest.Create(1, "tool")))
		c.say(synth.Server, smbtest.Message(smbtest.Created(1, file, size)))
		for i, piece := range pieces {
			if id := uint64(2 + i); sender == synth.Client {
				c.say(synth.Client, smbtest.Message(smbtest.Write(id, file, at, piece)))
			} else {
				c.say(synth.Client, smbtest.Message(smbtest.Read(id, file, at, len(piece))))
				c.say(synth.Server, smbtest.Message(smbtest.Data(id, piece)))
			}
			at += len(piece)
		}
		return strings.HasSuffix(c.received(sender), pieces[len(pieces)-1])
	}
	start, rest := listedFile[:9], listedFile[9:]
	for sender, size := range map[packet.Side]int{synth.Client: 0, synth.Server: len(listedFile)} {
		if arrives(sender, size, 0, start, rest) || arrives(sender, size, len(start), rest) {
			t.Errorf("side %d sent the whole file", sender)
		}
	}
	if !arrives(synth.Client, 0, 0, start, "other") || !arrives(synth.Server, 99, len(start), rest) {
		t.Error("another file of that name was blocked")
	}
	if w.stop(); !strings.Contains(w.events.String(), blocked) {
		t.Errorf("%s", &w.events)
	}
}
