package forest

import (
	"cmp"
	"math"
	"slices"
)

// splitKind says what a split does besides comparing with its threshold.
type splitKind uint8

const (
	// missingRight sends a missing value right, not left.
	missingRight splitKind = 1 << iota
	// zeroMissing means that zero is missing, as NaN always is.
	zeroMissing
	categorical
)

// nearZero is the size up to which LightGBM takes a value for zero.
const nearZero = 1e-35

type split struct {
	// threshold is the largest value that goes left. In a categorical split its bits index Booster.categories.
	threshold float32
	// test is the feature's index above 8 bits of splitKind.
	test uint32
	// next is the left and the right child: the index of a split, or the complement of a leaf's.
	next [2]int32
}

func (s *split) feature() uint32 { return s.test >> 8 }

// Booster is a LightGBM model: boosted trees or a random forest. It is safe for concurrent use.
// Its inputs hold a value for every feature, with NaN for a missing one.
type Booster struct {
	names   []string
	classes int
	// scale multiplies the sum of the leaves: it holds a forest's averaging and a sigmoid's slope.
	scale float64
	link  func(scores []float64)

	// roots takes the classes in turn, and is coded as split.next is.
	roots  []int32
	splits []split
	leaves []float64
	// means holds, for each split, the mean leaf of the training rows that reached it.
	means []float32
	// categories holds the bit set of the values that go left in each categorical split.
	categories [][]uint32
}

// Features returns the length of an input.
func (b *Booster) Features() int { return len(b.names) }

// Names returns the features' names, which the caller must not change.
func (b *Booster) Names() []string { return b.names }

// Classes returns the number of scores: 1 for a binary model.
func (b *Booster) Classes() int { return b.classes }

// Score returns a binary model's probability for x. It panics if the model has several classes.
func (b *Booster) Score(x []float32) float64 {
	score := make([]float64, 1)
	b.Scores(x, score)
	return score[0]
}

// Scores writes each class's probability, or a regression's value, to the start of scores.
func (b *Booster) Scores(x []float32, scores []float64) {
	scores = scores[:b.classes]
	for class := range scores {
		var sum float64
		for tree := class; tree < len(b.roots); tree += b.classes {
			sum += b.leaves[b.leaf(b.roots[tree], x)]
		}
		scores[class] = sum * b.scale
	}
	b.link(scores)
}

func (b *Booster) leaf(at int32, x []float32) int32 {
	for splits := b.splits; at >= 0; {
		s := &splits[at]
		value, side := x[s.feature()], 0
		if value > s.threshold {
			side = 1
		}
		if splitKind(s.test) >= zeroMissing || math.IsNaN(float64(value)) {
			side = b.side(s, value)
		}
		at = s.next[side&1]
	}
	return ^at
}

// side returns 0 if value goes left at s, and 1 if it goes right.
func (b *Booster) side(s *split, value float32) int {
	kind, right := splitKind(s.test), value > s.threshold
	switch {
	case kind&categorical != 0:
		set := b.categories[math.Float32bits(s.threshold)]
		known := value > -1 && float64(value) < float64(32*len(set))
		right = !known || set[int(value)/32]>>(int(value)%32)&1 == 0
	case math.IsNaN(float64(value)), kind&zeroMissing != 0 && value >= -nearZero && value <= nearZero:
		right = kind&missingRight != 0
	}
	if right {
		return 1
	}
	return 0
}

// Attribute adds to credit[i] how much the tests of feature i moved a binary model's log-odds for x.
func (b *Booster) Attribute(x, credit []float32) { b.AttributeClass(0, x, credit) }

// AttributeClass is Attribute for one class of several.
func (b *Booster) AttributeClass(class int, x, credit []float32) {
	for tree := class; tree < len(b.roots); tree += b.classes {
		for at := b.roots[tree]; at >= 0; {
			s := &b.splits[at]
			next := s.next[b.side(s, x[s.feature()])]
			credit[s.feature()] += (b.mean(next) - b.means[at]) * float32(b.scale)
			at = next
		}
	}
}

func (b *Booster) mean(at int32) float32 {
	if at < 0 {
		return float32(b.leaves[^at])
	}
	return b.means[at]
}

// Strongest returns the indexes of up to limit positive credits, the largest first.
func Strongest(credit []float32, limit int) []int {
	var indexes []int
	for i, c := range credit {
		if c > 0 {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(credit[b], credit[a]) })
	return indexes[:min(limit, len(indexes))]
}

func sigmoid(scores []float64) {
	for i, score := range scores {
		scores[i] = 1 / (1 + math.Exp(-score))
	}
}

func softmax(scores []float64) {
	largest, sum := slices.Max(scores), 0.0
	for i, score := range scores {
		scores[i] = math.Exp(score - largest)
		sum += scores[i]
	}
	for i := range scores {
		scores[i] /= sum
	}
}
