package http1_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/carve"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
)

// turn is bytes from one side, a gap in its stream, or its end.
type turn struct {
	from packet.Side
	data string
	gap  int64
	end  bool
}

func asks(data string) turn    { return turn{from: 0, data: data} }
func answers(data string) turn { return turn{from: 1, data: data} }

// recorder writes down what a connection yields, a line each.
type recorder struct {
	http1.NoHooks
	lines    []string
	requests []*http1.Transaction
}

func (r *recorder) Request(tx *http1.Transaction) {
	line := fmt.Sprintf("request %s %s", tx.Request.Method, tx.Request.Target)
	if len(tx.Request.Body) > 0 {
		line += " body " + brief(tx.Request.Body)
	}
	for _, part := range tx.Request.Parts {
		line += fmt.Sprintf(" %s[%s]=%s", part.Name, part.Filename, brief(part.Value))
	}
	r.lines, r.requests = append(r.lines, line), append(r.requests, tx)
}

func (r *recorder) File(_ *http1.Transaction, _ packet.Side, file *subject.File) {
	defer file.Release()
	content, _ := io.ReadAll(file.Reader())
	r.lines = append(r.lines, strings.TrimSpace(fmt.Sprintf("file %s %s %s", file.Name, brief(content), file.Incomplete)))
}

func (r *recorder) Transaction(tx *http1.Transaction) {
	r.lines = append(r.lines, fmt.Sprintf("done %s %d", tx.Request.Target, tx.Status))
}

func (r *recorder) Oddity(name oddity.Name) { r.lines = append(r.lines, string(name)) }

func brief(content []byte) string {
	if len(content) > 100 {
		return fmt.Sprintf("(%d bytes)", len(content))
	}
	return fmt.Sprintf("%q", content)
}

type tempDisk string

func (d tempDisk) Create() (*os.File, error) { return os.CreateTemp(string(d), "") }
func (tempDisk) Room() error                 { return nil }

// converse feeds the turns in pieces of the given size.
func converse(disk tempDisk, fromStart bool, piece int, turns ...turn) *recorder {
	r := &recorder{}
	conn := http1.NewParser(carve.Options{Keep: func(string) bool { return true }, Disk: disk}).NewConn(fromStart, r)
	for _, turn := range turns {
		for data := range slices.Chunk([]byte(turn.data), piece) {
			conn.Data(turn.from, data)
			clear(data) // it was only lent
		}
		if turn.gap != 0 {
			conn.Gap(turn.from, turn.gap)
		}
		if turn.end {
			conn.End(turn.from)
		}
	}
	conn.Close()
	return r
}

type conversation struct {
	midstream bool
	turns     []turn
	want      string
}

// check holds each conversation with its streams cut in several ways.
func check(t *testing.T, conversations map[string]conversation) {
	t.Helper()
	disk := tempDisk(t.TempDir())
	for name, c := range conversations {
		pieces := []int{1448, 1 << 30}
		if !slices.ContainsFunc(c.turns, func(t turn) bool { return len(t.data) > 50_000 }) {
			pieces = append(pieces, 1, 2, 3, 7)
		}
		for _, piece := range pieces {
			if got := strings.Join(converse(disk, !c.midstream, piece, c.turns...).lines, "; "); got != c.want {
				t.Errorf("%s, in pieces of %d:\ngot  %.600s\nwant %.600s", name, piece, got, c.want)
				break
			}
		}
	}
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func message(head, body string) string {
	return fmt.Sprintf("%s\r\nContent-Length: %d\r\n\r\n%s", head, len(body), body)
}

func ok(body string) string { return message("HTTP/1.1 200 OK", body) }
