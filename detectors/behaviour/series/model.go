package series

import (
	"math"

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
	// minMiss is the least that a measure's usual miss counts as, in standard units.
	minMiss = 0.2
	// ridge is added to the variance of the misses along every axis.
	ridge = 0.1
	// smoothing is the weight of the present row in a score.
	smoothing = 0.2
	// A threshold is margin times the score that all but a hundredth of the learnt rows stay under.
	margin = 1.4
	// driftRate is how much of a normal row's miss is expected from then on.
	driftRate = 0.001
)

// Model scores the rows of a table. The combined score is the geometric mean of the two networks'.
type Model struct {
	Thresholds Scores

	scale             scale
	cycle             cycle
	autoencoder, lstm *Net
	pca               *pca
	// distances and misses are indexed as Scores are, but have nothing for Combined.
	distances         [scoreCount]*distance
	misses            [][]float64
	standard, acyclic []float64
	rows              int
	// levels are the smoothed logarithms of the distances.
	levels Scores
}

// Learn fits a model to at least MinRows rows of finite numbers.
func Learn(rows [][]float64) *Model {
	measures, batches := len(rows[0]), min(max(len(rows)/4, 50), 1500)
	m := &Model{
		scale: newScale(rows, 0), autoencoder: NewAutoencoder(measures, 32, min((measures+1)/2, 8)), lstm: NewLSTM(measures, 16),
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

	var misses [scoreCount][][]float64
	for k := Autoencoder; k < scoreCount; k++ {
		misses[k] = matrix(len(rows), measures)
	}
	for i, row := range rows {
		m.miss(row)
		for k := Autoencoder; k < scoreCount; k++ {
			copy(misses[k][i], m.misses[k])
		}
	}
	for k := Autoencoder; k < scoreCount; k++ {
		m.distances[k] = fitDistance(misses[k])
	}
	scores := matrix(len(rows), scoreCount)
	for i := range rows {
		for k := Autoencoder; k < scoreCount; k++ {
			copy(m.misses[k], misses[k][i])
		}
		*(*Scores)(scores[i]) = m.score()
	}
	for k := range m.Thresholds {
		m.Thresholds[k] = margin * Quantile(column(scores, k), 0.99)
	}
	return m
}

// Period returns the length in rows of the cycle that was found, or 1.
func (m *Model) Period() int { return len(m.cycle) }

// Next scores the row that follows. The model adapts to it unless its combined score is over the threshold.
func (m *Model) Next(row []float64) Scores {
	m.miss(row)
	scores := m.score()
	if scores[Combined] <= m.Thresholds[Combined] {
		m.autoencoder.Adapt()
		m.lstm.Adapt()
		for _, d := range m.distances[Autoencoder:] {
			d.adapt()
		}
	}
	return scores
}

// Explain returns, for each measure of the latest row, the mean of what the networks
// expected, and how many of its usual misses the row was off by.
func (m *Model) Explain() (expected, off []float64) {
	for j, x := range m.standard {
		expected = append(expected, x-(m.misses[Autoencoder][j]+m.misses[LSTM][j])/2)
		off = append(off, math.Abs(m.distances[Autoencoder].latest[j]+m.distances[LSTM].latest[j])/2)
	}
	return m.scale.restore(expected, expected), off
}

func (m *Model) miss(row []float64) {
	m.scale.standardise(m.standard, row, farthest)
	floats.SubTo(m.acyclic, m.standard, m.cycle[m.rows%len(m.cycle)])
	m.rows++
	floats.SubTo(m.misses[Autoencoder], m.acyclic, m.autoencoder.Expect(m.acyclic))
	floats.SubTo(m.misses[LSTM], m.standard, m.lstm.Expect(m.standard))
	floats.SubTo(m.misses[PCA], m.standard, m.pca.Expect(m.standard))
}

func (m *Model) score() (scores Scores) {
	for k := Autoencoder; k < scoreCount; k++ {
		m.levels[k] += smoothing * (math.Log(m.distances[k].of(m.misses[k])) - m.levels[k])
		scores[k] = math.Exp(m.levels[k])
	}
	scores[Combined] = math.Sqrt(scores[Autoencoder] * scores[LSTM])
	return scores
}

// distance is Mahalanobis's, among a model's misses: those that usually come together count once.
type distance struct {
	scale  scale
	axes   [][]float64
	latest []float64
}

func fitDistance(misses [][]float64) *distance {
	d := &distance{scale: newScale(misses, minMiss), latest: make([]float64, len(misses[0]))}
	var variances []float64
	d.axes, variances = axes(mapRows(misses, func(into, miss []float64) []float64 { return d.scale.standardise(into, miss, farthest) }))
	for i, axis := range d.axes {
		floats.Scale(1/math.Sqrt(variances[i]+ridge), axis)
	}
	return d
}

func (d *distance) of(miss []float64) float64 {
	// A row that is hit exactly must not pull the mean of logarithms down without end.
	const least = 0.01
	d.scale.standardise(d.latest, miss, farthest)
	squares := 0.0
	for _, axis := range d.axes {
		along := floats.Dot(axis, d.latest)
		squares += along * along
	}
	return math.Sqrt(least + squares/float64(len(d.axes)))
}

func (d *distance) adapt() {
	for j, off := range d.latest {
		d.scale.centre[j] += driftRate * clamp(off, 1) * d.scale.spread[j]
	}
}
