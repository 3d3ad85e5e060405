package series

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// scale puts measures in standard units.
type scale struct{ centre, spread []float64 }

func newScale(rows [][]float64, minSpread float64) scale {
	s := scale{make([]float64, len(rows[0])), make([]float64, len(rows[0]))}
	s.fit(rows, minSpread)
	return s
}

func (s scale) fit(rows [][]float64, minSpread float64) {
	for j := range s.centre {
		centre, spread := stat.PopMeanStdDev(column(rows, j), nil)
		// Rounding leaves a constant a tiny spread, or the root of less than none.
		if !(spread > 1e-12*math.Abs(centre)) {
			spread = 1e-3 * max(math.Abs(centre), 1)
		}
		s.centre[j], s.spread[j] = centre, max(spread, minSpread)
	}
}

func (s scale) standardise(into, row []float64, limit float64) []float64 {
	for j, x := range row {
		into[j] = clamp((x-s.centre[j])/s.spread[j], limit)
	}
	return into
}

func (s scale) input(into, row []float64) []float64 { return s.standardise(into, row, inputLimit) }

func (s scale) inputs(rows [][]float64) [][]float64 { return mapRows(rows, s.input) }

func (s scale) restore(into, standard []float64) []float64 {
	floats.Add(floats.MulTo(into, standard, s.spread), s.centre)
	return into
}

// mapRows returns new rows, which change fills in order.
func mapRows(rows [][]float64, change func(into, row []float64) []float64) [][]float64 {
	changed := matrix(len(rows), len(rows[0]))
	for i, row := range rows {
		change(changed[i], row)
	}
	return changed
}

func column(rows [][]float64, j int) []float64 {
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = row[j]
	}
	return values
}

// Quantile returns the least of values that a share of them do not exceed. It sorts them.
func Quantile(values []float64, share float64) float64 {
	slices.Sort(values)
	return stat.Quantile(share, stat.Empirical, values, nil)
}

// axes returns the principal axes of centred rows with the variance along each, the smallest first.
func axes(rows [][]float64) (directions [][]float64, variances []float64) {
	size := len(rows[0])
	covariance := mat.NewSymDense(size, nil)
	for _, row := range rows {
		covariance.SymRankOne(covariance, 1/float64(len(rows)), mat.NewVecDense(size, row))
	}
	var eigen mat.EigenSym
	var vectors mat.Dense
	eigen.Factorize(covariance, true) // it converges on finite values
	eigen.VectorsTo(&vectors)
	for j := range size {
		directions = append(directions, mat.Col(nil, j, &vectors))
	}
	return directions, eigen.Values(nil)
}
