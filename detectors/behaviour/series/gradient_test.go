package series

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
)

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for name, n := range map[string]network{"autoencoder": newAutoencoder(5, 4, 2), "lstm": newLSTM(5, 3)} {
		random := rand.New(rand.NewPCG(1, 2))
		weights, rows := make([]float64, weightCount(n)), matrix(n.span(), 5)
		for _, values := range append(rows, weights) {
			for i := range values {
				values[i] = random.NormFloat64()
			}
		}
		loss := func(gradient []float64) func([]float64) float64 {
			return func(weights []float64) float64 {
				n.guess(weights, rows)
				return n.blame(weights, gradient, rows)
			}
		}
		got := make([]float64, len(weights))
		loss(got)(weights)
		for i, want := range fd.Gradient(nil, loss(make([]float64, len(weights))), weights, &fd.Settings{Formula: fd.Central}) {
			if want == 0 || math.Abs(got[i]-want) > 1e-6 {
				t.Errorf("%s: weight %d has slope %g, not %g", name, i, got[i], want)
			}
		}
	}
}
