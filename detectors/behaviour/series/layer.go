package series

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// layer is an affine map. Its weights are a stretch of its network's: for each output, one for
// each input and then a bias. Gradients are laid out in the same way.
type layer struct{ inputs, outputs, offset int }

func (l layer) end() int { return l.offset + l.outputs*(l.inputs+1) }

// then returns the layer whose weights follow l's.
func (l layer) then(inputs, outputs int) layer { return layer{inputs, outputs, l.end()} }

func (l layer) unit(weights []float64, output int) []float64 {
	return weights[l.offset+output*(l.inputs+1):][:l.inputs+1]
}

func (l layer) randomise(weights []float64, random *rand.Rand) {
	for output := range l.outputs {
		unit := l.unit(weights, output)
		for i := range l.inputs {
			unit[i] = random.NormFloat64() / math.Sqrt(float64(l.inputs+l.outputs))
		}
	}
}

func (l layer) forward(weights, in, out []float64) {
	for output := range out {
		unit := l.unit(weights, output)
		out[output] = floats.Dot(unit[:l.inputs], in) + unit[l.inputs]
	}
}

// backward adds to gradient, given the loss's slope at each output. It sets inSlope to
// the slopes at the first inputs, as many as it has room for.
func (l layer) backward(weights, gradient, in, outSlope, inSlope []float64) {
	clear(inSlope)
	for output, slope := range outSlope {
		unit := l.unit(gradient, output)
		floats.AddScaled(unit[:l.inputs], slope, in)
		unit[l.inputs] += slope
		floats.AddScaled(inSlope, slope, l.unit(weights, output)[:len(inSlope)])
	}
}

// softsign takes the place of tanh, which would cost more than all the multiplications.
func softsign(x float64) float64 { return x / (1 + math.Abs(x)) }

// softsignSlope is the derivative at the point where softsign gave y.
func softsignSlope(y float64) float64 { return (1 - math.Abs(y)) * (1 - math.Abs(y)) }

// huber returns the loss of a guess and sets its slopes. The loss is linear far out, so that
// a spike among the rows that are learnt pulls no harder than a common error.
func huber(guess, truth, slope []float64) (loss float64) {
	for i := range guess {
		miss := guess[i] - truth[i]
		slope[i] = clamp(miss, 1)
		loss += slope[i] * (miss - slope[i]/2)
	}
	return loss
}

func clamp(x, limit float64) float64 { return max(-limit, min(x, limit)) }

func matrix(rows, columns int) [][]float64 { return rowsOf(make([]float64, rows*columns), columns) }

func rowsOf(cells []float64, columns int) [][]float64 {
	return slices.AppendSeq(make([][]float64, 0, len(cells)/columns), slices.Chunk(cells, columns))
}
