package pcre

import (
	"slices"
	"strings"
)

// A backtracking search can spend long on a pattern's beginning, in text that lacks its end.
// So the plain stretches of a pattern are looked for first, each by itself.

type atomKind uint8

const (
	plain atomKind = iota
	// class is a set of bytes, or a literal that repeats.
	class
	dot
	anchor
	other
)

// atom is a piece of the translated pattern, which ends where the next begins.
type atom struct {
	start int
	kind  atomKind
	// value is a literal's byte.
	value byte
	// branches is set for a group with alternatives.
	branches bool
}

// noteAtom is called with each byte that begins a piece of the pattern, before the piece is written.
func (t *translator) noteAtom(c byte) {
	kind := plain
	switch c {
	case '[':
		kind = class
	case '.':
		kind = dot
	case '^':
		kind = anchor
	case '(', ')', '$', '|':
		kind = other
	case '\\':
		if next := t.rest[:min(len(t.rest), 1)]; strings.ContainsAny(next, "dDsSwWhHvV") {
			kind = class
		} else if strings.ContainsAny(next, "123456789gkbBzZNRAG") {
			kind = other
		}
	}
	if t.depth == 0 {
		t.atoms, t.whole = append(t.atoms, atom{start: t.out.Len(), kind: kind, value: c}), t.whole || c == '|'
	}
	switch c {
	case '(':
		t.depth++
	case ')':
		t.depth--
	case '|':
		if t.depth == 1 {
			t.atoms[len(t.atoms)-1].branches = true
		}
	}
}

// skipsAhead reports whether the pattern begins with ".*", and so does each lookahead before that. Such
// a pattern first matches at a line's start or nowhere in it, and trying each place would take square time.
func (t *translator) skipsAhead() bool {
	for _, a := range t.atoms {
		text, isLookahead := strings.CutPrefix(t.out.String()[a.start:], "(?=")
		if !strings.HasPrefix(text, ".*") || strings.HasPrefix(text, ".*+") || a.branches || t.refers {
			return false
		}
		if !isLookahead {
			return true
		}
	}
	return false
}

// words returns the runs of literals, which every match has.
func (t *translator) words() (found []string) {
	var word []byte
	for _, a := range append(t.atoms, atom{kind: other}) {
		if a.kind == plain {
			word = append(word, a.value)
			continue
		}
		if len(word) > 1 {
			found = append(found, string(word))
		}
		word = word[:0]
	}
	return found
}

// divisible is false too for a pattern that can match only at the subject's start, and so fails quickly.
func (t *translator) divisible(flags string) bool {
	return !t.whole && len(t.atoms) > 0 && !strings.ContainsAny(flags, "Ax") && (t.atoms[0].kind != anchor || strings.Contains(flags, "m"))
}

// fragments returns the stretches that begin with a literal and have no group or repeated dot, the longest first.
func (t *translator) fragments() (found []string) {
	const enoughLiterals, maxFragments = 2, 3
	text, start, literals := t.out.String(), 0, 0
	for _, a := range append(t.atoms, atom{start: len(text), kind: other}) {
		switch {
		case a.kind == plain:
			if literals++; literals == 1 {
				start = a.start
			}
		case a.kind >= anchor:
			if literals >= enoughLiterals && start > 0 {
				found = append(found, text[start:a.start])
			}
			literals = 0
		}
	}
	slices.SortStableFunc(found, func(a, b string) int { return len(b) - len(a) })
	return found[:min(len(found), maxFragments)]
}
