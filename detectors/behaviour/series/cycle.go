package series

import (
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

const (
	// minCycles is a week of days. With fewer, a cycle's medians would mostly learn noise by heart.
	minCycles = 7
	// minEcho is the autocorrelation, one cycle later, of a measure that follows the cycle.
	minEcho = 0.3
)

// cycle is the usual row at each point of a rhythm, such as the day. It is zero for measures without one.
type cycle [][]float64

// findCycle takes rows in standard units. Without a rhythm the cycle is one row of zeros.
func findCycle(rows [][]float64) cycle {
	echoes, total := make([][]float64, len(rows[0])), make([]float64, len(rows)/2)
	for j := range echoes {
		echoes[j] = autocorrelation(column(rows, j), len(total))
		floats.Add(total, echoes[j])
	}
	period, found := periodOf(total, len(rows)/minCycles), false
	c := matrix(period, len(echoes))
	for j, echo := range echoes {
		// A measure that merely drifts is as like itself after half a cycle as after a whole one.
		if period == 1 || echo[period] < minEcho || echo[period] < floats.Min(echo[:period])+minEcho {
			continue
		}
		found = true
		for phase := range c {
			var values []float64
			for i := phase; i < len(rows); i += period {
				values = append(values, rows[i][j])
			}
			c[phase][j] = Quantile(values, 0.5)
		}
	}
	if !found {
		return c[:1]
	}
	return c
}

// periodOf returns the lag, from 1 to longest, at which the echo has risen most above an earlier low.
func periodOf(echo []float64, longest int) int {
	rough, best, low := 1, 0.0, echo[0]
	for lag := 1; lag <= longest; lag++ {
		if low = min(low, echo[lag]); echo[lag]-low > best {
			rough, best = lag, echo[lag]-low
		}
	}
	// One row too many puts the cycle out of step in the end, and the later peaks show that best.
	period, best, peaks := rough, 0.0, (len(echo)-1)/(rough+rough/50)
	for lag := rough - rough/50; lag <= rough+rough/50; lag++ {
		sum := 0.0
		for k := 1; k <= peaks; k++ {
			sum += echo[k*lag]
		}
		if sum > best {
			period, best = lag, sum
		}
	}
	return period
}

// autocorrelation returns the first lags. They are zero for a constant.
func autocorrelation(values []float64, lags int) []float64 {
	padded := make([]float64, 2<<bits.Len(uint(len(values))))
	copy(padded, values)
	floats.AddConst(-floats.Sum(values)/float64(len(values)), padded[:len(values)])
	transform := fourier.NewFFT(len(padded))
	spectrum := transform.Coefficients(nil, padded)
	for i, c := range spectrum {
		spectrum[i] = complex(real(c)*real(c)+imag(c)*imag(c), 0)
	}
	echo := slices.Clone(transform.Sequence(padded, spectrum)[:lags])
	floats.Scale(1/(echo[0]+1e-6), echo)
	return echo
}
