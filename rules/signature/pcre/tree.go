package pcre

import (
	"math"
	"slices"

	"weir/rules/signature/literal"
)

// kind is what a node of a pattern's tree, or an instruction, matches.
type kind uint8

const (
	// text and class match bytes.
	text kind = iota
	class
	// A sequence and a choice have any number of parts. A condition has two: for when its group is set, and for when not.
	sequence
	choice
	condition
	// These have one part. Only what repeats a class is still a repeat in a program.
	repeat
	capture
	atomic
	lookAhead
	lookBehind

	reference
	// The places from here on match no bytes.
	atStart
	atLineStart
	atSearchStart
	atEnd
	atLastLineEnd
	atLineEnd
	atWordEdge

	// These come about only in compiling.
	fork
	peek
	jump
	save
	leaveIfEmpty
	accept
)

type greed uint8

const (
	greedy greed = iota
	reluctant
	possessive
)

const unbounded = math.MaxInt32

// item is what a node and an instruction have in common.
type item struct {
	kind          kind
	greed         greed
	fold, negated bool
	// min and max count a repeat's turns.
	min, max int32
	set      byteSet
	text     []byte
}

type node struct {
	item
	// group is the number of a capture, or of the one that a reference or a condition reads.
	group int
	parts []*node
}

// has reports whether holds is true for the node or for any below it.
func (n *node) has(holds func(*node) bool) bool {
	return holds(n) || slices.ContainsFunc(n.parts, func(part *node) bool { return part.has(holds) })
}

func (n *node) readsGroup() bool { return n.kind == reference || n.kind == condition }

// lengths returns the fewest and the most bytes that the node matches.
func (n *node) lengths() (fewest, most int64) {
	switch n.kind {
	case text:
		return int64(len(n.text)), int64(len(n.text))
	case class:
		return 1, 1
	case reference:
		return 0, unbounded
	case repeat:
		fewest, most = n.parts[0].lengths()
		fewest, most = fewest*int64(n.min), most*int64(n.max)
	case choice, condition:
		fewest = unbounded
		for _, part := range n.parts {
			low, high := part.lengths()
			fewest, most = min(fewest, low), max(most, high)
		}
	case sequence, capture, atomic:
		for _, part := range n.parts {
			low, high := part.lengths()
			fewest, most = fewest+low, most+high
		}
	}
	return min(fewest, unbounded), min(most, unbounded)
}

// first returns the bytes that a match can begin with, and whether it can also be empty.
func (n *node) first() (set byteSet, mayBeEmpty bool) {
	switch n.kind {
	case text:
		return setOf(n.text[0], n.fold), false
	case class:
		return n.set, false
	case reference:
		return allBytes, true
	case choice, condition:
		for _, part := range n.parts {
			some, empty := part.first()
			set, mayBeEmpty = set.union(some), mayBeEmpty || empty
		}
		return set, mayBeEmpty
	case sequence, capture, atomic, repeat:
		for _, part := range n.parts {
			some, empty := part.first()
			if set = set.union(some); !empty {
				return set, n.kind == repeat && n.min == 0
			}
		}
	}
	return set, true
}

// isAnchored reports whether a match can only begin where the search does.
func (n *node) isAnchored() bool {
	switch n.kind {
	case sequence, capture, atomic:
		return len(n.parts) > 0 && n.parts[0].isAnchored()
	case choice:
		return !slices.ContainsFunc(n.parts, func(part *node) bool { return !part.isAnchored() })
	}
	return n.kind == atStart || n.kind == atSearchStart
}

// skipsAhead reports whether each of a sequence's leading lookaheads begins with ".*", and so does any rest. Such
// a pattern first matches at a line's start or nowhere in it, and trying each place would take square time.
func (n *node) skipsAhead() bool {
	for _, part := range n.parts {
		if n.kind != sequence || part.kind != lookAhead {
			return n.kind == sequence && part.kind == repeat && part.min == 0 && part.max == unbounded && part.greed != possessive &&
				part.parts[0].kind == class && part.parts[0].set.union(notNewline) == part.parts[0].set
		}
		if part.negated || !part.parts[0].skipsAhead() {
			return false
		}
	}
	return len(n.parts) > 0
}

// appendWords appends the texts that every match has.
func (n *node) appendWords(words []literal.Needle) []literal.Needle {
	switch {
	case n.kind == text:
		return append(words, literal.NewNeedle(string(n.text), n.fold))
	case n.kind == sequence, n.kind == capture, n.kind == atomic, n.kind == repeat && n.min > 0:
		for _, part := range n.parts {
			words = part.appendWords(words)
		}
	}
	return words
}

// fragments returns the longest stretches of a sequence, but for its beginning, that begin with a text and have no group or repeated dot.
func (n *node) fragments() (found []*node) {
	const maxFragments = 3
	isPlain := func(part *node) bool {
		return part.kind <= class || part.kind == repeat && part.parts[0].kind == class && part.parts[0].set.union(notNewline) != part.parts[0].set
	}
	if !slices.ContainsFunc(n.parts, func(part *node) bool { return !isPlain(part) }) && len(n.parts) > 0 && n.parts[0].kind == text {
		return nil
	}
	for start := 1; start < len(n.parts) && n.kind == sequence; start++ {
		end := start
		for n.parts[start].kind == text && end < len(n.parts) && isPlain(n.parts[end]) {
			end++
		}
		if end > start+1 {
			found, start = append(found, newNode(sequence, n.parts[start:end]...)), end
		}
	}
	slices.SortStableFunc(found, func(a, b *node) int { return len(b.parts) - len(a.parts) })
	return found[:min(len(found), maxFragments)]
}

// size returns a bound on the number of the node's instructions.
func (n *node) size() int64 {
	size := int64(2)
	for _, part := range n.parts {
		size += part.size() + 2
	}
	switch {
	case n.kind != repeat || n.parts[0].kind == class:
	case n.max == unbounded:
		size *= int64(n.min) + 1
	default:
		size *= int64(n.max)
	}
	return min(size, unbounded)
}
