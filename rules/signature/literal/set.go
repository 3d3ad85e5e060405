package literal

import (
	"encoding/binary"
	"math/bits"
)

// MinLong is the length from which a pattern is cheap to look for anywhere.
const MinLong = gramSize + stride - 1

// Lookback is how much of a pattern a Set looks for, and so the most that it reads before new data.
const Lookback = 96

// StartSize is how many bytes count as the start of some data.
const StartSize = 32

// Pattern is a member of a Set.
type Pattern struct {
	*Needle
	// If Depth is set, the pattern matters only if it lies within data[Offset:Depth].
	Offset, Depth int
}

// AtStart reports whether the pattern is found by ScanStart instead of Scan.
func (p *Pattern) AtStart() bool { return len(p.Text) < MinLong && 0 < p.Depth && p.Depth <= StartSize }

// Set finds which of many patterns may stand in some data. It never misses one, may
// report one more than once, and may report one whose end the data cuts off.
// It is safe for concurrent use.
//
// Vector instructions mark the places that pass a filter, and only those are looked at.
// Long patterns have a hashed filter that tries every fourth place, short ones a sieve.
type Set struct {
	long         *strided
	short, start []*short
}

const (
	// A filter marks the places of a block with one bit each, and reads blockExcess bytes beyond it.
	blockSize   = 64
	blockExcess = 4
	maxBlocks   = 24
	// overlap is how far before new data a Scan begins: the most that a filter needs to see, less one.
	overlap = wideGram + stride - 2
)

// NewSet returns a Set that reports patterns by their index.
func NewSet(patterns []Pattern) *Set {
	var long, brief, atStart []int32
	for i := range patterns {
		switch p := &patterns[i]; {
		case len(p.Text) >= MinLong:
			long = append(long, int32(i))
		case p.AtStart():
			atStart = append(atStart, int32(i))
		default:
			brief = append(brief, int32(i))
		}
	}
	return &Set{newStrided(patterns, long), newShorts(patterns, brief), newShorts(patterns, atStart)}
}

// Results collects what Sets find, and holds what they need meanwhile.
type Results struct {
	// Found has the index of each pattern. The caller empties it.
	Found                 []int32
	places, homes, sieved []int32
	marks                 [maxBlocks]uint64
	padded                [2*blockSize + blockExcess]byte
}

// Scan adds the patterns in data, except those that ScanStart finds. If data has grown
// since an earlier Scan, from is the length that it had then.
func (s *Set) Scan(r *Results, data []byte, from int) {
	r.scan(s.long, s.short, data, max(from-overlap, 0))
}

// ScanStart adds the patterns that are tied to the start of data.
func (s *Set) ScanStart(r *Results, data []byte) {
	if s.start != nil {
		r.scan(nil, s.start, data[:min(len(data), StartSize)], 0)
	}
}

// scan lets the filters read what lies beyond data, which can only mark places in vain.
func (r *Results) scan(long *strided, brief []*short, data []byte, at int) {
	for at < len(data) {
		readable := data[at:cap(data)]
		if len(readable) < blockSize+blockExcess {
			copy(r.padded[:], readable)
			readable = r.padded[:]
		}
		blocks := r.marks[:min((len(data)-at+blockSize-1)/blockSize, (len(readable)-blockExcess)/blockSize, len(r.marks))]
		if r.places = r.places[:0]; long != nil {
			if summary := markStrided(long, readable, blocks, len(data)-at); summary != 0 {
				r.places = marked(r.places, blocks, summary, at, len(data))
				r.homes = long.anticipate(r.homes[:0], data, r.places)
			}
		}
		for _, some := range brief {
			if summary := markSieved(some, readable, blocks); summary != 0 {
				r.sieved = marked(r.sieved[:0], blocks, summary, at, len(data))
				r.Found = some.confirm(r.Found, data, r.sieved)
			}
		}
		for i, place := range r.places {
			r.Found = long.confirm(r.Found, data, int(place), r.homes[i])
		}
		at += len(blocks) * blockSize
	}
}

// marked appends the places before end that are marked in blocks, which begin at start.
func marked(places []int32, blocks []uint64, summary uint32, start, end int) []int32 {
	for ; summary != 0; summary &= summary - 1 {
		i := len(blocks) - 1 - bits.TrailingZeros32(summary)
		first := start + i*blockSize
		for marks := blocks[i] & (1<<uint(end-first) - 1); marks != 0; marks &= marks - 1 {
			places = append(places, int32(first+bits.TrailingZeros64(marks)))
		}
	}
	return places
}

// markPlain sets the bit of each step-th place that passes. The summary has a bit for
// each block that has any, the lowest for the last block.
func markPlain(data []byte, blocks []uint64, step int, passes func([]byte) bool) (summary uint32) {
	clear(blocks)
	for place := 0; place < len(blocks)*blockSize; place += step {
		if passes(data[place:]) {
			blocks[place/blockSize] |= 1 << (place % blockSize)
			summary |= 1 << (len(blocks) - 1 - place/blockSize)
		}
	}
	return summary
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

// lowBytes returns a mask of the first count bytes of a word.
func lowBytes(count int) uint64 { return 1<<(8*count) - 1 }
