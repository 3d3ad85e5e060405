// Package pcre matches Perl-style regular expressions on bytes, within a number of steps.
//
// Go's own package lacks lookarounds and back references, and the libraries that have them can be stopped
// only by the clock, so that a result would depend on the machine's load. This one backtracks too. But once a
// search has taken more steps than its data has bytes, it notes what it has tried, which makes the rest linear.
// That does not help between a group and a reference to it, nor with a lookahead or atomic group that matches often.
package pcre

import (
	"bytes"
	"errors"
	"strings"
	"sync"

	"weir/rules/signature/literal"
)

// Flags are the letters that may follow a pattern.
const Flags = "ismxAEG"

// Regexp is compiled when it is first used. It is safe for concurrent use.
type Regexp struct {
	plan func() *plan
	// LooksAhead is set if more bytes at the data's end could undo a match.
	LooksAhead bool
	// AtStart is set if a match can only begin where the search does.
	AtStart bool
}

// plan is a program, with what spares running it.
type plan struct {
	*program
	// words must each be in the data. If beginsWithWord is set, a match begins with the first.
	words          []literal.Needle
	beginsWithWord bool
	// fragments must each match somewhere if the whole does.
	fragments []*plan
	// first holds the bytes that a match can begin with. It is all of them unless one is needed.
	first byteSet
	// The first match can only begin at the start of the search if atStart is set, and also of a line if atLineStart is.
	atStart, atLineStart bool
}

// Parse checks a pattern. flags holds letters of Flags.
func Parse(pattern, flags string) (*Regexp, error) {
	const maxSize = 1 << 18
	p := parser{rest: pattern, ungreedy: strings.Contains(flags, "G"), strictEnd: strings.Contains(flags, "E"), numbers: map[string]int{}, readers: map[*node]string{}}
	p.set(flags, true)
	tree := p.pattern()
	if p.err != nil {
		return nil, p.err
	}
	if tree.size() > maxSize {
		return nil, errors.New("the pattern is too large, with its groups repeated as often as it says")
	}
	atStart := strings.Contains(flags, "A") || tree.isAnchored()
	return &Regexp{
		plan: sync.OnceValue(func() *plan { return newPlan(tree, atStart) }), AtStart: atStart,
		LooksAhead: tree.has(func(n *node) bool { return n.kind >= atEnd || n.kind == lookAhead && n.negated }),
	}, nil
}

func newPlan(tree *node, atStart bool) *plan {
	p := &plan{program: compile(tree), first: allBytes, atStart: atStart}
	if atStart {
		return p
	}
	if first, mayBeEmpty := tree.first(); !mayBeEmpty {
		p.first = first
	}
	p.words, p.atLineStart = tree.appendWords(nil), tree.skipsAhead() && !tree.has((*node).readsGroup)
	p.beginsWithWord = tree.kind == sequence && len(tree.parts) > 0 && tree.parts[0].kind == text
	for _, fragment := range tree.fragments() {
		p.fragments = append(p.fragments, newPlan(fragment, false))
	}
	return p
}

// Match is the result of a search.
type Match struct {
	// Start is -1 if nothing was found.
	Start, End int
	// Steps measures the work done. A step takes a few nanoseconds.
	Steps int
	// GaveUp is set if the search ended before it knew.
	GaveUp bool
}

// Find returns the first match in data that begins at from or later. It gives up soon after maxSteps.
func (m *Machine) Find(r *Regexp, data []byte, from, maxSteps int) Match {
	return m.find(r.plan(), data, from, maxSteps)
}

func (m *Machine) find(r *plan, data []byte, from, maxSteps int) Match {
	// A search can spend long on a pattern's beginning, in data that lacks its end.
	const long = 256
	left := maxSteps
	for i := 0; i < len(r.fragments) && len(data) >= long && from <= 1; i++ {
		part := m.find(r.fragments[i], data, from, left/2)
		if left -= part.Steps; part.Start == noPlace && !part.GaveUp {
			return Match{Start: noPlace, Steps: maxSteps - left}
		}
	}
	m.begin(r.program, data, from, left)
	found := Match{Start: m.firstStart(r)}
	for ; found.Start != noPlace && m.left >= 0; found.Start = m.nextStart(r, found.Start+1) {
		if found.End = m.run(0, found.Start, noPlace); found.End != noPlace {
			break
		}
	}
	if found.Steps, found.GaveUp, m.data = maxSteps-m.left, m.left < 0, nil; found.GaveUp {
		found.Start = noPlace
	}
	return found
}

// index returns where a word first stands from a place on, or noPlace.
func (m *Machine) index(word *literal.Needle, from int) int {
	at, work := word.Search(m.data[from:])
	if m.left -= work; at < 0 {
		return noPlace
	}
	return from + at
}

func (m *Machine) firstStart(r *plan) int {
	for i := len(r.words) - 1; i > 0 || i == 0 && !r.beginsWithWord; i-- {
		if m.index(&r.words[i], m.from) == noPlace {
			return noPlace
		}
	}
	if r.atStart || r.atLineStart {
		return m.from
	}
	return m.nextStart(r, m.from)
}

// nextStart returns the first place from one on where a match may begin, or noPlace.
func (m *Machine) nextStart(r *plan, place int) int {
	switch {
	case r.atStart, place > len(m.data):
		return noPlace
	case r.atLineStart:
		if skip := bytes.IndexByte(m.data[place-1:], '\n'); skip >= 0 {
			return place + skip
		}
		return noPlace
	case r.beginsWithWord:
		return m.index(&r.words[0], place)
	case r.first != allBytes:
		if place = m.span(new(r.first.negated()), place, len(m.data)); place == len(m.data) {
			return noPlace
		}
	}
	return place
}
