package forest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"weir/detectors/forest"
)

type lightGBMCase struct {
	Model  string
	Scores []float64
}

// lightGBMCases reads what testdata/generate.py wrote.
func lightGBMCases(t testing.TB) (inputs [][]float32, cases map[string]lightGBMCase) {
	t.Helper()
	var file struct {
		Inputs []string
		Cases  map[string]lightGBMCase
	}
	text, err := os.ReadFile("testdata/lightgbm.json")
	err = errors.Join(err, json.Unmarshal(text, &file))
	for _, row := range file.Inputs {
		x := make([]float32, 4)
		_, scanErr := fmt.Sscan(row, &x[0], &x[1], &x[2], &x[3])
		inputs, err = append(inputs, x), errors.Join(err, scanErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return inputs, file.Cases
}

func parseBooster(t testing.TB, text string) *forest.Booster {
	t.Helper()
	b, err := forest.ParseLightGBM([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestScoresAreLightGBMs(t *testing.T) {
	inputs, cases := lightGBMCases(t)
	for name, c := range cases {
		for _, text := range []string{c.Model, strings.ReplaceAll(c.Model, "\n", "\r\n")} {
			b := parseBooster(t, text)
			got := make([]float64, len(inputs)*b.Classes())
			for i, x := range inputs {
				b.Scores(x, got[i*b.Classes():])
			}
			if !slices.EqualFunc(got, c.Scores, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) || b.Features() != 4 {
				t.Errorf("%s: %v, want %v", name, got, c.Scores)
			}
		}
	}
}

// small has only the lines that are needed. Its root's mean is 1, and its second split's 2.
const small = `tree
num_class=1
max_feature_idx=2
objective=regression
feature_names=a b c
Tree=0
num_leaves=3
split_feature=0 2
threshold=0.1 5
decision_type=2 2
left_child=-1 -2
right_child=1 -3
leaf_value=0 1 5
leaf_count=4 3 1
end of trees
`

func TestThresholdsKeepTheirPrecision(t *testing.T) {
	// As a float32, 0.1 is a little more than the threshold.
	b := parseBooster(t, small)
	if above, below := b.Score([]float32{0.1, 0, 0}), b.Score([]float32{math.Nextafter32(0.1, 0), 0, 0}); above != 1 || below != 0 {
		t.Errorf("scores %v and %v", above, below)
	}
}

func TestBoosterCreditsEachStep(t *testing.T) {
	credit := make([]float32, 3)
	parseBooster(t, small).Attribute([]float32{1, 1, 6}, credit)
	if !slices.Equal(credit, []float32{1, 0, 3}) || !slices.Equal(forest.Strongest(credit, 5), []int{2, 0}) || len(forest.Strongest(credit, 1)) != 1 {
		t.Errorf("credit %v", credit)
	}
}

func TestCorruptModelsAreRefused(t *testing.T) {
	for _, change := range [][2]string{
		{"tree\n", "{"}, {"end of trees", ""}, {"num_class=1", "num_class=2"}, {"a b c", "a b"}, {"regression", "lambdarank"},
		{"regression", "binary sigmoid:nan"}, {"Tree=0", "tree_sizes=1 1\nTree=0"}, {"num_leaves=3", "num_leaves=9000000000000000000"},
		{"=0 2", "=0 3"}, {"=0 2", "=-1 2"}, {"0.1 5", "nan 5"}, {"0.1 5", "0.1"}, {"=2 2", "=2 1"}, {"=2 2", "=2 12"}, {"=1 -3", "=1 1"},
		{"=1 -3", "=2 -3"}, {"=1 -3", "=1 -4"}, {"0 1 5", "0 1 inf"}, {"4 3 1", "4 3"}, {"leaf_count", "is_linear=1\n"},
		{"leaf_count", "num_cat=2\ncat_boundaries=0 2 1\ncat_threshold=1\n"}, {"leaf_count", "num_cat=9223372036854775807\n"},
		{"leaf_count", "num_cat=1\ncat_boundaries=0 x\n"},
	} {
		if _, err := forest.ParseLightGBM([]byte(strings.Replace(small, change[0], change[1], 1))); !errors.Is(err, forest.ErrCorrupt) {
			t.Errorf("%q: %v", change, err)
		}
	}
}

func FuzzLightGBM(f *testing.F) {
	_, cases := lightGBMCases(f)
	f.Add([]byte(small))
	f.Add([]byte(cases["binary"].Model))
	f.Fuzz(func(t *testing.T, text []byte) {
		b, err := forest.ParseLightGBM(text)
		if err != nil {
			return
		}
		for _, value := range []float64{0, 3, math.Inf(1), math.NaN()} {
			x, scores := slices.Repeat([]float32{float32(value)}, b.Features()), make([]float64, b.Classes())
			b.Attribute(x, make([]float32, len(x)))
			if b.Scores(x, scores); slices.ContainsFunc(scores, math.IsNaN) {
				t.Errorf("scores %v", scores)
			}
		}
	})
}

func BenchmarkParseLightGBM(b *testing.B) {
	_, cases := lightGBMCases(b)
	b.SetBytes(int64(len(cases["multiclass"].Model)))
	for b.Loop() {
		parseBooster(b, cases["multiclass"].Model)
	}
}
