package opcode

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weir/detectors/x86"
)

// A Unit is what n-grams are made of.
type Unit string

const (
	// Mnemonics are spelt as by objdump in Intel syntax, without prefixes: "push mov".
	Mnemonics Unit = "mnemonics"
	// Bytes are those of the instructions, operands included, spelt in hexadecimal: "55 8b".
	Bytes Unit = "bytes"
)

// Check fails unless u is one of the units.
func (u Unit) Check() error {
	if u != Mnemonics && u != Bytes {
		return fmt.Errorf("the unit is %q, not %s or %s", u, Mnemonics, Bytes)
	}
	return nil
}

// MaxN is the length of the longest n-gram.
const MaxN = 4

// A gram holds up to MaxN symbols, the last in its lowest bits.
type gram uint64

const (
	symbolBits = 16
	// beforeStart is a gram of no symbol, and begins every sequence.
	beforeStart = ^gram(0)
)

func maskOf(n int) gram { return beforeStart >> (symbolBits * (MaxN - n)) }

type symbol interface{ ~uint8 | ~uint16 }

func (u Unit) spell(g gram, n int) string {
	words := make([]string, n)
	for i := range words {
		s := uint16(g >> (symbolBits * (n - 1 - i)))
		if u == Bytes {
			words[i] = hex.EncodeToString([]byte{byte(s)})
		} else {
			words[i] = x86.Op(s).String()
		}
	}
	return strings.Join(words, " ")
}

func (u Unit) parse(text string, n int) (g gram, err error) {
	words := strings.Fields(text)
	if len(words) != n {
		return 0, fmt.Errorf("%q is no %d-gram", text, n)
	}
	for _, word := range words {
		op, isOp := x86.Lookup(word)
		b, err := hex.DecodeString(word)
		switch {
		case u == Mnemonics && isOp:
			g = g<<symbolBits | gram(op)
		case u == Bytes && err == nil && len(b) == 1:
			g = g<<symbolBits | gram(b[0])
		default:
			return 0, fmt.Errorf("%q is not among the %s", word, u)
		}
	}
	return g, nil
}

// Tally holds counts of n-grams of one unit and length.
type Tally struct {
	// Total counts all the n-grams, whether Counts has them or not.
	Total  int            `json:"total"`
	Counts map[string]int `json:"counts"`
}

// Commonest returns, for each length from 1 to MaxN, the counts of the top commonest n-grams.
func (l *Listing) Commonest(unit Unit, top int) (tallies [MaxN]Tally) {
	counts, length := map[gram]int{}, len(l.Ops)
	if unit == Bytes {
		length = len(l.Code)
		countAll(l.Code, counts)
	} else {
		countAll(l.Ops, counts)
	}
	// Each shorter n-gram ends a longer one, so the sequence need not be read again.
	for n := MaxN; n > 0; n-- {
		shorter := map[gram]int{}
		for g, count := range counts {
			shorter[g&maskOf(n-1)] += count
		}
		maps.DeleteFunc(counts, func(g gram, _ int) bool { return g>>(symbolBits*(n-1)) == maskOf(1) })
		tallies[n-1] = Tally{max(0, length-n+1), spellCommonest(counts, unit, n, top)}
		counts = shorter
	}
	return tallies
}

// maxDistinct bounds the memory for n-grams of packed code, in which few repeat. Those first seen later are not counted.
const maxDistinct = 1 << 21

func countAll[S symbol](sequence []S, counts map[gram]int) {
	g := beforeStart
	for _, s := range sequence {
		if g = g<<symbolBits | gram(s); len(counts) < maxDistinct || counts[g] > 0 {
			counts[g]++
		}
	}
}

func spellCommonest(counts map[gram]int, unit Unit, n, top int) map[string]int {
	type entry struct {
		gram
		count int
	}
	least := 0
	if len(counts) > top {
		least = slices.Sorted(maps.Values(counts))[len(counts)-top]
	}
	var entries []entry
	for g, count := range counts {
		if count >= least {
			entries = append(entries, entry{g, count})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(b.count-a.count, cmp.Compare(a.gram, b.gram)) })
	spelt := map[string]int{}
	for _, e := range entries[:min(top, len(entries))] {
		spelt[unit.spell(e.gram, n)] = e.count
	}
	return spelt
}
