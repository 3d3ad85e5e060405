package series

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	// minMiss is the least that a measure's usual miss counts as, in standard units.
	minMiss = 0.2
	// ridge is added to the variance of the misses along every axis.
	ridge = 0.1
	// driftRate is how much of a normal row's miss is expected from then on.
	driftRate = 0.001
)

// ruler says how far off one model's misses are, beside those that it made while it learnt.
type ruler struct {
	// A busy machine is noisier, so each measure's usual miss is a line over what was expected. Its mean is 1.
	base, slope []float64
	// size is for the misses, and change for how they differ from the row before.
	size, change   *distance
	last, levelled []float64
}

// fitRuler takes rows in standard units, and by how much each was missed.
func fitRuler(rows, misses [][]float64) *ruler {
	work := matrix(4, len(rows[0]))
	r := &ruler{base: work[0], slope: work[1], last: work[2], levelled: work[3]}
	for j := range r.base {
		expected, sizes := column(rows, j), column(misses, j)
		for i, miss := range sizes {
			expected[i], sizes[i] = expected[i]-miss, math.Abs(clamp(miss, inputLimit))
		}
		if r.base[j] = 1; stat.StdDev(expected, nil) > minMiss && floats.Sum(sizes) > 0 {
			floats.Scale(1/stat.Mean(sizes, nil), sizes)
			r.base[j], r.slope[j] = stat.LinearRegression(expected, sizes, nil, false)
		}
	}
	levelled, changes := matrix(len(rows), len(r.base)), matrix(len(rows), len(r.base))
	for i := range rows {
		r.level(levelled[i], rows[i], misses[i])
		floats.SubTo(changes[i], levelled[i], levelled[max(i-1, 0)])
	}
	r.size, r.change = fitDistance(levelled), fitDistance(changes)
	return r
}

func (r *ruler) level(into, row, miss []float64) {
	for j := range into {
		into[j] = miss[j] / max(r.base[j]+r.slope[j]*(row[j]-miss[j]), 0.5)
	}
}

// measure takes the next row's miss. Its size counts twice as much as its change.
func (r *ruler) measure(row, miss []float64) float64 {
	r.level(r.levelled, row, miss)
	size, change := r.size.of(r.levelled), r.change.of(floats.SubTo(r.last, r.levelled, r.last))
	copy(r.last, r.levelled)
	return math.Cbrt(size * size * change)
}

// distance is Mahalanobis's: misses that usually come together count once.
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
	// A row that is hit exactly must not pull a mean of logarithms down without end.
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
