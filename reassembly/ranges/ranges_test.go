package ranges

import (
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"

	"weir/reassembly/app/apptest"
	"weir/reassembly/carve"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
)

// joining gives a Table the pieces that HTTP finds, and keeps the files that it joins.
type joining struct {
	http1.NoHooks
	parser *http1.Parser
	table  *Table
	joined []string
}

func (j *joining) Piece(tx *http1.Transaction, piece *http1.Piece) {
	if file, _ := j.table.Add(ResourceOf(tx, netip.Addr{}, piece.Size), "", piece, j.parser.Carver, 0); file != nil {
		content, _ := io.ReadAll(file.Reader())
		j.joined = append(j.joined, string(content))
		file.Release()
	}
}

func (*joining) Request(*http1.Transaction)                                   {}
func (*joining) File(_ *http1.Transaction, _ packet.Side, file *subject.File) { file.Release() }
func (*joining) Transaction(*http1.Transaction)                               {}
func (*joining) Oddity(oddity.Name)                                           {}

// respond reads a response on a connection of its own.
func (j *joining) respond(response string) {
	conn := j.parser.NewConn(true, j)
	apptest.Play(conn, apptest.RandomCuts(5), apptest.C("GET /file HTTP/1.1\r\n\r\n"), apptest.S(response))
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
		for ; len(script) >= 3 && len(j.joined) == 0; script = script[3:] {
			start := int(script[0]) % len(file)
			end := min(start+1+int(script[1]), start+len(file)-1, len(file))
			part := fmt.Sprintf("Content-Range: bytes %d-%d/%d\r\n\r\n%s", start, end-1, len(file), file[start:end])
			switch script[2] % 3 {
			case 0:
				j.respond("HTTP/1.1 206 Part\r\n" + part)
			case 1:
				start, end = 0, end-start
				j.respond(fmt.Sprintf("HTTP/1.1 200 Broken off\r\nContent-Length: %d\r\n\r\n%s", len(file), file[:end]))
			case 2:
				j.respond("HTTP/1.1 206 Parts\r\nContent-Type: multipart/byteranges; boundary=B\r\n\r\n--B\r\n" + part + "\r\n--B--")
			}
			clear(missing[start:end])
			want := ""
			if strings.Trim(string(missing), "\x00") == "" {
				want = file
			}
			if got := strings.Join(j.joined, " and "); got != want {
				t.Fatalf("joined %q while %q is missing", got, missing)
			}
		}
		j.respond(other)
		if j.table.Close(); j.table.held != 0 || j.table.waiting != 0 {
			t.Fatalf("%d bytes are held and %d wait", j.table.held, j.table.waiting)
		}
	})
}
