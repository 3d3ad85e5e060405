// Package series learns what is normal for a series of rows of measures, and scores the rows that follow.
//
// An autoencoder rebuilds each row, and an LSTM predicts it from those before it ([Net]). A [Model]
// turns their misses into a score for any table, with PCA beside them as the baseline.
// Nothing here is safe for concurrent use, and the same rows always give the same results.
package series

import "gonum.org/v1/gonum/floats"

// MinRows is the fewest rows that can be learnt from.
const MinRows = 24

const (
	// inputLimit keeps a network from following an anomaly: it sees, and so can give back, only
	// values within this many standard deviations.
	inputLimit = 4
	// adaptRate is small enough that it takes hundreds of rows to change what is expected.
	adaptRate = 2e-4
)

// Net is a neural network with all that it has learnt of one series.
type Net struct {
	// State is everything that changes. To restore a Net, fill that of one of the same shape.
	State []float64

	network   network
	batchSize int
	// These three are stretches of State. recent is in standard units, oldest first.
	scale   scale
	weights []float64
	recent  [][]float64

	expected, gradient []float64
}

// NewAutoencoder returns a Net that rebuilds rows through layers of hidden, code and hidden units.
func NewAutoencoder(measures, hidden, code int) *Net {
	return newNet(newAutoencoder(measures, hidden, code), measures, 32)
}

// NewLSTM returns a Net that predicts each row from the eight before it.
func NewLSTM(measures, cells int) *Net { return newNet(newLSTM(measures, cells), measures, 8) }

func newNet(network network, measures, batchSize int) *Net {
	weights := weightCount(network)
	n := &Net{
		network: network, batchSize: batchSize, State: make([]float64, weights+(2+network.span())*measures),
		expected: make([]float64, measures), gradient: make([]float64, weights),
	}
	rows := rowsOf(n.State[weights:], measures)
	n.weights, n.scale, n.recent = n.State[:weights], scale{rows[0], rows[1]}, rows[2:]
	return n
}

// Fit learns at least MinRows rows afresh. A measure's standard deviation counts as at least minSpread.
// The next row to be expected is the first of rows.
func (n *Net) Fit(rows [][]float64, minSpread float64, batches int) {
	clear(n.State)
	n.scale.fit(rows, minSpread)
	standard := n.scale.inputs(rows)
	train(n.network, n.weights, standard, batches, n.batchSize)
	for _, row := range n.recent {
		copy(row, standard[0])
	}
}

// Expect takes the next row, and returns what the network expected. That is valid until the next call.
func (n *Net) Expect(row []float64) []float64 {
	last := len(n.recent) - 1
	for i := range last {
		copy(n.recent[i], n.recent[i+1])
	}
	n.scale.input(n.recent[last], row)
	return n.scale.restore(n.expected, n.network.guess(n.weights, n.recent))
}

// Adapt learns a little from the row that Expect has just taken.
func (n *Net) Adapt() {
	clear(n.gradient)
	n.network.blame(n.weights, n.gradient, n.recent)
	floats.AddScaled(n.weights, -adaptRate, n.gradient)
}
