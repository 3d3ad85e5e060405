package literal

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	sieveWidth = 4
	lanes      = 8
)

// sieve has, for each of four bytes and each half of that byte, a bit for each lane of
// patterns in which the half may have the value that is the index.
type sieve [sieveWidth][2][16]byte

// short finds patterns of under eight bytes.
type short struct {
	sieve sieve
	// fine lets less through, on processors that can look up seven bits at once.
	// It is nil if there are so many patterns that the missing eighth bit would undo that.
	fine *[sieveWidth][128]byte
	// entries[first[p]:first[p+1]] are those whose sieved bytes may begin with the pair p.
	first   []int32
	entries []entry
	// secondBits counts those of its second byte that tell a pair. Few keep first small.
	secondBits uint8
}

// entry matches the word w if (w|fold)&mask == value, where mask has size bytes.
type entry struct {
	value, fold uint64
	pattern     int32
	pair        uint16
	// The sieved bytes begin at sieved within the pattern. Unless depth is 0, that must lie from offset to depth in the data.
	size, sieved, offset, depth uint8
}

const firstBits = 5

func (s *short) pairOf(word uint64) uint16 {
	return uint16(word&(1<<firstBits-1)<<(s.secondBits&7) | word>>8&(1<<(s.secondBits&7)-1))
}

// newShorts returns two if one sieve would be so full that what it lets through costs more than a second pass.
func newShorts(patterns []Pattern, members []int32) []*short {
	const full = 4 * lanes
	// Those that let most through choose their lanes first.
	slices.SortStableFunc(members, func(a, b int32) int { return cmp.Compare(len(patterns[a].Text), len(patterns[b].Text)) })
	switch half := len(members) / 2; {
	case len(members) == 0:
		return nil
	case len(members) > full && !patterns[members[0]].AtStart():
		return []*short{newShort(patterns, members[:half]), newShort(patterns, members[half:])}
	}
	return []*short{newShort(patterns, members)}
}

func newShort(patterns []Pattern, members []int32) *short {
	s := &short{secondBits: uint8(min(bits.Len(uint(len(members)/lanes)), firstBits))}
	if len(members) <= 12*lanes {
		s.fine = new([sieveWidth][128]byte)
	}
	var entries []entry
	var shares [lanes]float32
	for _, member := range members {
		p := &patterns[member]
		e := entry{value: load([]byte(p.Text)), pattern: member, size: uint8(len(p.Text))}
		for i := range len(p.Text) {
			if p.Fold && isLetter(p.Text[i]) {
				e.fold |= caseBit << (8 * i)
			}
		}
		if p.AtStart() {
			e.offset, e.depth = uint8(p.Offset), uint8(p.Depth)
		}
		start, lane := s.sieve.place(p.Needle, &shares)
		if e.sieved = uint8(start); s.fine != nil {
			s.addFine(p.Text[start:], p.Fold, lane)
		}
		e.pair = s.pairOf(e.value >> (8 * e.sieved))
		entries = append(entries, e)
		for second := 1; e.size == 1 && second < 1<<s.secondBits; second++ {
			e.pair++
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.pair, b.pair) })
	pairCount := 1 << (firstBits + s.secondBits)
	s.first, s.entries = make([]int32, pairCount+1), entries
	for i := range entries {
		s.first[entries[i].pair+1]++
	}
	for pair := range pairCount {
		s.first[pair+1] += s.first[pair]
	}
	return s
}

// place adds those four bytes of a needle, to that lane, that let least more through, and returns
// where the bytes begin. shares holds what each lane lets through.
func (s *sieve) place(n *Needle, shares *[lanes]float32) (start int, bit byte) {
	var best sieve
	bestLane, bestShare := -1, float32(0)
	for from := range max(len(n.Text)-sieveWidth, 0) + 1 {
		for lane := range lanes {
			if lane > 0 && shares[lane-1] == 0 {
				break
			}
			trial := *s
			trial.add(n.Text[from:], n.Fold, 1<<lane)
			if share := trial.share(1 << lane); bestLane < 0 || share-shares[lane] < bestShare-shares[bestLane] {
				best, bestLane, bestShare, start = trial, lane, share, from
			}
		}
	}
	*s, shares[bestLane] = best, bestShare
	return start, 1 << bestLane
}

func (s *short) addFine(text string, fold bool, lane byte) {
	for i := range s.fine {
		table := &s.fine[i]
		if i >= len(text) {
			for c := range table {
				table[c] |= lane
			}
		} else if table[text[i]&127] |= lane; fold && isLetter(text[i]) {
			table[text[i]^caseBit] |= lane
		}
	}
}

func (s *sieve) add(text string, fold bool, lane byte) {
	for i := range s {
		low, high := &s[i][0], &s[i][1]
		if i >= len(text) {
			for half := range low {
				low[half] |= lane
				high[half] |= lane
			}
			continue
		}
		c := text[i]
		low[c&15] |= lane
		if high[c>>4] |= lane; fold && isLetter(c) {
			high[(c^caseBit)>>4] |= lane
		}
	}
}

// rows holds, for each four bytes in a row, the frequency of each subset of them.
var rows = func() (sums [16][4][16]float32) {
	for c, frequency := range byteFrequency {
		for subset := range 16 {
			sums[c>>4][c>>2&3][subset] += frequency * float32(subset>>(c&3)&1)
		}
	}
	return sums
}()

// halvesIn returns a bit for each half that a lane allows.
func halvesIn(table *[16]byte, lane byte) uint16 {
	const lowBits, gather = 0x0101010101010101, 0x0102040810204080
	eight := func(from int) uint16 {
		return uint16(load(table[from:]) >> bits.TrailingZeros8(lane) & lowBits * gather >> 56)
	}
	return eight(0) | eight(8)<<8
}

// share guesses how much of traffic a lane lets through.
func (s *sieve) share(lane byte) float32 {
	product := float32(1)
	for i := range s {
		var sum float32
		lows := halvesIn(&s[i][0], lane)
		for highs := halvesIn(&s[i][1], lane); highs != 0; highs &= highs - 1 {
			row := &rows[bits.TrailingZeros16(highs)]
			sum += row[0][lows&15] + row[1][lows>>4&15] + row[2][lows>>8&15] + row[3][lows>>12]
		}
		product *= sum
	}
	return product
}

func markSievedPlain(s *sieve, data []byte, blocks []uint64) uint32 {
	return markPlain(data, blocks, 1, func(text []byte) bool {
		passing := byte(0xff)
		for i, c := range text[:sieveWidth] {
			passing &= s[i][0][c&15] & s[i][1][c>>4]
		}
		return passing != 0
	})
}

func (s *short) confirm(found []int32, data []byte, places []int32) []int32 {
	for _, place := range places {
		pair := s.pairOf(load(data[place:]))
		entries := s.entries[s.first[pair]:s.first[pair+1]]
		for i := range entries {
			e := &entries[i]
			start, end := int(place)-int(e.sieved), len(data)
			if e.depth > 0 {
				end = min(end, int(e.depth))
			}
			if start >= int(e.offset) && start+int(e.size) <= end && (load(data[start:])|e.fold)&lowBytes(int(e.size)) == e.value {
				found = append(found, e.pattern)
			}
		}
	}
	return found
}
