package literal

import (
	"encoding/binary"
	"math/bits"
)

const caseBits = 0x2020202020202020

// strided finds patterns by hashing width bytes at every stride-th place. Each pattern
// enters stride grams that follow each other, so that one of them is always tried.
type strided struct {
	width, stride int
	// multiplier is shifted so that it drops the bytes beyond width.
	multiplier uint64
	// filter has two bits set in one word for each gram. Its length is a power of two.
	filter []uint64
	// grams[first[w]:first[w+1]] are those of the filter's word w.
	first []int32
	grams []gram
}

type gram struct {
	hash    uint64
	needle  *Needle
	pattern int32
	offset  int32
}

const wordShift = 50

func newStrided(patterns []Pattern, members []int32, width, stride int) *strided {
	const minWords, maxWords = 64, 1 << (64 - wordShift)
	words := min(max(1<<bits.Len(uint(len(members)*stride/2)), minWords), maxWords)
	t := &strided{width: width, stride: stride, multiplier: uint64(0x9E3779B97F4A7C15) << (64 - 8*width), filter: make([]uint64, words)}
	grams, crowd := make([]gram, 0, len(members)*stride), new(crowding)
	for _, member := range members {
		needle := patterns[member].Needle
		text := []byte(needle.Text)
		start := t.choose(needle.Text, text, crowd)
		for offset := start; offset < start+stride; offset++ {
			hash := t.hash(load(text[offset:]))
			grams = append(grams, gram{hash, needle, member, int32(offset)})
			t.filter[t.word(hash)] |= bitsOf(hash)
			crowd[hash>>48]++
		}
	}
	t.first, t.grams = bucketed(grams, words, func(g *gram) int { return int(t.word(g.hash)) })
	return t
}

// bucketed returns items in the order of their buckets, and where each bucket begins.
func bucketed[T any](items []T, buckets int, bucketOf func(*T) int) (first []int32, sorted []T) {
	first, sorted = make([]int32, buckets+1), make([]T, len(items))
	for i := range items {
		first[bucketOf(&items[i])]++
	}
	for i := range buckets {
		first[i+1] += first[i]
	}
	for i := range items {
		bucket := bucketOf(&items[i])
		first[bucket]--
		sorted[first[bucket]] = items[i]
	}
	return first, sorted
}

// crowding counts the patterns that have entered each gram.
type crowding [1 << 16]uint16

// choose returns where a pattern's grams should begin: where they are least ordinary, and least shared.
func (t *strided) choose(text string, asBytes []byte, crowd *crowding) (best int) {
	const ordinaryCost, farEnough = 2, 128
	ordinary := ordinaryGrams()
	var costs [farEnough]int
	count := min(len(text)-t.width+1, farEnough)
	for at := range count {
		common := 0
		for i := at; i+gramSize <= at+t.width; i++ {
			if ordinary.has(text, i) {
				common++
			}
		}
		costs[at] = ordinaryCost*common*common + int(crowd[t.hash(load(asBytes[at:]))>>48])
	}
	lowest := -1
	for at := 0; at+t.stride <= count; at++ {
		cost := 0
		for _, c := range costs[at : at+t.stride] {
			cost += c
		}
		if lowest < 0 || cost < lowest {
			best, lowest = at, cost
		}
	}
	return best
}

// load returns data's first eight bytes, with zeros for those that it lacks.
func load(data []byte) (word uint64) {
	if len(data) >= 8 {
		return binary.LittleEndian.Uint64(data)
	}
	for i, c := range data {
		word |= uint64(c) << (8 * i & 63)
	}
	return word
}

func (t *strided) hash(word uint64) uint64 { return (word | caseBits) * t.multiplier }
func (t *strided) word(hash uint64) uint64 { return hash >> wordShift & uint64(len(t.filter)-1) }
func bitsOf(hash uint64) uint64            { return 1<<(hash>>44&63) | 1<<(hash>>38&63) }

func (t *strided) scan(found []int32, data []byte, at int) []int32 {
	for ; at+t.width <= len(data); at += t.stride {
		if at = skipStrided(t, data, at); at+t.width > len(data) {
			break
		}
		hash := t.hash(load(data[at:]))
		word := t.word(hash)
		if bitsOf(hash)&^t.filter[word] != 0 {
			continue
		}
		grams := t.grams[t.first[word]:t.first[word+1]]
		for i := range grams {
			if g := &grams[i]; g.hash == hash {
				if start := at - int(g.offset); start >= 0 && g.needle.begins(data[start:min(start+len(g.needle.Text), len(data))]) {
					found = append(found, g.pattern)
				}
			}
		}
	}
	return found
}

// skipStridedPlain returns the first place from at on that passes the filter, or that has fewer than eight bytes left.
func skipStridedPlain(t *strided, data []byte, at int) int {
	for ; at+8 <= len(data); at += t.stride {
		if hash := t.hash(binary.LittleEndian.Uint64(data[at:])); bitsOf(hash)&^t.filter[t.word(hash)] == 0 {
			break
		}
	}
	return at
}
