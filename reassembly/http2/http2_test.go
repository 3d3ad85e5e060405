package http2

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app"
	"weir/reassembly/app/apptest"
	"weir/reassembly/carve"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
)

// recorder writes down what a connection reports.
type recorder struct {
	http1.NoHooks
	lines []string
	open  int
}

func (r *recorder) Begin(*http1.Transaction) { r.open++ }

func (r *recorder) Request(tx *http1.Transaction) {
	r.lines = append(r.lines, fmt.Sprintf("%q", tx.Request))
}

func (r *recorder) File(_ *http1.Transaction, _ packet.Side, file *subject.File) {
	r.lines = append(r.lines, fmt.Sprint(file.Name, file.Size, file.Incomplete))
	file.Release()
}

func (r *recorder) Transaction(tx *http1.Transaction) {
	r.open, r.lines = r.open-1, append(r.lines, fmt.Sprint(tx.ID, tx.Status, tx.Length))
}

func (r *recorder) Oddity(name oddity.Name) {
	if !slices.Contains(r.lines, string(name)) {
		r.lines = append(r.lines, string(name))
	}
}

func framed(kind, flags uint8, stream uint32, payload string) string {
	header := append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))<<8|uint32(kind)), flags)
	return string(binary.BigEndian.AppendUint32(header, stream)) + payload
}

// Blocks of fields, mostly from HPACK's static table.
const (
	get, post = "\x82\x86\x84\x41\x01a", "\x83\x86\x44\x02/p\xbe"
	ok        = "\x88"
)

func FuzzConversation(f *testing.F) {
	c, s, settings := apptest.C, apptest.S, framed(frameSettings, 0, 0, "")
	const whole = flagEndHeaders | flagEndStream
	parser := http1.NewParser(carve.Options{Disk: apptest.NoDisk{}})
	apptest.Fuzz(f, func(t *testing.T, turns []apptest.Turn) {
		read := func(cut func() int) []string {
			var out recorder
			conn := NewConn(parser, apptest.Client, true, nil, &out)
			apptest.Play(conn, cut, turns...)
			if conn.Close(); out.open != 0 || conn.streamsHeld != 0 {
				t.Fatalf("%d transactions and %d bytes are left", out.open, conn.streamsHeld)
			}
			return out.lines
		}
		want, got, lost := read(nil), read(apptest.RandomCuts(3)), false
		for _, turn := range turns {
			Recognise(&app.Opening{Bytes: [2][]byte{[]byte(turn.Text)}})
			lost = lost || turn.Lost
		}
		// After a loss, frames are sought segment by segment.
		if !lost && !slices.Equal(got, want) {
			t.Fatalf("the result depends on the cuts:\n%q\n%q", got, want)
		}
	},
		[]apptest.Turn{
			c(preface + settings + framed(frameHeaders, whole, 1, get) + framed(frameHeaders, flagPadded|flagPriority, 3, "\x01\x00\x00\x00\x01\x10"+post[:3]+"x")),
			c(framed(frameContinuation, flagEndHeaders, 3, post[3:]) + framed(frameData, flagEndStream|flagPadded, 3, "\x02q=1xx")),
			s(settings + framed(framePromise, flagEndHeaders, 1, "\x00\x00\x00\x02"+get) + framed(frameHeaders, flagEndHeaders, 1, "\x20\x3f\xe1\x1f"+ok)),
			s(framed(frameData, 0, 1, "text") + framed(frameHeaders, whole, 1, "\x00\x01t\x01v") + framed(frameReset, 0, 3, "\x00\x00\x00\x08")),
		},
		[]apptest.Turn{
			c(preface + framed(frameHeaders, flagEndHeaders, 1, "\x02\x07CONNECT\x01\x03a:1")), s(framed(frameHeaders, flagEndHeaders, 1, ok)),
			c(framed(frameData, 0, 1, "GET / HTTP/1.1\r\n\r\n")), apptest.Lose(c("lost")), c("x" + framed(frameHeaders, whole, 5, get)),
			s(framed(frameHeaders, flagEndHeaders, 5, ok+"\x5a\x04gzip") + framed(frameData, flagEndStream, 5, strings.Repeat("\x1f\x8b", 9))),
		})
}
