package coding_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"weir/reassembly/coding"
)

func encode(format string, content []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch format {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "x-deflate":
		w, _ = flate.NewWriter(&out, flate.BestSpeed)
	case "br":
		w = brotli.NewWriter(&out)
	case "zstd":
		w, _ = zstd.NewWriter(&out)
	}
	_, _ = w.Write(content)
	w.Close()
	return out.Bytes()
}

var formats = []string{"gzip", "deflate", "x-deflate", "br", "zstd"}

func stackOf(codings string) (stack coding.Stack) {
	stack.Add([]byte(codings))
	return stack
}

func decode(d *coding.Decoder, codings string, coded []byte, out io.Writer) (int64, error) {
	return d.Decode(stackOf(codings), bytes.NewReader(coded), int64(len(coded)), out)
}

func TestBombsStopAtTheLimit(t *testing.T) {
	var d coding.Decoder
	zeros := make([]byte, 4<<20)
	for codings, bomb := range map[string][]byte{"br": encode("br", zeros), "zstd": encode("zstd", zeros), "gzip, gzip": encode("gzip", encode("gzip", zeros))} {
		if n, err := decode(&d, codings, bomb, io.Discard); n != 1<<20 || !errors.Is(err, coding.ErrExpansion) {
			t.Errorf("%s: %d bytes, %v", codings, n, err)
		}
	}
	if n, err := decode(&d, "gzip", encode("gzip", zeros), io.Discard); n != int64(len(zeros)) || err != nil {
		t.Errorf("gzip alone: %d bytes, %v", n, err)
	}
}

// FuzzDecode checks the limit, that a Stream gives the same, and that no body leaves anything behind that would spoil the next.
func FuzzDecode(f *testing.F) {
	content, sound := []byte(strings.Repeat("garden spade ", 20)), map[string][]byte{}
	for _, format := range formats {
		sound[format] = encode(format, content)
		f.Add(format, sound[format])
		f.Add(format+", GZIP", append(encode("gzip", sound[format]), 0, 0))
		f.Add("utf-8,"+format, bytes.Repeat(sound[format], 2))
	}
	var d coding.Decoder
	var out bytes.Buffer
	f.Fuzz(func(t *testing.T, codings string, coded []byte) {
		out.Reset()
		n, err := decode(&d, codings, coded, &out)
		if n > max(1<<20, 1100*int64(len(coded))) {
			t.Errorf("%d bytes became %d", len(coded), n)
		}
		// A Stream allocates its decompressors, which would slow down the search for other faults.
		if err == nil {
			var streamed bytes.Buffer
			s := coding.NewStream(stackOf(codings), int64(len(coded)), &streamed)
			for piece := range slices.Chunk(coded, 7) {
				_, _ = s.Write(piece)
			}
			s.Close()
			if _, err := s.Result(); !bytes.Equal(streamed.Bytes(), out.Bytes()) {
				t.Errorf("%d bytes at once, %d as a stream, %v", n, streamed.Len(), err)
			}
		}
		for _, format := range formats {
			if out.Reset(); strings.Contains(codings, format) {
				if _, err := decode(&d, format, sound[format], &out); err != nil || !bytes.Equal(out.Bytes(), content) {
					t.Errorf("%s afterwards: %q, %v", format, out.Bytes(), err)
				}
			}
		}
	})
}
