package pcre

import (
	"maps"
	"slices"
)

// sortBranches returns branches that match as those given do. Of a long list of words, it lets the next byte
// pick the few that can match. Only branches that cannot match at the same place change their order.
func sortBranches(branches []*node) (sorted []*node) {
	const few = 4
	for len(branches) > 0 {
		count, byInitial := 0, map[byte][]*node{}
		for ; count < len(branches); count++ {
			initial, ok := branches[count].initial()
			if !ok {
				break
			}
			byInitial[initial] = append(byInitial[initial], branches[count])
		}
		if count = max(count, 1); count > few && len(byInitial) > 1 {
			sorted = append(sorted, bisect(slices.Sorted(maps.Keys(byInitial)), byInitial))
		} else {
			sorted = append(sorted, branches[:count]...)
		}
		branches = branches[count:]
	}
	return sorted
}

// initial returns the byte with which each match begins, in one case or the other, if there is one.
func (n *node) initial() (c byte, ok bool) {
	set, mayBeEmpty := n.first()
	set = set.folded()
	for c < 0xff && !set.has(c) {
		c++
	}
	return c, !mayBeEmpty && set == setOf(c, true)
}

// bisect returns a tree of peeks that leads to the branches of each initial. A peek takes
// its first part if the next byte is in its set, and else its second.
func bisect(initials []byte, byInitial map[byte][]*node) *node {
	if len(initials) == 1 {
		return newNode(choice, byInitial[initials[0]]...)
	}
	half := len(initials) / 2
	n := newNode(peek, bisect(initials[:half], byInitial), bisect(initials[half:], byInitial))
	for _, c := range initials[:half] {
		n.set = n.set.union(setOf(c, true))
	}
	return n
}
