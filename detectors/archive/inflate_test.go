package archive

import (
	"bytes"
	"compress/flate"
	"encoding/hex"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

func deflated(level int, content []byte) []byte {
	var out bytes.Buffer
	w := must(flate.NewWriter(&out, level))
	must(w.Write(content))
	w.Close()
	return out.Bytes()
}

func free(int) bool { return true }

// varied has text, noise, rare bytes that get long codes, and runs of every short period.
func varied(random *rand.Rand, size int) (content []byte) {
	for len(content) < size {
		content = append(content, prose(random, random.IntN(9000))...)
		for range random.IntN(3000) {
			content = append(content, byte(random.ExpFloat64()*12))
		}
		content = append(content, bytes.Repeat([]byte(prose(random, 1+random.IntN(20))), random.IntN(200))...)
	}
	return content[:size]
}

func TestInflateReturnsWhatWasDeflated(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, size := range []int{0, 1, 300, slideAt + 70_000} {
		for _, level := range []int{flate.NoCompression, flate.HuffmanOnly, flate.BestSpeed, 4} {
			want := varied(random, size)
			data := deflated(level, want)
			f := Inflate(append(data, "what follows"...), free)
			start := must(io.ReadAll(io.LimitReader(iotest.OneByteReader(f), 200)))
			if got := slices.Concat(start, must(io.ReadAll(f))); !bytes.Equal(got, want) || f.Used() != len(data) {
				t.Errorf("size %d, level %d: got %d bytes from %d of %d", size, level, len(got), f.Used(), len(data))
			}
			f.Close()
		}
	}
}

func TestInflateGivesTheStartOfCutData(t *testing.T) {
	want := varied(rand.New(rand.NewPCG(5, 6)), 1500)
	for _, level := range []int{flate.NoCompression, flate.DefaultCompression} {
		data, longest := deflated(level, want), 0
		for cut := range data {
			f := Inflate(data[:cut], free)
			got, err := io.ReadAll(f)
			if f.Close(); err == nil || !bytes.HasPrefix(want, got) || len(got) < longest {
				t.Fatalf("level %d, cut at %d: got %d bytes and %v", level, cut, len(got), err)
			}
			longest = len(got)
		}
	}
}

func TestEmptyBlocksAreCharged(t *testing.T) {
	// Eight blocks whose only code is that of their end.
	blocks := must(hex.DecodeString("04c081000000000090ff6b100007020000000040feaf41001c080000000000f9bf060170200000000000e4ff1a" +
		"04c081000000000090ff6b100007020000000040feaf41001c080000000000f9bf060170200000000000e4ff1a"))
	stream := append(bytes.Repeat(blocks, 100), deflated(flate.BestSpeed, []byte("one"))...)
	data := slices.Concat(gzipOf("", nil)[:10], stream, make([]byte, 8))
	for size, want := range map[int64]string{900 * codesCost: "=one", 700 * codesCost: "archive_size_limit"} {
		if got := list("", data, Limits{Members: 1, TotalSize: size}); got != want {
			t.Errorf("with %d bytes: got %q, want %q", size, got, want)
		}
	}
}

// FuzzInflate wants all that the standard library gives. That refuses a few codes which other unpackers take.
func FuzzInflate(f *testing.F) {
	random := rand.New(rand.NewPCG(7, 8))
	for _, level := range []int{flate.NoCompression, flate.HuffmanOnly, flate.BestCompression} {
		f.Add(deflated(level, varied(random, 900)))
		f.Add(deflated(level, []byte("abababababababababababababababababababababababababab, aaaa")))
	}
	library := flate.NewReader(nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = slideAt + 9999
		input, own, wide := bytes.NewReader(data), Inflate(data, free), inflate(data, deflate64(), free)
		defer own.Close()
		defer wide.Close()
		must(0, library.(flate.Resetter).Reset(input, nil))
		want, refusal := io.ReadAll(io.LimitReader(library, limit))
		got, err := io.ReadAll(io.LimitReader(own, limit))
		if whole := refusal == nil && len(want) < limit; !bytes.HasPrefix(got, want) || whole && (err != nil || len(got) > len(want) || own.Used() != len(data)-input.Len()) {
			t.Errorf("got %d bytes and %v, want %d and %v", len(got), err, len(want), refusal)
		}
		if _, _ = io.CopyN(io.Discard, wide, limit); wide.Used() > len(data) {
			t.Errorf("Deflate64 used %d bytes of %d", wide.Used(), len(data))
		}
	})
}
