package literal

import "math/bits"

const (
	caseBits = 0x2020202020202020
	stride   = 4
	// A gram is as wide as the rest of its pattern allows: gramSize, middleGram or wideGram bytes.
	middleGram, wideGram = 6, 8
	// A gram's first four bytes choose a word of the filter, and all its bytes three bits in that.
	wordFactor, lowFactor, highFactor uint32 = 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35
)

// strided finds patterns by the bytes at every fourth place. Each pattern enters four grams
// that follow each other, so that one of them is always tried.
type strided struct {
	filter []uint32
	// shift leaves of a hash the index of a word.
	shift uint32
	// grams[first[b]:first[b+1]] are those of the bucket b, which is wordsPerBucket of the filter's words.
	first []int32
	grams []gram
	// texts holds the patterns side by side, so that few pages of memory are touched.
	texts []byte
}

const wordsPerBucket = 4

// gram matches a word whose first width bytes have the hash.
type gram struct {
	hash          uint32
	pattern, text int32
	// The pattern's first size bytes are at text, and the gram begins at offset in them.
	size, offset, width uint8
	fold                bool
}

func newStrided(patterns []Pattern, members []int32) *strided {
	// A small filter stays in the cache anyway, and so can afford to be emptier.
	const smallBits, maxBits = 11, 15
	if len(members) == 0 {
		return nil
	}
	size := bits.Len(uint(len(members) * stride * 2))
	size = min(max(size, min(size+3, smallBits)), maxBits)
	t := &strided{filter: make([]uint32, 1<<size), shift: uint32(32 - size)}
	grams := make([]gram, 0, len(members)*stride)
	homes := make([]int, 0, cap(grams))
	for _, member := range members {
		needle := patterns[member].Needle
		at := len(t.texts)
		t.texts = append(t.texts, needle.Text[:min(len(needle.Text), Lookback)]...)
		text := t.texts[at:]
		start := t.choose(needle.Text[:len(text)], text)
		for offset := start; offset < start+stride; offset++ {
			width := gramWidth(len(text) - offset)
			value := (load(text[offset:]) | caseBits) & lowBytes(width)
			grams = append(grams, gram{hashOf(value), member, int32(at), uint8(len(text)), uint8(offset), uint8(width), needle.Fold})
			homes = append(homes, int(t.word(value)/wordsPerBucket))
			t.filter[t.word(value)] |= bitsOf(value)
		}
	}
	t.first, t.grams = bucketed(grams, len(t.filter)/wordsPerBucket, func(i int) int { return homes[i] })
	return t
}

func gramWidth(available int) int { return min(available, wideGram) &^ 1 }

// choose returns where a pattern's grams should begin: where they let least through.
func (t *strided) choose(text string, asBytes []byte) (best int) {
	// first[at] guesses the share of traffic that has the four bytes there, and next[at] how often the last follows the others.
	var first, next, costs [Lookback]float32
	ordinary, count := ordinaryGrams(), len(text)-gramSize+1
	for at := range count {
		share := func(i int) float32 { return byteFrequency[text[at+i]|caseBit] + byteFrequency[text[at+i]&^caseBit] }
		switch {
		case text[at:at+gramSize-1] == text[at+1:at+gramSize]:
			first[at], next[at] = 1e-2, 0.9
		case ordinary.has(text, at):
			first[at], next[at] = 1e-3, 0.6
		default:
			first[at], next[at] = 10*share(0)*share(1)*share(2)*share(3), 2*share(3)
		}
	}
	for at := range count {
		whole := float32(1)
		for _, share := range next[at+1 : at+1+gramWidth(len(text)-at)-gramSize] {
			whole *= share
		}
		// All that begins with the four bytes meets the word, and passes more often for each bit in it.
		crowd := float32(1+bits.OnesCount32(t.filter[t.word(load(asBytes[at:])|caseBits)])) / 80
		costs[at] = first[at]*(whole+crowd) + 1e-6*crowd
	}
	lowest := float32(-1)
	for at := 0; at+stride <= count; at++ {
		if cost := costs[at] + costs[at+1] + costs[at+2] + costs[at+3]; lowest < 0 || cost < lowest {
			best, lowest = at, cost
		}
	}
	return best
}

func (t *strided) word(value uint64) uint32 { return uint32(value) * wordFactor >> (t.shift & 31) }

func hashOf(value uint64) uint32 { return uint32(value)*lowFactor + uint32(value>>32)*highFactor }

func bitsOf(value uint64) uint32 {
	hash := hashOf(value)
	return 1<<(hash>>27) | 1<<(hash>>22&31) | 1<<(hash>>17&31)
}

func markStridedPlain(t *strided, data []byte, blocks []uint64) uint32 {
	return markPlain(data, blocks, stride, func(text []byte) bool {
		value := load(text) | caseBits
		unset := ^t.filter[t.word(value)]
		return unset&bitsOf(value) == 0 || unset&bitsOf(value&lowBytes(middleGram)) == 0 || unset&bitsOf(value&lowBytes(gramSize)) == 0
	})
}

func (t *strided) confirm(found []int32, data []byte, places []int32) []int32 {
	// The tables are seldom in the cache. With no branch between the reads, their waits overlap.
	var buckets [16]struct {
		from, to int32
		fetched  uint32
	}
	for len(places) > 0 {
		batch := places[:min(len(places), len(buckets))]
		places = places[len(batch):]
		for i, place := range batch {
			b, bucket := &buckets[i], t.word(load(data[place:])|caseBits)/wordsPerBucket
			b.from, b.to = t.first[bucket], t.first[bucket+1]
			b.fetched = t.grams[min(int(b.from), len(t.grams)-1)].hash
		}
		for i, place := range batch {
			found = t.confirmAt(found, data, int(place), t.grams[buckets[i].from:buckets[i].to])
		}
	}
	return found
}

func (t *strided) confirmAt(found []int32, data []byte, place int, grams []gram) []int32 {
	value := load(data[place:]) | caseBits
	hashes := [...]uint32{hashOf(value), 0, hashOf(value & lowBytes(gramSize)), hashOf(value & lowBytes(middleGram))}
	for i := range grams {
		g := &grams[i]
		if g.hash != hashes[g.width/2%4] {
			continue
		}
		if start := place - int(g.offset); start >= 0 && start+MinLong <= len(data) {
			size := min(int(g.size), len(data)-start)
			if equal(data[start:][:size], t.texts[g.text:][:size], g.fold) {
				found = append(found, g.pattern)
			}
		}
	}
	return found
}
