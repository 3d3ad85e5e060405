package literal

import (
	"encoding/binary"
	"math/bits"
)

const (
	caseBits = 0x2020202020202020
	stride   = 4
	// A gram is as wide as the rest of its pattern allows: gramSize, middleGram or wideGram bytes.
	middleGram, wideGram = 6, 8
	// A gram's first four bytes choose a word of the filter, and all its bytes a bit in each byte of that.
	wordFactor, lowFactor, highFactor uint32 = 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35
)

// strided finds patterns by the bytes at every fourth place. Each pattern enters four grams
// that follow each other, so that one of them is always tried.
type strided struct {
	filter []uint32
	// shift leaves of a hash the index of a word.
	shift uint32
	// A gram stands in the first free slot from its home on, which its first four bytes choose among homes.
	slots []gram
	homes uint32
	// texts holds the patterns side by side, so that few pages of memory are touched.
	texts []byte
}

// gram matches a word whose first width bytes have the hash. A free slot has no width.
type gram struct {
	// text is where the pattern's entry begins in texts.
	text uint32
	hash uint16
	// The gram begins at offset in the pattern.
	offset, width uint8
}

// An entry of texts has the pattern's index in four bytes, and then these.
const sizeAt, foldAt, textAt = 4, 5, 6

// bitOfNibble turns the low half of each byte of a hash into a bit.
var bitOfNibble = [16]byte{1, 2, 4, 8, 16, 32, 64, 128, 8, 16, 32, 64, 128, 1, 2, 4}

func newStrided(patterns []Pattern, members []int32) *strided {
	// A small filter stays in the cache anyway, and so can afford to be emptier.
	const smallBits, maxBits = 11, 15
	if len(members) == 0 {
		return nil
	}
	size := bits.Len(uint(len(members) * stride * 2))
	size = min(max(size, min(size+3, smallBits)), maxBits)
	homes := 2 * stride * len(members)
	t := &strided{filter: make([]uint32, 1<<size), shift: uint32(32 - size), slots: make([]gram, homes+1), homes: uint32(homes)}
	for _, member := range members {
		t.add(patterns[member].Needle, member)
	}
	return t
}

func (t *strided) add(needle *Needle, index int32) {
	at, size := len(t.texts), min(len(needle.Text), Lookback)
	t.texts = append(append(binary.LittleEndian.AppendUint32(t.texts, uint32(index)), byte(size), 0), needle.Text[:size]...)
	if needle.Fold {
		t.texts[at+foldAt] = 1
	}
	text := t.texts[at+textAt:]
	start := t.choose(needle.Text[:size], text)
	for offset := start; offset < start+stride; offset++ {
		width := gramWidth(size - offset)
		value := (load(text[offset:]) | caseBits) & lowBytes(width)
		t.filter[t.word(value)] |= bitsOf(value)
		slot := int(t.home(value))
		for t.slots[slot].width != 0 {
			slot++
		}
		if t.slots[slot] = (gram{uint32(at), uint16(hashOf(value) >> 16), uint8(offset), uint8(width)}); slot == len(t.slots)-1 {
			t.slots = append(t.slots, gram{})
		}
	}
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

func (t *strided) home(value uint64) int32 {
	return int32(uint64(uint32(value)*wordFactor) * uint64(t.homes) >> 32)
}

func hashOf(value uint64) uint32 { return uint32(value)*lowFactor + uint32(value>>32)*highFactor }

func bitsOf(value uint64) (set uint32) {
	for hash, shift := hashOf(value), 0; shift < 32; shift += 8 {
		set |= uint32(bitOfNibble[hash>>shift&15]) << shift
	}
	return set
}

func markStridedPlain(t *strided, data []byte, blocks []uint64) uint32 {
	return markPlain(data, blocks, stride, func(text []byte) bool {
		value := load(text) | caseBits
		unset := ^t.filter[t.word(value)]
		return unset&bitsOf(value) == 0 || unset&bitsOf(value&lowBytes(middleGram)) == 0 || unset&bitsOf(value&lowBytes(gramSize)) == 0
	})
}

// anticipate appends the homes of what stands at some places, and begins to fetch them, as they are seldom in the cache.
func (t *strided) anticipate(homes []int32, data []byte, places []int32) []int32 {
	for _, place := range places {
		homes = append(homes, t.home(load(data[place:])|caseBits))
	}
	prefetchHomes(&t.slots[0], homes)
	return homes
}

func (t *strided) confirm(found []int32, data []byte, place int, home int32) []int32 {
	value := load(data[place:]) | caseBits
	hashes := [...]uint32{hashOf(value), 0, hashOf(value & lowBytes(gramSize)), hashOf(value & lowBytes(middleGram))}
	for _, g := range t.slots[home:] {
		if g.width == 0 {
			break
		}
		if start := place - int(g.offset); g.hash == uint16(hashes[g.width/2%4]>>16) && start >= 0 && start+MinLong <= len(data) {
			entry := t.texts[g.text:]
			size := min(int(entry[sizeAt]), len(data)-start)
			if equal(data[start:][:size], entry[textAt:][:size], entry[foldAt] != 0) {
				found = append(found, int32(binary.LittleEndian.Uint32(entry)))
			}
		}
	}
	return found
}
