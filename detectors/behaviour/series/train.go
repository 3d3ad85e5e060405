package series

import (
	"math"
	"math/rand/v2"
)

// network says what it expects of the last of some rows. It holds no weights, only room to work in.
type network interface {
	layers() []layer
	// span is how many rows it takes.
	span() int
	// guess returns the expected row, which is valid until the next call.
	guess(weights []float64, rows [][]float64) []float64
	// blame follows a guess on the same rows. It returns the loss, and adds its gradient to gradient.
	blame(weights, gradient []float64, rows [][]float64) float64
}

func weightCount(n network) int {
	layers := n.layers()
	return layers[len(layers)-1].end()
}

// train fits weights to rows with Adam, on batches drawn at random. The same rows give the same weights.
func train(n network, weights []float64, rows [][]float64, batches, batchSize int) {
	const rate, meanDecay, squareDecay = 0.02, 0.9, 0.99
	random := rand.New(rand.NewPCG(1, 1))
	for _, l := range n.layers() {
		l.randomise(weights, random)
	}
	work := matrix(3, len(weights))
	gradient, mean, square := work[0], work[1], work[2]
	for batch := range batches {
		clear(gradient)
		for range batchSize {
			stretch := rows[random.IntN(len(rows)-n.span()+1):][:n.span()]
			n.guess(weights, stretch)
			n.blame(weights, gradient, stretch)
		}
		done := float64(batch + 1)
		step := rate * (1 - float64(batch)/float64(batches)) * math.Sqrt(1-math.Pow(squareDecay, done)) / (1 - math.Pow(meanDecay, done))
		for i, g := range gradient {
			mean[i] += (1 - meanDecay) * (g - mean[i])
			square[i] += (1 - squareDecay) * (g*g - square[i])
			weights[i] -= step * mean[i] / (math.Sqrt(square[i]) + 1e-6)
		}
	}
}
