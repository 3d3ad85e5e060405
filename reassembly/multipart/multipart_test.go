package multipart

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// transcript writes down the calls, so that it does not show how data was cut up.
type transcript struct {
	strings.Builder
	// content counts the bytes that were passed on.
	content int
}

func (t *transcript) Outside(data []byte)     { t.PartData(data) }
func (t *transcript) PartHeader(value []byte) { fmt.Fprintf(t, "<header %s>", value) }
func (t *transcript) EndPart()                { t.WriteString("<end>") }

func (t *transcript) PartData(data []byte) {
	t.content += len(data)
	t.Write(data)
}

func (t *transcript) BeginPart(disposition []byte, cut bool) {
	name, certain := Filename(disposition)
	fmt.Fprintf(t, "<part %q %q %v %v>", Parameter(disposition, "name"), name, certain, cut)
}

// transcribe returns what a Parser and a Splitter make of a body that comes in pieces of a size.
func transcribe(boundary, body []byte, size int) (parsed, split *transcript) {
	parsed, split = new(transcript), new(transcript)
	parser, splitter := NewParser(boundary, parsed), NewSplitter(boundary, split)
	for piece := range slices.Chunk(body, size) {
		parser.Feed(piece)
		splitter.Feed(piece)
	}
	parser.Close()
	splitter.Flush()
	return parsed, split
}

func FuzzBody(f *testing.F) {
	f.Add("before\r\n--B\r\nContent-Disposition: form-data; name=\"a\\\"\";\r\n filename*=utf-8''%41\r\nX: y\r\n\r\nvalue\r\n--Bx\r\n--B \t\n\n\n--B--\r\nafter", uint8(0))
	f.Add("--B\n--B\ncontent-disposition : filename=a.exe\n\nMZ\n--B", uint8(6))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		boundary, body := []byte("B"), []byte(text)
		parsed, split := transcribe(boundary, body, len(body)+1)
		if a, b := transcribe(boundary, body, 1+int(size)); a.String() != parsed.String() || b.String() != split.String() {
			t.Fatalf("the result depends on the cuts:\n%q\n%q\nand\n%q\n%q", a, parsed, b, split)
		}
		if !bytes.Contains(body, []byte("--B")) && (parsed.String() != text || split.String() != text) || max(parsed.content, split.content) > len(body) {
			t.Fatalf("bytes were lost or made up: %q, %q", parsed, split)
		}
	})
}

func BenchmarkParser(b *testing.B) {
	body := []byte("--B\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\n" + strings.Repeat("a line - of text\n", 4000) + "\r\n--B--\r\n")
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		transcribe([]byte("B"), body, 1448)
	}
}
