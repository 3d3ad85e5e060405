package series_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"weir/detectors/behaviour/series"
)

const period = 50

// machine gives rows of a load with a cycle, a measure that follows it, noise in large units, and a constant.
type machine struct {
	*rand.Rand
	row int
}

func (m *machine) next() []float64 {
	load := 50 + 30*math.Sin(2*math.Pi*float64(m.row)/period) + m.NormFloat64()
	m.row++
	return []float64{load, 2*load + m.NormFloat64(), 1e9 + 1e6*m.NormFloat64(), 0.1}
}

func learnMachine() (*series.Model, *machine) {
	m := &machine{Rand: rand.New(rand.NewPCG(3, 4))}
	rows := make([][]float64, 8*period)
	for i := range rows {
		rows[i] = m.next()
	}
	return series.Learn(rows), m
}

func over(model *series.Model, scores series.Scores) bool {
	return scores[series.Combined] > model.Thresholds[series.Combined]
}

func TestAnomaliesAreFoundAndNamed(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(row []float64)
		measure int
	}{
		"a step":                  {func(row []float64) { row[2] += 2e7 }, 2},
		"a constant that moves":   {func(row []float64) { row[3] = 0.2 }, 3},
		"a usual value, too soon": {func(row []float64) { row[0], row[1] = 20, 100 }, 0},
	} {
		model, m := learnMachine()
		if model.Period() != period {
			t.Fatalf("the cycle has %d rows", model.Period())
		}
		for range 4 * period {
			if over(model, model.Next(m.next())) {
				t.Fatalf("normal row %d is anomalous", m.row)
			}
		}
		var scores series.Scores
		for range 8 {
			row := m.next()
			c.change(row)
			scores = model.Next(row)
		}
		if _, off := model.Explain(); !over(model, scores) || slices.Index(off, slices.Max(off)) != c.measure {
			t.Errorf("%s: scores %v, thresholds %v, off by %v", name, scores, model.Thresholds, off)
		}
	}
}

func TestDriftIsLearntButAnOngoingAnomalyIsNot(t *testing.T) {
	const rows, shift = 4000, 1e7
	for _, sudden := range []bool{false, true} {
		model, m := learnMachine()
		var scores series.Scores
		for i := range rows {
			row := m.next()
			if row[2] += shift * float64(i) / rows / 3; sudden {
				row[2] += shift
			}
			scores = model.Next(row)
		}
		if expected, _ := model.Explain(); over(model, scores) != sudden || sudden && expected[2] > 1e9+shift/2 {
			t.Errorf("sudden %v: scores %v, thresholds %v, expected %v", sudden, scores, model.Thresholds, expected)
		}
	}
}

func TestScoresAreFiniteWhateverTheRows(t *testing.T) {
	for name, value := range map[string]func(i int) float64{
		"zeros": func(int) float64 { return 0 },
		"huge":  func(i int) float64 { return 9e99 * float64(i%3-1) },
		"tiny":  func(i int) float64 { return 1e-300 * float64(i%2) },
		"ramp":  func(i int) float64 { return float64(i) },
	} {
		rows := make([][]float64, series.MinRows)
		for i := range rows {
			rows[i] = []float64{value(i)}
		}
		model := series.Learn(rows)
		for _, x := range []float64{0, 9e99, -9e99, 1} {
			for k, score := range model.Next([]float64{x}) {
				if !(0 < score && score < math.MaxFloat32) {
					t.Errorf("%s, then %g: %s gives %v", name, x, series.Names[k], score)
				}
			}
		}
	}
}
