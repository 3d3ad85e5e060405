package literal

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

const (
	// A sieve tests sieveWidth bytes at each of blockSize places at once.
	sieveWidth = 4
	blockSize  = 32
	blockSpan  = blockSize + sieveWidth - 1
	lanes      = 8
	pairCount  = 1 << 10
)

// sieve has, for each byte of a pattern and each half of that byte, a bit for each lane of
// patterns in which the half may have the value that is the index.
type sieve [sieveWidth][2][16]byte

// short finds patterns of under eight bytes.
type short struct {
	sieve sieve
	// entries[first[p]:first[p+1]] are those that may begin with the pair of bytes p.
	first   []int32
	entries []entry
}

// entry matches the word w if (w|fold)&mask == value.
type entry struct {
	value, fold, mask uint64
	pattern, size     int32
	offset, depth     int32
	pair              int
}

func pairOf(word uint64) int { return int(word&31<<5 | word>>8&31) }

func newShort(patterns []Pattern, members []int32) *short {
	if len(members) == 0 {
		return nil
	}
	// Patterns that are alike share a lane, which then lets less through.
	slices.SortFunc(members, func(a, b int32) int {
		x, y := patterns[a].Text, patterns[b].Text
		return cmp.Or(cmp.Compare(min(len(x), sieveWidth), min(len(y), sieveWidth)), cmp.Compare(x, y))
	})
	s := &short{}
	var entries []entry
	for i, member := range members {
		p := &patterns[member]
		s.sieve.add(p.Needle, 1<<(i*lanes/len(members)))
		e := entry{value: load([]byte(p.Text)), mask: 1<<(8*len(p.Text)) - 1, pattern: member, size: int32(len(p.Text)), depth: math.MaxInt32}
		for j := range len(p.Text) {
			if p.Fold && isLetter(p.Text[j]) {
				e.fold |= caseBit << (8 * j)
			}
		}
		if p.AtStart() {
			e.offset, e.depth = int32(p.Offset), int32(p.Depth)
		}
		e.pair = pairOf(e.value)
		entries = append(entries, e)
		for second := 1; e.size == 1 && second < 32; second++ {
			e.pair++
			entries = append(entries, e)
		}
	}
	s.first, s.entries = bucketed(entries, pairCount, func(e *entry) int { return e.pair })
	return s
}

func (s *sieve) add(n *Needle, lane byte) {
	for i := range s {
		low, high := &s[i][0], &s[i][1]
		if i >= len(n.Text) {
			for half := range low {
				low[half] |= lane
				high[half] |= lane
			}
			continue
		}
		c := n.Text[i]
		low[c&15] |= lane
		if high[c>>4] |= lane; n.Fold && isLetter(c) {
			high[(c^caseBit)>>4] |= lane
		}
	}
}

func (s *short) scan(found []int32, data []byte) []int32 {
	for at := 0; at < len(data); at += blockSize {
		skip, places := sift(&s.sieve, data[at:])
		if at += skip; places == 0 {
			var tail [blockSize + blockSpan]byte
			size := copy(tail[:], data[at:])
			_, places = sift(&s.sieve, tail[:blockSpan])
			places &= uint32(uint64(1)<<size - 1)
		}
		for ; places != 0; places &= places - 1 {
			start := at + bits.TrailingZeros32(places)
			word := load(data[start:])
			pair := pairOf(word)
			entries := s.entries[s.first[pair]:s.first[pair+1]]
			for i := range entries {
				e := &entries[i]
				if (word|e.fold)&e.mask == e.value && start >= int(e.offset) && start+int(e.size) <= min(len(data), int(e.depth)) {
					found = append(found, e.pattern)
				}
			}
		}
	}
	return found
}

// siftPlain returns the first block with places that pass the sieve, and a bit for each of
// them. If there is none, it returns the first block that has fewer than blockSpan bytes.
func siftPlain(s *sieve, data []byte) (at int, places uint32) {
	for ; at+blockSpan <= len(data); at += blockSize {
		for place := range blockSize {
			passing := byte(0xff)
			for i := 0; i < sieveWidth && passing != 0; i++ {
				c := data[at+place+i]
				passing &= s[i][0][c&15] & s[i][1][c>>4]
			}
			if passing != 0 {
				places |= 1 << place
			}
		}
		if places != 0 {
			break
		}
	}
	return at, places
}
