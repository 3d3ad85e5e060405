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
	magic    = "WRF1"
	nodeSize = 9
	leafMark = math.MaxUint16

	// The first jury trees dismiss an input whose mean score among them is under
	// dismissal. weir_training/trees.py does the same when it sets thresholds.
	jury      = 12
	dismissal = 0.06
)

// ErrCorrupt means that the bytes are not a forest for the given features.
var ErrCorrupt = errors.New("corrupt forest")

type node struct {
	// threshold is the largest value that goes left. In a leaf it is the score.
	threshold float32
	feature   uint16
	// right is the distance to the right child.
	right uint16
}

// Forest is a set of decision trees. It is safe for concurrent use.
//
// Inputs are sparse, so most tests find a zero and go left. Trees are stored with
// each left child next to its parent, which makes that walk a straight scan.
type Forest struct {
	roots []int
	nodes []node
	// shares holds, for each node, the share of positives that reached it in training, out of 255.
	shares []uint8
}

// Parse reads a forest and checks that every walk through it ends in a leaf.
//
// The format is "WRF1", then each tree as a count of nodes (uint32) and its nodes in
// preorder: threshold (float32), feature and right (uint16), share (uint8), all little-endian.
func Parse(data []byte, features int) (*Forest, error) {
	if len(data) <= len(magic) || string(data[:len(magic)]) != magic {
		return nil, fmt.Errorf("%w: no %s header, or no trees", ErrCorrupt, magic)
	}
	f := &Forest{nodes: make([]node, 0, len(data)/nodeSize), shares: make([]uint8, 0, len(data)/nodeSize)}
	for data = data[len(magic):]; len(data) > 0; {
		count := 0
		if len(data) >= 4 {
			count, data = int(binary.LittleEndian.Uint32(data)), data[4:]
		}
		if count == 0 || count > len(data)/nodeSize {
			return nil, fmt.Errorf("%w: tree %d is cut short", ErrCorrupt, len(f.roots))
		}
		f.roots = append(f.roots, len(f.nodes))
		for following := count - 1; following >= 0; following-- {
			n := node{
				threshold: math.Float32frombits(binary.LittleEndian.Uint32(data)),
				feature:   binary.LittleEndian.Uint16(data[4:]),
				right:     binary.LittleEndian.Uint16(data[6:]),
			}
			if !n.valid(following, features) {
				return nil, fmt.Errorf("%w: tree %d has a node out of range", ErrCorrupt, len(f.roots)-1)
			}
			f.nodes, f.shares = append(f.nodes, n), append(f.shares, data[8])
			data = data[nodeSize:]
		}
	}
	return f, nil
}

func (n node) valid(following, features int) bool {
	if n.feature == leafMark {
		return n.threshold >= 0 && n.threshold <= 1
	}
	return int(n.feature) < features && n.right > 1 && int(n.right) <= following
}

// Score returns the trees' mean score, from 0 to 1.
// x holds a value for every feature. An input that the first trees find plainly
// negative gets their mean alone.
func (f *Forest) Score(x []float32) float64 {
	var sum float64
	for tree, at := range f.roots {
		if tree == jury && sum < jury*dismissal {
			return sum / jury
		}
		n := f.nodes[at]
		for n.feature != leafMark {
			if x[n.feature] > n.threshold {
				at += int(n.right)
				n = f.nodes[at]
				continue
			}
			at++
			n = f.nodes[at]
		}
		sum += float64(n.threshold)
	}
	return sum / float64(len(f.roots))
}

// Attribute adds to credit[i] how much the tests of feature i moved x's score.
func (f *Forest) Attribute(x, credit []float32) {
	scale := 1 / float32(255*len(f.roots))
	for _, at := range f.roots {
		for n := f.nodes[at]; n.feature != leafMark; n = f.nodes[at] {
			next := at + 1
			if x[n.feature] > n.threshold {
				next = at + int(n.right)
			}
			credit[n.feature] += (float32(f.shares[next]) - float32(f.shares[at])) * scale
			at = next
		}
	}
}
