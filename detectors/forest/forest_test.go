package forest_test

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"weir/detectors/forest"
)

const features, dense = 6, 2

// tree is the obvious form of what the package stores flat.
type tree struct {
	feature     int
	threshold   float32
	left, right *tree
	share       float32
}

func (t *tree) leaf(x []float32) *tree {
	switch {
	case t.left == nil:
		return t
	case x[t.feature] <= t.threshold:
		return t.left.leaf(x)
	}
	return t.right.leaf(x)
}

func (t *tree) nodes() []byte {
	node := func(threshold float32, feature, right int) []byte {
		b := binary.LittleEndian.AppendUint32(nil, math.Float32bits(threshold))
		b = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(b, uint16(feature)), uint16(right))
		return append(b, uint8(t.share*255))
	}
	if t.left == nil {
		return node(t.share, 0xffff, 0)
	}
	left := t.left.nodes()
	return slices.Concat(node(t.threshold, t.feature, 1+len(left)/9), left, t.right.nodes())
}

func encode(trees ...*tree) []byte {
	data := []byte("WRF1")
	for _, t := range trees {
		data = append(binary.LittleEndian.AppendUint32(data, uint32(len(t.nodes())/9)), t.nodes()...)
	}
	return data
}

func randomTree(random *rand.Rand, depth int) *tree {
	t := &tree{feature: random.IntN(features), threshold: float32(random.IntN(4) - 1), share: random.Float32()}
	if depth > 0 && random.IntN(5) > 0 {
		t.left, t.right = randomTree(random, depth-1), randomTree(random, depth-1)
	}
	return t
}

// inputOf gives the first features as dense ones, and the others in steps of one.
func inputOf(in *forest.Input, x []float32) *forest.Input {
	var sparse []uint16
	for feature := copy(in.Dense(), x); feature < features; feature++ {
		sparse = append(sparse, slices.Repeat([]uint16{uint16(feature)}, int(x[feature]))...)
	}
	in.SetSparse(sparse, slices.Repeat([]float32{1}, features))
	return in
}

func parse(t *testing.T, trees ...*tree) *forest.Input {
	t.Helper()
	f, err := forest.Parse(encode(trees...), features, dense)
	if err != nil {
		t.Fatal(err)
	}
	return f.NewInput()
}

func TestScoreIsTheMeanOfTheLeaves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	trees := make([]*tree, 30)
	for i := range trees {
		trees[i] = randomTree(random, 6)
	}
	f := parse(t, trees...)
	for range 500 {
		x, want := make([]float32, features), 0.0
		for i := range x {
			x[i] = float32(random.IntN(4))
		}
		for _, t := range trees {
			want += float64(t.leaf(x).share) / float64(len(trees))
		}
		if score := inputOf(f, x).Score(); math.Abs(score-want) > 1e-9 {
			t.Fatalf("%v: score %v, want %v", x, score, want)
		}
	}
}

func TestFirstTreesDismissPlainNegatives(t *testing.T) {
	for first, want := range map[float32]float64{0.03125: 0.03125, 0.125: 0.5625} {
		trees := append(slices.Repeat([]*tree{{share: first}}, 12), slices.Repeat([]*tree{{share: 1}}, 12)...)
		if score := parse(t, trees...).Score(); score != want {
			t.Errorf("first trees at %v: score %v, want %v", first, score, want)
		}
	}
}

func TestAttributeCreditsTheDecidingFeature(t *testing.T) {
	inner := &tree{feature: 4, share: 0.2, left: &tree{}, right: &tree{share: 1}}
	credit := make([]float32, features)
	in := parse(t, &tree{feature: 1, share: 0.4, left: inner, right: &tree{share: 1}})
	inputOf(in, []float32{0, 0, 0, 0, 1, 0}).Attribute(credit)
	for i, want := range []float64{0, -0.2, 0, 0, 0.8, 0} {
		if math.Abs(float64(credit[i])-want) > 0.01 {
			t.Errorf("credit %v", credit)
		}
	}
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	whole := encode(randomTree(rand.New(rand.NewPCG(3, 4)), 4))
	for at := range whole {
		if _, err := forest.Parse(whole[:at], features, dense); !errors.Is(err, forest.ErrCorrupt) {
			t.Errorf("cut at %d: %v", at, err)
		}
		for _, c := range []byte{0, 1, 2, 0x7f, 0xff} {
			damaged := slices.Clone(whole)
			damaged[at] = c
			checkRefusedOrHarmless(t, damaged)
		}
	}
}

func checkRefusedOrHarmless(t *testing.T, data []byte) {
	t.Helper()
	f, err := forest.Parse(data, features, dense)
	if err != nil {
		return
	}
	in := f.NewInput()
	for _, level := range []float32{0, 9} {
		if score := inputOf(in, slices.Repeat([]float32{level}, features)).Score(); score < 0 || score > 1 || math.IsNaN(score) {
			t.Errorf("%x: score %v", data, score)
		}
		in.Attribute(make([]float32, features))
	}
}

func FuzzForest(f *testing.F) {
	random := rand.New(rand.NewPCG(5, 6))
	f.Add(encode(randomTree(random, 3), randomTree(random, 2)))
	f.Add(encode(slices.Repeat([]*tree{randomTree(random, 1)}, 14)...))
	f.Fuzz(checkRefusedOrHarmless)
}
