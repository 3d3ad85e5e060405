package forest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	maxModelSize = 1 << 30
	maxFeatures  = 1 << 24
	// maxLeaf keeps every sum of leaves finite.
	maxLeaf = 1e20
)

// Bits of LightGBM's decision_type.
const (
	decideByCategory = 1
	defaultLeft      = 2
	missingZero      = 4
	missingNaN       = 8
)

// ParseLightGBM reads a model in LightGBM's text format, and checks that every walk ends in a leaf.
// Its errors wrap ErrCorrupt.
//
// The objective must be binary, cross_entropy, multiclass, multiclassova or regression, and the
// leaves constant. Of a tree's lines it needs only num_leaves, split_feature, threshold,
// decision_type, left_child, right_child, leaf_value and the two of categories; leaf_count makes
// attribution truer. Nothing after "end of trees" is read.
func ParseLightGBM(text []byte) (*Booster, error) {
	b, err := parseLightGBM(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return b, nil
}

func parseLightGBM(text []byte) (*Booster, error) {
	if len(text) > maxModelSize {
		return nil, errors.New("larger than 1 GiB")
	}
	body, _, whole := strings.Cut(string(text), "\nend of trees")
	if !strings.HasPrefix(body, "tree") {
		return nil, errors.New("not in LightGBM's text format")
	}
	head, trees, planted := strings.Cut(body, "\nTree=")
	if !whole || !planted {
		return nil, errors.New("cut short, or without trees")
	}
	b, lines := &Booster{scale: 1}, block{}
	if err := b.readHeader(lines.read(head)); err != nil {
		return nil, err
	}
	_, averaged := lines["average_output"]
	sizes, sized := lines["tree_sizes"]
	for tree := range strings.SplitSeq(trees, "\nTree=") {
		if err := b.readTree(lines.read(tree)); err != nil {
			return nil, fmt.Errorf("tree %d: %w", len(b.roots), err)
		}
	}
	if len(b.roots)%b.classes != 0 || sized && len(strings.Fields(sizes)) != len(b.roots) {
		return nil, errors.New("trees are missing")
	}
	if averaged {
		b.scale /= float64(len(b.roots) / b.classes)
	}
	return b, nil
}

// block holds the key=value lines of the header or of one tree.
type block map[string]string

// read replaces the block's lines with those of text.
func (lines block) read(text string) block {
	clear(lines)
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		lines[key] = value
	}
	return lines
}

// list reads a line of exactly count numbers. It keeps the first error in failure.
func list[T any](lines block, key string, count int, parse func(string) (T, error), failure *error) []T {
	values := make([]T, 0, max(0, min(count, len(lines[key]))))
	for field := range strings.FieldsSeq(lines[key]) {
		value, err := parse(field)
		if err != nil {
			count = -1
			break
		}
		values = append(values, value)
	}
	if len(values) != count && *failure == nil {
		*failure = fmt.Errorf("%s is missing, malformed or of the wrong length", key)
	}
	return values
}

