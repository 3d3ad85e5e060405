package literal

import "math/bits"

const (
	caseBits = 0x2020202020202020
	stride   = 4
	// A gram is as wide as the rest of its pattern allows: gramSize, middleGram or wideGram bytes.
	middleGram, wideGram = 6, 8
	// A gram's first four bytes choose a word of the filter, and all its bytes two bits in that.
	wordFactor, lowFactor, highFactor uint32 = 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35
)

// strided finds patterns by the bytes at every fourth place. Each pattern enters four grams
// that follow each other, so that one of them is always tried.
type strided struct {
	filter []uint32
	// shift leaves of a hash the index of a word.
	shift uint32
	// grams[first[w]:first[w+1]] are those of the filter's word w.
	first []int32
	grams []gram
}

// gram matches the word w if (w|caseBits)&mask == value.
type gram struct {
	value, mask     uint64
	needle          *Needle
	pattern, offset int32
}

func newStrided(patterns []Pattern, members []int32) *strided {
	const minBits, maxBits = 6, 15
	if len(members) == 0 {
		return nil
	}
	size := min(max(bits.Len(uint(len(members)*stride*4)), minBits), maxBits)
	t := &strided{filter: make([]uint32, 1<<size), shift: uint32(32 - size)}
	grams := make([]gram, 0, len(members)*stride)
	for _, member := range members {
		needle := patterns[member].Needle
		text := []byte(needle.Text)
		start := t.choose(needle.Text, text)
		for offset := start; offset < start+stride; offset++ {
			mask := lowBytes(gramWidth(len(text) - offset))
			value := (load(text[offset:]) | caseBits) & mask
			grams = append(grams, gram{value, mask, needle, member, int32(offset)})
			t.filter[t.word(value)] |= bitsOf(value)
		}
	}
	t.first, t.grams = bucketed(grams, len(t.filter), func(g *gram) int { return int(t.word(g.value)) })
	return t
}

func gramWidth(available int) int { return min(available, wideGram) &^ 1 }

// choose returns where a pattern's grams should begin: where they are widest, least ordinary and least crowded.
func (t *strided) choose(text string, asBytes []byte) (best int) {
	const farEnough = 96
	ordinary := ordinaryGrams()
	var costs [farEnough]int
	count := min(len(text)-gramSize+1, farEnough)
	for at := range count {
		width, rare := gramWidth(len(text)-at), 0
		for i := at; i+gramSize <= at+width; i++ {
			if !ordinary.has(text, i) {
				rare++
			}
		}
		costs[at] = 256>>(width/2+min(2*rare, 6)) + bits.OnesCount32(t.filter[t.word(load(asBytes[at:])|caseBits)])
	}
	lowest := -1
	for at := 0; at+stride <= count; at++ {
		if cost := costs[at] + costs[at+1] + costs[at+2] + costs[at+3]; lowest < 0 || cost < lowest {
			best, lowest = at, cost
		}
	}
	return best
}

func (t *strided) word(value uint64) uint32 { return uint32(value) * wordFactor >> (t.shift & 31) }

func bitsOf(value uint64) uint32 {
	hash := uint32(value)*lowFactor + uint32(value>>32)*highFactor
	return 1<<(hash>>27) | 1<<(hash>>22&31)
}

func markStridedPlain(t *strided, data []byte, blocks []uint32) bool {
	return markPlain(data, blocks, stride, func(text []byte) bool {
		value := load(text) | caseBits
		unset := ^t.filter[t.word(value)]
		return unset&bitsOf(value) == 0 || unset&bitsOf(value&lowBytes(middleGram)) == 0 || unset&bitsOf(value&lowBytes(gramSize)) == 0
	})
}

func (t *strided) confirm(found []int32, data []byte, place int) []int32 {
	value := load(data[place:]) | caseBits
	word := t.word(value)
	grams := t.grams[t.first[word]:t.first[word+1]]
	for i := range grams {
		if g := &grams[i]; value&g.mask == g.value {
			start := place - int(g.offset)
			if rest := data[max(start, 0):]; start >= 0 && len(rest) >= MinLong && g.needle.begins(rest[:min(len(g.needle.Text), len(rest))]) {
				found = append(found, g.pattern)
			}
		}
	}
	return found
}
