package ranges

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app/apptest"
	"weir/reassembly/carve"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
)

// joining gives a Table the pieces that HTTP finds, and keeps the digests of the files that it joins.
type joining struct {
	http1.NoHooks
	parser *http1.Parser
	table  *Table
	joined [][sha256.Size]byte
}

func (j *joining) Piece(tx *http1.Transaction, piece *http1.Piece) {
	if file, _ := j.table.Add(ResourceOf(tx, netip.Addr{}, piece.Size), "", piece, j.parser.Carver, 0); file != nil {
		j.joined = append(j.joined, file.SHA256)
		file.Release()
	}
}

func (j *joining) Preceding(tx *http1.Transaction, piece *http1.Piece) *carve.Writer {
	return j.table.Preceding(ResourceOf(tx, netip.Addr{}, piece.Size), piece)
}

func (*joining) Request(*http1.Transaction)                                   {}
func (*joining) File(_ *http1.Transaction, _ packet.Side, file *subject.File) { file.Release() }
func (*joining) Transaction(*http1.Transaction)                               {}
func (*joining) Oddity(oddity.Name)                                           {}

// respond reads a response on a connection of its own.
func (j *joining) respond(cut func() int, response ...apptest.Turn) {
	conn := j.parser.NewConn(true, j)
	apptest.Play(conn, cut, append([]apptest.Turn{apptest.C("GET /file HTTP/1.1\r\n\r\n")}, response...)...)
	conn.Close()
}

// Each three bytes of the script give a stretch of the file, and the kind of response that
// brings it. The other response is anything, and comes last.
func FuzzDownload(f *testing.F) {
	f.Add([]byte{20, 30, 0, 0, 9, 1, 5, 20, 2}, "HTTP/1.1 206 \r\nETag: a\r\nContent-Encoding: gzip\r\nContent-Range: bytes 0-1/3\r\n\r\n\x1f\x8b")
	f.Add([]byte{0, 9, 0, 9, 9, 0, 0, 25, 1, 18, 40, 0}, "HTTP/1.1 206 \r\nContent-Type: multipart/byteranges; boundary=B\r\n\r\n--B\nContent-Range: bytes 1-2/36\n\nbc\n--B--")
	const file = "abcdefghijklmnopqrstuvwxyz0123456789"
	parser := http1.NewParser(carve.Options{Keep: func(string) bool { return true }, Disk: apptest.NoDisk{}})
	f.Fuzz(func(t *testing.T, script []byte, other string) {
		j, missing := joining{parser: parser, table: NewTable(1 << 20)}, []byte(file)
		respond := func(text string) { j.respond(apptest.RandomCuts(5), apptest.S(text)) }
		for ; len(script) >= 3 && len(j.joined) == 0; script = script[3:] {
			start := int(script[0]) % len(file)
			end := min(start+1+int(script[1]), start+len(file)-1, len(file))
			part := fmt.Sprintf("Content-Range: bytes %d-%d/%d\r\n\r\n%s", start, end-1, len(file), file[start:end])
			switch script[2] % 3 {
			case 0:
				respond("HTTP/1.1 206 Part\r\n" + part)
			case 1:
				start, end = 0, end-start
				respond(fmt.Sprintf("HTTP/1.1 200 Broken off\r\nContent-Length: %d\r\n\r\n%s", len(file), file[:end]))
			case 2:
				respond("HTTP/1.1 206 Parts\r\nContent-Type: multipart/byteranges; boundary=B\r\n\r\n--B\r\n" + part + "\r\n--B--")
			}
			clear(missing[start:end])
			var want [][sha256.Size]byte
			if strings.Trim(string(missing), "\x00") == "" {
				want = append(want, sha256.Sum256([]byte(file)))
			}
			if !slices.Equal(j.joined, want) {
				t.Fatalf("joined %x while %q is missing", j.joined, missing)
			}
		}
		respond(other)
		if j.table.Close(); j.table.held != 0 || j.table.waiting != 0 {
			t.Fatalf("%d bytes are held and %d wait", j.table.held, j.table.waiting)
		}
	})
}

type tempDisk struct{ *testing.T }

func (d tempDisk) Create() (*os.File, error) { return os.CreateTemp(d.TempDir(), "") }
func (tempDisk) Room() error                 { return nil }

func TestLongRangesAreJoinedHoweverTheyCome(t *testing.T) {
	const step, count = 1<<20 + 999, 3
	content := make([]byte, count*step)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	ranged := func(start, end int) apptest.Turn {
		return apptest.S(fmt.Sprintf("HTTP/1.1 206 Part\r\nContent-Range: bytes %d-%d/%d\r\nContent-Length: %d\r\n\r\n%s", start, end-1, len(content), end-start, content[start:end]))
	}
	nth := func(n int) []apptest.Turn { return []apptest.Turn{ranged(n*step, n*step+step)} }
	holed := func(n int) []apptest.Turn {
		text := nth(n)[0].Text
		return []apptest.Turn{apptest.S(text[:9000]), apptest.Lose(apptest.S(text[9000:9005])), apptest.S(text[9005:])}
	}
	for name, c := range map[string]struct {
		responses [][]apptest.Turn
		disk      spool.Disk
	}{
		"in order, with no disk": {[][]apptest.Turn{nth(0), nth(1), nth(2)}, apptest.NoDisk{}},
		"backwards":              {[][]apptest.Turn{nth(2), nth(1), nth(1), nth(0)}, tempDisk{t}},
		"with gaps":              {[][]apptest.Turn{holed(0), {ranged(8000, step)}, holed(1), nth(2), {ranged(step+8000, 2*step)}}, tempDisk{t}},
	} {
		j := joining{parser: http1.NewParser(carve.Options{Disk: c.disk}), table: NewTable(64 << 20)}
		for _, turns := range c.responses {
			j.respond(nil, turns...)
		}
		if !slices.Equal(j.joined, [][sha256.Size]byte{sha256.Sum256(content)}) || j.table.held != 0 {
			t.Errorf("%s: joined %x, and %d bytes are held", name, j.joined, j.table.held)
		}
	}
}