func parseFloat(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func parseWord(text string) (uint32, error) {
	word, err := strconv.ParseUint(text, 10, 32)
	return uint32(word), err
}

func (b *Booster) readHeader(lines block) error {
	var err error
	b.names = strings.Fields(strings.Clone(lines["feature_names"]))
	if lines["max_feature_idx"] != strconv.Itoa(len(b.names)-1) || len(b.names) > maxFeatures {
		return errors.New("feature_names and max_feature_idx disagree")
	}
	if b.classes, err = strconv.Atoi(lines["num_class"]); err != nil || b.classes < 1 {
		return errors.New("num_class is not a positive number")
	}
	objective, options, _ := strings.Cut(lines["objective"], " ")
	if _, slope, sloped := strings.Cut(options, "sigmoid:"); sloped {
		if b.scale, err = parseFloat(slope); err != nil || !(b.scale > 0 && b.scale < maxLeaf) {
			return errors.New("the sigmoid's slope is not a positive number")
		}
	}
	switch single := b.classes == 1; {
	case single && (objective == "binary" || objective == "cross_entropy"), !single && objective == "multiclassova":
		b.link = sigmoid
	case !single && objective == "multiclass":
		b.link = softmax
	case objective == "regression" && options == "":
		b.link = func([]float64) {}
	default:
		return fmt.Errorf("objective %.40q with %d classes is not supported", lines["objective"], b.classes)
	}
	return nil
}

func (b *Booster) readTree(lines block) error {
	count, err := strconv.Atoi(lines["num_leaves"])
	if err != nil || count < 1 {
		return errors.New("num_leaves is not a positive number")
	}
	if lines["is_linear"] == "1" {
		return errors.New("linear leaves are not supported")
	}
	leaves := list(lines, "leaf_value", count, parseFloat, &err)
	features := list(lines, "split_feature", count-1, strconv.Atoi, &err)
	thresholds := list(lines, "threshold", count-1, parseFloat, &err)
	decisions := list(lines, "decision_type", count-1, parseWord, &err)
	children := [2][]int{list(lines, "left_child", count-1, strconv.Atoi, &err), list(lines, "right_child", count-1, strconv.Atoi, &err)}
	var rows []uint32
	if lines["leaf_count"] != "" {
		rows = list(lines, "leaf_count", count, parseWord, &err)
	}
	firstSplit, firstLeaf, firstSet := len(b.splits), len(b.leaves), len(b.categories)
	b.readCategories(lines, &err)
	if err != nil {
		return err
	}
	for _, leaf := range leaves {
		if !(math.Abs(leaf) <= maxLeaf) {
			return errors.New("a leaf is out of range")
		}
	}
	b.leaves = append(b.leaves, leaves...)
	for i, feature := range features {
		s, ok := b.newSplit(feature, thresholds[i], decisions[i], firstSet)
		for side, child := range [2]int{children[0][i], children[1][i]} {
			// A child follows its parent, so no walk can loop.
			ok = ok && (child < 0 && ^child < count || child > i && child < count-1)
			if s.next[side] = int32(firstSplit + child); child < 0 {
				s.next[side] = ^int32(firstLeaf + ^child)
			}
		}
		if !ok {
			return fmt.Errorf("split %d is out of range", i)
		}
		b.splits = append(b.splits, s)
	}
	root := int32(firstSplit)
	if count == 1 {
		root = ^int32(firstLeaf)
	}
	b.roots = append(b.roots, root)
	b.weigh(firstSplit, firstLeaf, rows)
	return nil
}

func (b *Booster) readCategories(lines block, failure *error) {
	sets, _ := strconv.Atoi(lines["num_cat"])
	if sets <= 0 {
		return
	}
	bounds := list(lines, "cat_boundaries", sets+1, parseWord, failure)
	if *failure != nil {
		return
	}
	words := list(lines, "cat_threshold", int(bounds[sets]), parseWord, failure)
	for i := 0; i < sets && *failure == nil; i++ {
		if bounds[i] > bounds[i+1] || int(bounds[i+1]) > len(words) {
			*failure = errors.New("cat_boundaries is out of order")
			return
		}
		b.categories = append(b.categories, words[bounds[i]:bounds[i+1]])
	}
}

func (b *Booster) newSplit(feature int, threshold float64, decision uint32, firstSet int) (s split, ok bool) {
	if feature < 0 || feature >= len(b.names) || math.IsNaN(threshold) {
		return s, false
	}
	s.test = uint32(feature) << 8
	if decision&decideByCategory != 0 {
		s.test |= uint32(categorical)
		s.threshold = math.Float32frombits(uint32(firstSet + int(threshold)))
		return s, threshold >= 0 && threshold < float64(len(b.categories)-firstSet)
	}
	// Rounding down keeps the comparison exact for every float32.
	if s.threshold = float32(threshold); float64(s.threshold) > threshold {
		s.threshold = math.Nextafter32(s.threshold, float32(math.Inf(-1)))
	}
	// Where no value counts as missing, NaN goes as zero does.
	right := threshold < 0
	if decision&(missingZero|missingNaN) != 0 {
		right = decision&defaultLeft == 0
	}
	if right {
		s.test |= uint32(missingRight)
	}
	if decision&missingZero != 0 {
		s.test |= uint32(zeroMissing)
	}
	return s, decision < missingZero+missingNaN
}

// weigh works out the means of the last tree's splits from its leaves and the training rows in each.
func (b *Booster) weigh(firstSplit, firstLeaf int, rows []uint32) {
	weights := make([]float64, len(b.splits)-firstSplit)
	b.means = append(b.means, make([]float32, len(weights))...)
	for i := len(weights) - 1; i >= 0; i-- {
		var sum float64
		for _, child := range b.splits[firstSplit+i].next {
			weight := 1.0
			if child >= 0 {
				weight = weights[int(child)-firstSplit]
			} else if rows != nil {
				weight = max(1, float64(rows[int(^child)-firstLeaf]))
			}
			weights[i] += weight
			sum += weight * float64(b.mean(child))
		}
		b.means[firstSplit+i] = float32(sum / weights[i])
	}
}
