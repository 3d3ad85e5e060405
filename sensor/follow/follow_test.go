package follow_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/sensor/follow"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string, from follow.Position) *follow.Log {
	return follow.Open(path, from, func(file *os.File) { file.Close() }, func(line string) { t.Error(line) })
}

var buffer = make([]byte, 1<<20)

func drain(t *testing.T, log *follow.Log) (text string) {
	t.Helper()
	for {
		block, err := log.Next(buffer)
		if errors.Is(err, io.EOF) {
			return text
		}
		must(t, err)
		text += string(block.Text)
	}
}

// writer is a program that logs, and logrotate.
type writer struct {
	t       *testing.T
	path    string
	file    *os.File
	written strings.Builder
	rotated int
}

func newWriter(t *testing.T) *writer {
	w := &writer{t: t, path: filepath.Join(t.TempDir(), "eve.json")}
	w.reopen()
	t.Cleanup(func() { w.file.Close() })
	return w
}

func (w *writer) reopen() {
	w.file.Close()
	var err error
	w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(w.t, err)
}

func (w *writer) write(text string) {
	_, err := w.file.WriteString(text)
	must(w.t, err)
	w.written.WriteString(text)
}

func (w *writer) line() { w.write(fmt.Sprintln("line at", w.written.Len())) }

func (w *writer) rotate(copies, compresses bool, meanwhile func()) {
	w.line()
	w.rotated++
	name := fmt.Sprint(w.path, "-", w.rotated)
	text, err := os.ReadFile(w.path)
	if must(w.t, err); copies {
		must(w.t, errors.Join(os.WriteFile(name, text, 0o600), os.Truncate(w.path, 0)))
	} else {
		must(w.t, errors.Join(os.Rename(w.path, name), os.WriteFile(w.path, nil, 0o600)))
		meanwhile()
		w.line() // before the signal
		w.reopen()
	}
	if text, _ = os.ReadFile(name); compresses {
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, _ = packer.Write(text)
		must(w.t, errors.Join(packer.Close(), os.Remove(name), os.WriteFile(name+".gz", packed.Bytes(), 0o600)))
		name += ".gz"
	}
	when := time.Unix(int64(1e9+w.rotated), 0)
	must(w.t, os.Chtimes(name, when, when))
}

func TestEveryLineComesOnceThroughRotationAndRestart(t *testing.T) {
	for seed := range uint64(20) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWriter(t)
		w.line()
		log := open(t, w.path, follow.Position{})
		got, saved := drain(t, log), log.Position()
		read := func() {
			if more := drain(t, log); more != "" {
				got, saved = got+more, log.Position()
			}
		}
		perhapsRead := func() {
			if random.IntN(2) == 0 {
				read()
			}
		}
		for range 25 {
			switch random.IntN(5) {
			case 0:
				w.rotate(random.IntN(2) == 0, random.IntN(2) == 0, perhapsRead)
			case 1:
				log.Close()
				log = open(t, w.path, saved)
			case 2:
				w.write(fmt.Sprint("torn at ", w.written.Len()))
				perhapsRead()
				w.write(", and mended\n")
			default:
				w.line()
				perhapsRead()
			}
		}
		w.line()
		if read(); got != w.written.String() {
			t.Fatalf("seed %d: got\n%s\nwant\n%s", seed, got, &w.written)
		}
		log.Close()
	}
}

func TestRewindReadsRotatedFilesInOrder(t *testing.T) {
	w := newWriter(t)
	w.rotate(false, true, func() {})
	w.rotate(true, false, nil)
	w.line()
	must(t, os.WriteFile(w.path+".bak", []byte("not a rotated file\n"), 0o600))
	for size, leftOut := range map[int64]int{1 << 20: 0, 1: 1} {
		log := open(t, w.path, follow.Position{})
		if got := log.Rewind(size); got != leftOut {
			t.Errorf("%d left out", got)
		}
		if got, all := drain(t, log), w.written.String(); !strings.HasSuffix(all, got) || (got == all) != (leftOut == 0) {
			t.Errorf("got %q", got)
		}
		log.Close()
	}
}

func TestOverlongLineIsCountedAndPassedOver(t *testing.T) {
	w, long := newWriter(t), strings.Repeat("x", 2<<20)+"\n"
	w.write("first\n" + long + strings.Repeat("y", follow.MaxLine+1) + "\nlast\n")
	log := open(t, w.path, follow.Position{})
	defer log.Close()
	if got := drain(t, log); got != "first\n"+long+"last\n" || log.Overlong != 1 {
		t.Errorf("%d bytes, %d overlong", len(got), log.Overlong)
	}
}

func TestPositionInAFileThatHasGoneIsSaid(t *testing.T) {
	w, warnings := newWriter(t), 0
	w.line()
	log := follow.Open(w.path, follow.Position{File: "gone", Offset: 5}, func(file *os.File) { file.Close() }, func(string) { warnings++ })
	defer log.Close()
	if got := drain(t, log); got != w.written.String() || warnings != 1 {
		t.Errorf("got %q and %d warnings", got, warnings)
	}
}

func TestACompressedLogIsReadOnce(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "eve.json.2.gz"), strings.Repeat("line\n", 100)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := io.WriteString(packer, text)
	must(t, errors.Join(err, packer.Close(), os.WriteFile(path, packed.Bytes(), 0o600)))
	log := open(t, path, follow.Position{})
	defer log.Close()
	got := drain(t, log) + drain(t, log)
	again := open(t, path, log.Position())
	defer again.Close()
	if got += drain(t, again); got != text {
		t.Errorf("%q", got)
	}
}
