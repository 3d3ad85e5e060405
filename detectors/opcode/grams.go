package opcode

import (
	"cmp"
	"encoding/hex"
	"fmt"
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
// It takes 16 bytes of memory for each symbol.
func (l *Listing) Commonest(unit Unit, top int) (tallies [MaxN]Tally) {
	var sorted []gram
	if unit == Bytes {
		sorted = sortedByEnding(l.Code)
	} else {
		sorted = sortedByEnding(l.Ops)
	}
	for n := 1; n <= MaxN; n++ {
		counts := map[string]int{}
		for _, r := range longestRuns(sorted, n, top) {
			counts[unit.spell(r.gram, n)] = r.length
		}
		tallies[n-1] = Tally{max(0, len(sorted)-n+1), counts}
	}
	return tallies
}

// sortedByEnding returns the longest gram that ends at each symbol, ordered by last symbol, then by
// the one before, and so on. The occurrences of any n-gram are then neighbours.
func sortedByEnding[S symbol](sequence []S) []gram {
	grams, spare, g := make([]gram, len(sequence)), make([]gram, len(sequence)), beforeStart
	for at, s := range sequence {
		g = g<<symbolBits | gram(s)
		grams[at] = g
	}
	for shift := symbolBits * (MaxN - 1); shift >= 0; shift -= symbolBits {
		var places [x86.MaxOps]int
		for _, g := range grams {
			places[g>>shift%x86.MaxOps]++
		}
		start := 0
		for s, count := range places {
			places[s], start = start, start+count
		}
		for _, g := range grams {
			place := &places[g>>shift%x86.MaxOps]
			spare[*place] = g
			*place++
		}
		grams, spare = spare, grams
	}
	return grams
}

// A run is an n-gram's occurrences.
type run struct {
	gram   gram
	length int
}

// longestRuns returns the top commonest n-grams.
func longestRuns(sorted []gram, n, top int) (runs []run) {
	mask, tooShort := maskOf(n), 0
	trim := func() {
		slices.SortFunc(runs, func(a, b run) int { return cmp.Or(b.length-a.length, cmp.Compare(a.gram, b.gram)) })
		if len(runs) >= top {
			runs, tooShort = runs[:top], runs[top-1].length
		}
	}
	for start, end := 0, 0; start < len(sorted); start = end {
		g := sorted[start] & mask
		for end < len(sorted) && sorted[end]&mask == g {
			end++
		}
		if end-start > tooShort && g>>(symbolBits*(n-1)) != maskOf(1) {
			if runs = append(runs, run{g, end - start}); len(runs)/2 > top {
				trim()
			}
		}
	}
	trim()
	return runs
}
