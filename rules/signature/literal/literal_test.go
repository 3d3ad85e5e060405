package literal

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomText(r *rand.Rand, size int) []byte {
	const alphabet = "aAbB@`\x00 \xc1\xe1"
	text := make([]byte, size)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return text
}

func plainIndex(n *Needle, data []byte) int {
	if n.Fold {
		data = bytes.Clone(data)
		for i, c := range data {
			if 'A' <= c && c <= 'Z' {
				data[i] += 'a' - 'A'
			}
		}
	}
	return bytes.Index(data, []byte(n.Text))
}

// checkSet takes patterns out of data, and wants exactly those that stand in it, however it is cut up.
func checkSet(t *testing.T, r *rand.Rand, data []byte) {
	var patterns []Pattern
	for range 1 + r.IntN(1<<r.IntN(10)) {
		text := randomText(r, 1+r.IntN(20))
		if len(data) >= len(text) && r.IntN(2) == 0 {
			copy(text, data[r.IntN(len(data)-len(text)+1):])
		}
		patterns = append(patterns, Pattern{Needle: new(NewNeedle(string(text), r.IntN(2) == 0)), Offset: r.IntN(3), Depth: r.IntN(2) * (3 + r.IntN(40))})
	}
	set := NewSet(patterns)
	var whole, pieces Results
	set.ScanStart(&whole, data)
	set.Scan(&whole, data, 0)
	set.ScanStart(&pieces, data)
	for from := 0; from < len(data); {
		to := min(from+1+r.IntN(50), len(data))
		set.Scan(&pieces, data[:to], from)
		from = to
	}
	for i, p := range patterns {
		if got, want := p.Index(data), plainIndex(p.Needle, data); got != want {
			t.Fatalf("%q is at %d in %q, not %d", p.Text, want, data, got)
		}
		within := data
		if p.AtStart() {
			within = data[min(p.Offset, len(data)):min(p.Depth, len(data))]
		}
		stands, reported := plainIndex(p.Needle, within) >= 0, slices.Contains(whole.Found, int32(i))
		if stands && (!reported || !slices.Contains(pieces.Found, int32(i))) {
			t.Fatalf("%q was missed in %q", p.Text, data)
		}
		if reported && !stands && !isCutOff(p.Needle, data) {
			t.Fatalf("%q is not in %q", p.Text, data)
		}
	}
}

func isCutOff(n *Needle, data []byte) bool {
	for size := MinLong; size < len(n.Text) && size <= len(data); size++ {
		if equal(data[len(data)-size:], n.Text[:size], n.Fold) {
			return true
		}
	}
	return false
}

func TestSetsAndNeedlesAgreeWithAPlainSearch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		checkSet(t, r, randomText(r, r.IntN(200)))
	}
}

func FuzzSet(f *testing.F) {
	f.Add(uint64(1), []byte("GET /index.html HTTP/1.1\r\nHost: example.com\r\n\r\n"))
	f.Fuzz(func(t *testing.T, seed uint64, data []byte) { checkSet(t, rand.New(rand.NewPCG(seed, 0)), data) })
}

func TestAScanAllocatesNothing(t *testing.T) {
	set := NewSet([]Pattern{{Needle: new(NewNeedle("Host", false))}, {Needle: new(NewNeedle("Upgrade-Insecure", true))}})
	data, found := []byte(ordinary), &Results{}
	if n := testing.AllocsPerRun(10, func() { found.Found = found.Found[:0]; set.Scan(found, data, 0) }); n != 0 {
		t.Error(n)
	}
}

func BenchmarkScan(b *testing.B) {
	r := rand.New(rand.NewPCG(5, 6))
	patterns := make([]Pattern, 2000)
	for i := range patterns {
		text := make([]byte, 5+r.IntN(40))
		for j := range text {
			text[j] = byte(' ' + r.IntN(95))
		}
		patterns[i].Needle = new(NewNeedle(string(text), i%2 == 0))
	}
	set, data, found := NewSet(patterns), []byte(ordinary), &Results{}
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		found.Found = found.Found[:0]
		set.Scan(found, data, 0)
	}
}
