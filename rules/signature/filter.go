package signature

import (
	"hash/maphash"
	"slices"

	"weir/rules/signature/literal"
)

// group is rules with the prefilters that pick among them. It may hold rules that do not
// apply to a scope, since each is checked in full before it matches.
type group struct {
	// streamed is the filter on the phase's own data, which comes in pieces. It may be nil.
	streamed   *filter
	filters    []filter
	unfiltered []*Rule
	byBit      map[name][]*Rule
	// shaped, unless it is nil, holds the rules that are picked by a head's shape. seed is for hashing that.
	shaped *group
	seed   maphash.Seed
}

// filter finds the rules whose leads are in one view.
type filter struct {
	// ifSent holds the view's buffer if an HTTP/1 stream is searched for these leads too.
	ifSent BufferSet
	view   *view
	// Set is nil if the view has so few patterns that each is looked for by itself.
	*literal.Set
	few []literal.Pattern
	// rules[first[p]:first[p+1]] are those of the pattern p.
	rules []*Rule
	first []int32
}

// newGroup takes the leads of the rules for which isStreamed holds to be in the phase's own data.
func newGroup(rules []*Rule, isStreamed func(*Rule) bool) *group {
	type place struct {
		view   *view
		ifSent BufferSet
	}
	if len(rules) == 0 {
		return nil
	}
	g := &group{byBit: map[name][]*Rule{}}
	var places []place
	var streamed []*Rule
	byPlace := map[place][]*Rule{}
	for _, r := range rules {
		switch {
		case isStreamed(r):
			streamed = append(streamed, r)
		case r.lead != nil:
			at := place{view: r.leadView}
			if r.leadIs == inSentHead {
				at.ifSent = at.ifSent.With(at.view.buffer)
			}
			places, byPlace[at] = appendNew(places, at), append(byPlace[at], r)
		case r.leadIs == aBit:
			g.byBit[r.leadBit] = append(g.byBit[r.leadBit], r)
		default:
			g.unfiltered = append(g.unfiltered, r)
		}
	}
	for _, at := range places {
		f := newFilter(at.view, byPlace[at])
		f.ifSent = at.ifSent
		g.filters = append(g.filters, f)
	}
	if streamed != nil {
		g.streamed = new(newFilter(nil, streamed))
	}
	return g
}

// newHeadGroup returns the group for a Survey.
func newHeadGroup(rules []*Rule) *group {
	if len(rules) == 0 {
		return nil
	}
	never, g := func(*Rule) bool { return false }, &group{}
	if others := where(rules, func(r *Rule) bool { return r.leadIs != inShape }); others != nil {
		g = newGroup(others, never)
	}
	if g.shaped = newGroup(where(rules, func(r *Rule) bool { return r.leadIs == inShape }), never); g.shaped != nil {
		g.shaped.seed = maphash.MakeSeed()
	}
	return g
}

func where(rules []*Rule, holds func(*Rule) bool) (found []*Rule) {
	for _, r := range rules {
		if holds(r) {
			found = append(found, r)
		}
	}
	return slices.Clip(found)
}

func newFilter(v *view, rules []*Rule) filter {
	type key struct {
		text          string
		fold          bool
		offset, depth int
	}
	f, known := filter{view: v}, make(map[key]int, len(rules))
	var patterns []literal.Pattern
	patternOf := make([]int, len(rules))
	for n, r := range rules {
		p := r.lead.pattern()
		k := key{text: p.Text, fold: p.Fold}
		if p.AtStart() {
			k.offset, k.depth = p.Offset, p.Depth
		}
		i, seen := known[k]
		if !seen {
			i, known[k] = len(patterns), len(patterns)
			patterns, f.first = append(patterns, p), append(f.first, 0)
		}
		patternOf[n] = i
		f.first[i]++
	}
	f.rules, f.first = make([]*Rule, len(rules)), append(f.first, 0)
	for i := range patterns {
		f.first[i+1] += f.first[i]
	}
	for n, i := range patternOf {
		f.first[i]--
		f.rules[f.first[i]] = rules[n]
	}
	const few = 3
	if v != nil && len(patterns) <= few {
		f.few = patterns
	} else {
		f.Set = literal.NewSet(patterns)
	}
	return f
}
