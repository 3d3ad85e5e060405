package series

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The scores of a row.
const (
	Combined = iota
	Autoencoder
	LSTM
	PCA
	scoreCount
)

// Names are those of the scores.
var Names = [scoreCount]string{"combined", "autoencoder", "lstm", "pca"}

// Scores are distances from what was expected, in standard deviations of the usual miss.
type Scores [scoreCount]float64

const (
	// farthest bounds a measure, in standard units, so that one that never varied is not infinitely far off.
	farthest = 1000
	// The weight of the present row in a score is quickest. In a long cycle, whose rows lie close
	// in time, it is such that a score remembers a hundredth of the cycle, down to slowest.
	quickest, slowest = 0.2, 0.05
	// A threshold is margin times the score that all but a hundredth of the learnt rows stay under.
	margin = 1.3
)

// Model scores the rows of a table. The combined score is the geometric mean of the two networks'.
type Model struct {
	Thresholds Scores

	// order has the columns as the networks take them.
	order             []int
	scale             scale
	cycle             cycle
	autoencoder, lstm *Net
	pca               *pca
	// rulers and misses are indexed as Scores are, but have nothing for Combined.
	rulers            [scoreCount]*ruler
	misses            [][]float64
	standard, acyclic []float64
	rows              int
	// levels are the smoothed logarithms of the distances.
	levels Scores
}

// Learn fits a model to at least MinRows rows of finite numbers.
func Learn(rows [][]float64) *Model {
	order := orderOf(rows)
	rows = mapRows(rows, func(into, row []float64) []float64 { return pick(into, row, order) })
	measures, batches := len(rows[0]), min(max(len(rows)/4, 50), 1500)
	m := &Model{
		order: order, scale: newScale(rows, 0), autoencoder: NewAutoencoder(measures, 32, min((measures+1)/2, 8)), lstm: NewLSTM(measures, 16),
		misses: matrix(scoreCount, measures), standard: make([]float64, measures), acyclic: make([]float64, measures),
	}
	m.cycle = findCycle(m.scale.inputs(rows))
	standard := mapRows(rows, func(into, row []float64) []float64 { return m.scale.standardise(into, row, farthest) })
	acyclic := matrix(len(rows), measures)
	for i := range rows {
		floats.SubTo(acyclic[i], standard[i], m.cycle[i%len(m.cycle)])
	}
	// The LSTM finds its place in the cycle from the rows before. The autoencoder has only the present.
	m.autoencoder.Fit(acyclic, 0, batches)
	m.lstm.Fit(standard, 0, batches)
	m.pca = fitPCA(standard)

	misses := make([][][]float64, len(rows))
	for i, row := range rows {
		m.miss(row)
		misses[i] = mapRows(m.misses, func(into, miss []float64) []float64 { return append(into[:0], miss...) })
	}
	for k := Autoencoder; k < scoreCount; k++ {
		own := make([][]float64, len(rows))
		for i := range rows {
			own[i] = misses[i][k]
		}
		m.rulers[k] = fitRuler(standard, own)
	}
	scores := make([][]float64, len(rows))
	for i := range rows {
		scores[i] = new(m.score(standard[i], misses[i]))[:]
	}
	for k := range m.Thresholds {
		m.Thresholds[k] = margin * Quantile(column(scores, k), 0.99)
	}
	return m
}

// orderOf sorts the columns by their values. Each gets its own first weights, so
// the scores would otherwise depend on how the table was laid out.
func orderOf(rows [][]float64) []int {
	var order []int
	var columns [][]float64
	for j := range rows[0] {
		order, columns = append(order, j), append(columns, column(rows, j))
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(columns[a], columns[b]) })
	return order
}

func pick(into, row []float64, order []int) []float64 {
	for j, column := range order {
		into[j] = row[column]
	}
	return into
}

// Period returns the length in rows of the cycle that was found, or 1.
func (m *Model) Period() int { return len(m.cycle) }

// Next scores the row that follows. The model adapts to it unless its combined score is over the threshold.
func (m *Model) Next(row []float64) Scores {
	m.miss(pick(m.standard, row, m.order))
	scores := m.score(m.standard, m.misses)
	if scores[Combined] <= m.Thresholds[Combined] {
		m.autoencoder.Adapt()
		m.lstm.Adapt()
		for _, r := range m.rulers[Autoencoder:] {
			r.size.adapt()
		}
	}
	return scores
}

// Explain returns, for each measure of the latest row, the mean of what the networks
// expected, and how many of its usual misses the row was off by.
func (m *Model) Explain() (expected, off []float64) {
	expected, off = make([]float64, len(m.order)), make([]float64, len(m.order))
	for j, column := range m.order {
		expected[column] = m.scale.centre[j] + m.scale.spread[j]*(m.standard[j]-(m.misses[Autoencoder][j]+m.misses[LSTM][j])/2)
		off[column] = math.Abs(m.rulers[Autoencoder].size.latest[j]+m.rulers[LSTM].size.latest[j]) / 2
	}
	return expected, off
}

func (m *Model) miss(row []float64) {
	m.scale.standardise(m.standard, row, farthest)
	floats.SubTo(m.acyclic, m.standard, m.cycle[m.rows%len(m.cycle)])
	m.rows++
	floats.SubTo(m.misses[Autoencoder], m.acyclic, m.autoencoder.Expect(m.acyclic))
	floats.SubTo(m.misses[LSTM], m.standard, m.lstm.Expect(m.standard))
	floats.SubTo(m.misses[PCA], m.standard, m.pca.Expect(m.standard))
}

func (m *Model) score(standard []float64, misses [][]float64) (scores Scores) {
	smoothing := min(max(100/float64(m.Period()), slowest), quickest)
	for k := Autoencoder; k < scoreCount; k++ {
		m.levels[k] += smoothing * (math.Log(m.rulers[k].measure(standard, misses[k])) - m.levels[k])
		scores[k] = math.Exp(m.levels[k])
	}
	scores[Combined] = math.Sqrt(scores[Autoencoder] * scores[LSTM])
	return scores
}
