package output

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const limit = 64 << 10

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > 10*time.Second {
			t.Fatal("never: " + what)
		}
	}
}

type warnings struct {
	sync.Mutex
	text string
}

func (w *warnings) add(line string) {
	w.Lock()
	defer w.Unlock()
	w.text += line + "\n"
}

func (w *warnings) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, "a warning with "+text, func() bool {
		w.Lock()
		defer w.Unlock()
		return strings.Contains(w.text, text)
	})
}

func line(kind string, n int) string {
	return fmt.Sprintf(`{"event_type":%q,"n":%06d,"pad":"%s"}`+"\n", kind, n, strings.Repeat("x", 60))
}

func put(l *Log, lines ...string) { _, _ = l.Write([]byte(strings.Join(lines, ""))) }

func contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func openFile(t *testing.T, path string, said *warnings) *Log {
	t.Helper()
	destination, err := File(path)
	must(t, err)
	return NewLog(destination, limit, said.add)
}

func TestRotation(t *testing.T) {
	path, said := filepath.Join(t.TempDir(), "eve.json"), &warnings{}
	must(t, os.WriteFile(path, []byte("torn"), 0o600))
	l := openFile(t, path, said)
	put(l, "one\n")
	eventually(t, "the first line", func() bool { return contents(path) == "torn\none\n" })

	must(t, os.Rename(path, path+".1"))
	must(t, os.Mkdir(path, 0o700))
	l.Reopen()
	said.await(t, "could not be reopened")
	put(l, "two\n")
	eventually(t, "the old file is still written", func() bool { return contents(path+".1") == "torn\none\ntwo\n" })

	must(t, os.Remove(path))
	l.Reopen()
	put(l, "three\n")
	l.Close()
	if info, err := os.Stat(path); err != nil || contents(path) != "three\n" || info.Mode()&0o007 != 0 {
		t.Errorf("%q, %v, %v", contents(path), info, err)
	}
}

func TestOnlyAnEventThatItsWriterLeftUnfinishedIsTakenOff(t *testing.T) {
	const whole = `{"timestamp":"1"}`
	for _, c := range []struct {
		before, kept string
		inUse        bool
	}{
		{before: whole + "\n" + whole[:14] + strings.Repeat("x", 5000), kept: whole + "\n"},
		{before: whole[:3]},
		{before: whole, kept: whole + "\n"},
		{before: whole[:15], kept: whole[:15] + "\n", inUse: true},
	} {
		path := filepath.Join(t.TempDir(), "eve.json")
		if c.inUse {
			defer openFile(t, path, &warnings{}).Close()
		}
		must(t, os.WriteFile(path, []byte(c.before), 0o600))
		l := openFile(t, path, &warnings{})
		put(l, "next\n")
		if l.Close(); contents(path) != c.kept+"next\n" {
			t.Errorf("%.40q became %.40q", c.before, contents(path))
		}
	}
}

func TestADeletedLogIsBegunAnew(t *testing.T) {
	path, said := filepath.Join(t.TempDir(), "eve.json"), &warnings{}
	l := openFile(t, path, said)
	must(t, os.RemoveAll(filepath.Dir(path)))
	put(l, "one\n")
	said.await(t, "was deleted")
	if l.Close(); contents(path) != "one\n" {
		t.Errorf("%q", contents(path))
	}
}

// A limit on the size of files fails a write half-way, as a full disk does.
func TestFullDiskTearsNoLineAndRecovers(t *testing.T) {
	path, said := filepath.Join(t.TempDir(), "eve.json"), &warnings{}
	l := openFile(t, path, said)
	var before unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &before))
	const room = 1 << 20
	must(t, os.WriteFile(path, append(make([]byte, room-151), '\n'), 0o600))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: room, Max: before.Max}))
	free := func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &before)) }
	defer free()
	added := func() string { return contents(path)[room-150:] }

	put(l, line("http", 0), line("http", 1))
	said.await(t, "cannot be written")
	eventually(t, "only the whole line stays", func() bool { return added() == line("http", 0) })
	const sent = 1000
	for n := 2; n < sent; n++ {
		put(l, line("http", n))
	}
	put(l, line("alert", sent))
	counts := l.Counts()
	free()
	said.await(t, fmt.Sprintf("has caught up; events dropped meanwhile: %d", counts.DroppedLines))
	l.Close()

	var want strings.Builder
	for n := range sent - int(counts.DroppedLines) {
		want.WriteString(line("http", n))
	}
	if counts.DroppedLines == 0 || !counts.Failing || l.Counts().Failing || added() != want.String()+line("alert", sent) {
		t.Errorf("%+v, and the file ends in %q", counts, added()[max(len(added())-300, 0):])
	}
}

func TestStalledReaderHoldsNothingUp(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	must(t, err)
	l := NewLog(Writer("pipe", writer), limit, nil)
	const sent = 5000
	for n := range sent {
		put(l, line("http", n))
	}
	l.Close()
	dropped := int(l.Counts().DroppedLines)
	writer.Close()
	text, err := io.ReadAll(reader)
	must(t, err)
	if size := len(line("http", 0)); len(text) == 0 || len(text) != (sent-dropped)*size {
		t.Errorf("%d bytes arrived, and %d lines were dropped", len(text), dropped)
	}
}

func TestStreamSocketThatComesLateAndReturns(t *testing.T) {
	t.Parallel()
	path, said := filepath.Join(t.TempDir(), "eve.sock"), &warnings{}
	l := NewLog(UnixStream(path), limit, said.add)
	defer l.Close()
	for n := range 2 {
		put(l, line("http", n))
		eventually(t, "the failure shows", func() bool { return l.Counts().Failing })
		listener, err := net.Listen("unix", path)
		must(t, err)
		conn, err := listener.Accept()
		must(t, err)
		if got, _ := bufio.NewReader(conn).ReadString('\n'); got != line("http", n) {
			t.Errorf("got %q", got)
		}
		eventually(t, "the recovery shows", func() bool { return !l.Counts().Failing })
		conn.Close()
		listener.Close()
	}
}

func TestDatagramsHoldALineEachAndSkipOneTooLong(t *testing.T) {
	t.Parallel()
	for prefix, destination := range map[string]func(string) Destination{"{": UnixDatagrams, "<134>": Syslog} {
		path, said := filepath.Join(t.TempDir(), "log.sock"), &warnings{}
		socket, err := net.ListenPacket("unixgram", path)
		must(t, err)
		l := NewLog(destination(path), 64<<20, said.add)
		put(l, line("http", 0), strings.Repeat("x", 16<<20)+"\n", line("http", 1))
		for n, buffer := 0, make([]byte, 1000); n < 2; n++ {
			size, _, _ := socket.ReadFrom(buffer)
			if got := string(buffer[:size]); !strings.HasPrefix(got, prefix) || !strings.HasSuffix(got, line("http", n)) {
				t.Errorf("got %q", got)
			}
		}
		said.await(t, "too long")
		if l.Close(); l.Counts().DroppedLines != 1 {
			t.Errorf("%+v", l.Counts())
		}
		socket.Close()
	}
}
