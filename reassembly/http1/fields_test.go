package http1

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/carve"
	"weir/reassembly/oddity"
)

func randomFields(random *rand.Rand) []byte {
	parts := []string{"\r\n", "\r\n", "\n", "\r", ":", ": ", " ", "\t", "\x80", "Name", "\r\nName: value", "\r\nA: b", strings.Repeat("long", 9)}
	text := []byte("First: field")
	for range random.IntN(60) {
		text = append(text, parts[max(random.IntN(len(parts)), random.IntN(len(parts)))]...)
	}
	return text
}

func TestSeekingALineEndAgreesWithItsTwin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		for text := randomFields(random); len(text) > 0; text = text[1:] {
			colon, end := seekLineEnd(text)
			if wantColon, wantEnd := seekLineEndPlainly(text); colon != wantColon || end != wantEnd {
				t.Fatalf("%q: got %d and %d, want %d and %d", text, colon, end, wantColon, wantEnd)
			}
		}
	}
}

type headLog struct {
	firstRequest
	strings.Builder
}

func (l *headLog) Request(tx *Transaction) {
	fmt.Fprintf(l, "%q %q\n", tx.Request.Headers, tx.RawRequestHeaders)
}
func (l *headLog) Oddity(name oddity.Name) { fmt.Fprintln(l, name) }

// Byte by byte, no line is whole, and so none is taken for a usual one.
func TestUsualFieldsAreReadAsAnyOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		text := slices.Concat([]byte("GET / HTTP/1.1\r\n"), randomFields(random), []byte("\r\n\r\n"))
		var logs [2]headLog
		for i, size := range []int{1, len(text)} {
			parser := NewParser(carve.Options{Disk: noDisk{}})
			parser.KeepRaw = true
			conn := parser.NewConn(true, &logs[i])
			for piece := range slices.Chunk(text, size) {
				conn.Data(0, piece)
			}
			conn.Close()
		}
		if logs[0].String() != logs[1].String() || logs[0].Len() == 0 {
			t.Fatalf("%q gives\n%s and, whole,\n%s", text, logs[0].String(), logs[1].String())
		}
	}
}
