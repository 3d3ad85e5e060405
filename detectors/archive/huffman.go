package archive

import (
	"math/bits"
	"slices"
	"sync"
)

// A symbol is what a code stands for: from the lowest bit, 8 bits for the code's length,
// 5 for the number of extra bits that follow it, 3 flags, and 16 for its value. 0 is no symbol.
type symbol uint32

const (
	isLiteral symbol = 1 << (13 + iota)
	isNumber
	isEnd
)

func (s symbol) length() int { return int(s & 63) }
func (s symbol) extra() int  { return int(s >> 8 & 31) }
func (s symbol) value() int  { return int(s >> 16) }

const (
	longestCode = 15
	// Codes of up to quickBits are found in one step.
	quickBits, quickMask = 10, 1<<quickBits - 1
	// The sizes of the two alphabets.
	literalCount, distanceCount = 288, 32
)

// huffman is a canonical code.
type huffman struct {
	// quick is indexed by the next bits of the input.
	quick [1 << quickBits]symbol
	// counts says how many codes have each length, and sorted has their symbols in the order of the codes.
	counts [longestCode + 1]int
	sorted [literalCount]symbol
}

// set gives each of an alphabet's symbols a code of its length. It reports false if there are not that many codes.
func (h *huffman) set(lengths []byte, alphabet []symbol) bool {
	h.counts = [longestCode + 1]int{}
	for _, length := range lengths {
		h.counts[length&longestCode]++
	}
	var next [longestCode + 1]int
	for length, unused, used := 1, 1, 0; length <= longestCode; length++ {
		if unused = 2*unused - h.counts[length]; unused < 0 {
			return false
		}
		next[length], used = used, used+h.counts[length]
	}
	for i, length := range lengths {
		if length > 0 {
			h.sorted[next[length]] = alphabet[i] | symbol(length)
			next[length]++
		}
	}
	// The table doubles with each length, which repeats the shorter codes.
	h.quick[0] = 0
	for length, code, rest := 1, uint16(0), h.sorted[:]; length <= quickBits; length++ {
		copy(h.quick[1<<(length-1):], h.quick[:1<<(length-1)])
		for _, s := range rest[:h.counts[length]] {
			h.quick[bits.Reverse16(code)&quickMask] = s
			code += 1 << (16 - length)
		}
		rest = rest[h.counts[length]:]
	}
	return true
}

// search finds a code of any length at the start of input.
func (h *huffman) search(input uint64) symbol {
	code, skipped := 0, 0
	for _, count := range h.counts[1:] {
		if code, input = code<<1|int(input&1), input>>1; code < count {
			return h.sorted[skipped+code]
		}
		code, skipped = code-count, skipped+count
	}
	return 0
}

// A dialect is deflate as in RFC 1951, or Deflate64.
type dialect struct {
	window                        int
	literals, distances           []symbol
	fixedLiterals, fixedDistances huffman
}

var (
	deflate = sync.OnceValue(func() *dialect { return newDialect(32<<10, 30, number(258, 0)) })
	// Windows writes Deflate64 for large files, and every common unzipper reads it.
	deflate64 = sync.OnceValue(func() *dialect { return newDialect(maxDistance, 32, number(3, 16)) })
)

func number(least, extra int) symbol { return symbol(least<<16|extra<<8) | isNumber }

// numbers returns count symbols for the numbers from least. Each group of them has one more extra bit, but for the first two.
func numbers(least, count, group int) (symbols []symbol) {
	for i := range count {
		extra := max(0, i/group-1)
		symbols, least = append(symbols, number(least, extra)), least+1<<extra
	}
	return symbols
}

func newDialect(window, distances int, lastLength symbol) *dialect {
	d := &dialect{window: window, distances: append(numbers(1, distances, 2), 0, 0)}
	for c := range symbol(256) {
		d.literals = append(d.literals, c<<16|isLiteral)
	}
	d.literals = slices.Concat(d.literals, []symbol{isEnd}, numbers(3, 28, 4), []symbol{lastLength, 0, 0})
	run := func(length byte, count int) []byte { return slices.Repeat([]byte{length}, count) }
	d.fixedLiterals.set(slices.Concat(run(8, 144), run(9, 112), run(7, 24), run(8, 8)), d.literals)
	d.fixedDistances.set(run(5, distanceCount), d.distances)
	return d
}
