package forest

import (
	"math"
	"slices"
)

// Input is one goroutine's input to a Forest. It is reused from one score to the next.
type Input struct {
	forest *Forest
	// x has a place for any feature number, which spares a check. Little of it is ever touched.
	x *[1 << 16]float32
	// present lists the dense features, then the others that were set.
	present []uint16
	// exits holds, for each tree of a bench, the node that the input comes to from its spine.
	exits []uint32
	// warmed keeps the compiler from dropping loads that only fill the cache.
	warmed byte
}

// NewInput returns an input whose features are all zero.
func (f *Forest) NewInput() *Input {
	in := &Input{forest: f, x: new([1 << 16]float32)}
	for feature := range uint16(f.dense) {
		in.present = append(in.present, feature)
	}
	return in
}

// Dense returns the dense features, for the caller to set.
func (in *Input) Dense() []float32 { return in.x[:in.forest.dense] }

// SetSparse replaces the other features. Each gets weights[feature] for every time that it is listed.
func (in *Input) SetSparse(features []uint16, weights []float32) {
	x, count := in.x, in.forest.dense
	for _, feature := range in.Present() {
		x[feature] = 0
	}
	present := slices.Grow(in.present[:count], len(features))[:count+len(features)]
	for _, feature := range features {
		present[count] = feature
		count += oneIf(math.Float32bits(x[feature]) == 0)
		x[feature] += weights[feature]
	}
	in.present = present[:count]
}

// oneIf compiles to no branch.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Present returns the sparse features that were set, in the order in which they were first listed.
func (in *Input) Present() []uint16 { return in.present[in.forest.dense:] }

// Score returns the trees' mean score, from 0 to 1.
// An input that the first trees find plainly negative gets their mean alone.
func (in *Input) Score() float64 {
	f := in.forest
	sum := in.addLeaves(0, &f.jury)
	if len(f.rest.roots) > 0 && sum < jury*dismissal {
		return sum / jury
	}
	return in.addLeaves(sum, &f.rest) / float64(f.size())
}

func (in *Input) addLeaves(sum float64, b *bench) float64 {
	in.findExits(b)
	// Loading the first node of every walk beforehand overlaps their cache misses.
	var warmed byte
	for _, at := range in.exits {
		warmed += in.forest.nodes[at]
	}
	in.warmed = warmed
	for _, at := range in.exits {
		sum += float64(leaf(in.forest.nodes[at:], in.x))
	}
	return sum
}

func (in *Input) findExits(b *bench) {
	in.exits = append(in.exits[:0], b.ends...)
	x, exits, starts, tests := in.x, in.exits, b.starts, b.tests
	for _, feature := range in.present {
		for i := starts[feature]; i < starts[int(feature)+1]; i++ {
			t := &tests[i]
			exits[t.tree] = max(exits[t.tree], t.right*uint32(oneIf(x[feature] > t.threshold)))
		}
	}
}

// leaf returns the score at the end of the walk from the first of nodes.
func leaf(nodes []byte, x *[1 << 16]float32) float32 {
	for at := 0; ; at += nodeSize {
		n := (*node)(nodes[at : at+nodeSize])
		if n.feature() == leafMark {
			return n.threshold()
		}
		if x[n.feature()] > n.threshold() {
			at += (n.right() - 1) * nodeSize
		}
	}
}

// Attribute adds to credit[i] how much the tests of feature i moved the score.
func (in *Input) Attribute(credit []float32) {
	f := in.forest
	scale := 1 / float32(255*f.size())
	for _, root := range slices.Concat(f.jury.roots, f.rest.roots) {
		for rest := f.nodes[root:]; (*node)(rest).feature() != leafMark; {
			n, step := (*node)(rest), 1
			if in.x[n.feature()] > n.threshold() {
				step = n.right()
			}
			rest = rest[step*nodeSize:]
			credit[n.feature()] += ((*node)(rest).share() - n.share()) * scale
		}
	}
}
