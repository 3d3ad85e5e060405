package literal

import (
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/cpu"
)

func TestVectorCodeAgreesWithItsPlainTwin(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 80 {
		data := randomText(r, blockSize+blockExcess+r.IntN((maxBlocks-1)*blockSize+1))
		var patterns []Pattern
		for size := 2 + r.IntN(4); size < 14; size++ {
			patterns = append(patterns, Pattern{Needle: new(NewNeedle(string(randomText(r, size)), true))})
		}
		set, count := NewSet(patterns), (len(data)-blockExcess)/blockSize
		brief, long, got, want := set.short[0], set.long, make([]uint64, count), make([]uint64, count)
		agree := func(name string, summary, plain uint32) {
			if summary != plain || !slices.Equal(got, want) {
				t.Fatalf("%s marks %b in %q, not %b", name, got, data, want)
			}
		}
		if cpu.X86.HasAVX2 {
			agree("the sieve", markSievedAVX2(&brief.sieve, data, got), markSievedPlain(&brief.sieve, data, want))
			agree("the filter", markStridedAVX2(&long.filter[0], &long.shift, &stridedConstants[0], data, got), markStridedPlain(long, data, want))
		}
		if hasAVX512 {
			agree("the fine sieve", markSieved(brief, data, got), markFinePlain(brief, data, want))
		}
		agree("the best filter", markStrided(long, data, got, len(data)), markStridedPlain(long, data, want))
		other := randomText(r, len(data))
		if got, want := findPair(data, other, 'a', 0, 0), findPairPlain(data, other, 'a', 0, 0); got != want {
			t.Fatalf("findPair(%q, %q) = %d, not %d", data, other, got, want)
		}
	}
}

func markFinePlain(s *short, data []byte, blocks []uint64) uint32 {
	return markPlain(data, blocks, 1, func(text []byte) bool {
		return s.fine[0][text[0]&127]&s.fine[1][text[1]&127]&s.fine[2][text[2]&127]&s.fine[3][text[3]&127] != 0
	})
}
