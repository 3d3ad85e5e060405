// Package forest evaluates ensembles of decision trees: a Forest in weir's own format,
// for sparse inputs, and a Booster in LightGBM's.
package forest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	magic     = "WRF1"
	countSize = 4
	nodeSize  = 9
	leafMark  = math.MaxUint16

	// The first jury trees dismiss an input whose mean score among them is under
	// dismissal. weir_training/trees.py does the same when it sets thresholds.
	jury      = 12
	dismissal = 0.06
)

// ErrCorrupt means that the bytes are not a forest for the given features.
var ErrCorrupt = errors.New("corrupt forest")

// node is one as it is stored.
type node [nodeSize]byte

// threshold is the largest value that goes left. In a leaf it is the score.
func (n *node) threshold() float32 { return math.Float32frombits(binary.LittleEndian.Uint32(n[:])) }
func (n *node) feature() uint16    { return binary.LittleEndian.Uint16(n[4:]) }

// right is the distance to the right child.
func (n *node) right() int { return int(binary.LittleEndian.Uint16(n[6:])) }

// share is the share of positives that reached the node in training, out of 255.
func (n *node) share() float32 { return float32(n[8]) }

// Forest is a set of decision trees, which scores an [Input]. It is safe for concurrent use.
//
// Inputs are sparse, so most tests find a zero and go left. Trees are stored with each left child
// next to its parent, which makes that walk a straight scan. Most of it would be down the spine, the
// hundred or so left turns from the root, so an index by feature finds where an input leaves that.
type Forest struct {
	// nodes is the file. A node is known by its position in it.
	nodes      []byte
	dense      int
	jury, rest bench
}

// A bench is trees that share an index.
type bench struct {
	// ends holds the first node of each spine that a zero does not pass.
	roots, ends []uint32
	// tests[starts[i]:starts[i+1]] are the nodes before those that test feature i.
	starts []uint32
	tests  []test
}

type test struct {
	// right is the right child. The higher up a spine that a test is, the later that lies.
	tree, right uint32
	threshold   float32
}

// Parse reads a forest and checks that every walk through it ends in a leaf. It keeps data.
// The first dense of the features are those that are seldom zero.
//
// The format is "WRF1", then each tree as a count of nodes (uint32) and its nodes in
// preorder: threshold (float32), feature and right (uint16), share (uint8), all little-endian.
func Parse(data []byte, features, dense int) (*Forest, error) {
	if len(data) <= len(magic) || string(data[:len(magic)]) != magic {
		return nil, fmt.Errorf("%w: no %s header, or no trees", ErrCorrupt, magic)
	}
	if features > leafMark || uint64(len(data)) > math.MaxUint32 {
		return nil, fmt.Errorf("%w: it has more than %d features, or 4 GiB", ErrCorrupt, leafMark)
	}
	var roots []uint32
	for rest := data[len(magic):]; len(rest) > 0; {
		count := 0
		if len(rest) >= countSize {
			count, rest = int(binary.LittleEndian.Uint32(rest)), rest[countSize:]
		}
		if count == 0 || count > len(rest)/nodeSize {
			return nil, fmt.Errorf("%w: tree %d is cut short", ErrCorrupt, len(roots))
		}
		if !valid(rest[:count*nodeSize], features) {
			return nil, fmt.Errorf("%w: tree %d has a node out of range", ErrCorrupt, len(roots))
		}
		roots, rest = append(roots, uint32(len(data)-len(rest))), rest[count*nodeSize:]
	}
	first := min(jury, len(roots))
	return &Forest{data, dense, newBench(data, roots[:first], features), newBench(data, roots[first:], features)}, nil
}

func valid(tree []byte, features int) bool {
	wrong := 0
	for following := len(tree)/nodeSize - 1; following >= 0; following-- {
		// Leaves and splits come in no order that a branch could foresee.
		n := (*node)(tree)
		asLeaf := oneIf(n.threshold() >= 0) & oneIf(n.threshold() <= 1) & oneIf(n.feature() == leafMark)
		asSplit := oneIf(int(n.feature()) < features) & oneIf(n.right() > 1) & oneIf(n.right() <= following)
		wrong, tree = wrong+1-(asLeaf|asSplit), tree[nodeSize:]
	}
	return wrong == 0
}

func newBench(nodes []byte, roots []uint32, features int) bench {
	b, byFeature := bench{roots: roots}, make([][]test, features)
	for tree, at := range roots {
		for n := (*node)(nodes[at:]); n.feature() != leafMark && n.threshold() >= 0; n = (*node)(nodes[at:]) {
			byFeature[n.feature()] = append(byFeature[n.feature()], test{uint32(tree), at + uint32(n.right())*nodeSize, n.threshold()})
			at += nodeSize
		}
		b.ends = append(b.ends, at)
	}
	b.starts = make([]uint32, features+1)
	for feature, tests := range byFeature {
		b.tests = append(b.tests, tests...)
		b.starts[feature+1] = uint32(len(b.tests))
	}
	return b
}

func (f *Forest) size() int { return len(f.jury.roots) + len(f.rest.roots) }
