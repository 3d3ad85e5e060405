package series

// autoencoder rebuilds the present row through a few numbers.
type autoencoder struct {
	stack []layer
	// out and slope hold, for each layer, the outputs of the latest guess and the loss's slopes there.
	out, slope [][]float64
}

func newAutoencoder(measures, hidden, code int) *autoencoder {
	a := &autoencoder{}
	last, inputs := layer{}, measures
	for _, outputs := range []int{hidden, code, hidden, measures} {
		last, inputs = last.then(inputs, outputs), outputs
		a.stack = append(a.stack, last)
		a.out, a.slope = append(a.out, make([]float64, outputs)), append(a.slope, make([]float64, outputs))
	}
	return a
}

func (a *autoencoder) layers() []layer { return a.stack }
func (*autoencoder) span() int         { return 1 }

func (a *autoencoder) guess(weights []float64, rows [][]float64) []float64 {
	in := rows[0]
	for i, l := range a.stack {
		l.forward(weights, in, a.out[i])
		if in = a.out[i]; i < len(a.stack)-1 {
			for j := range in {
				in[j] = softsign(in[j])
			}
		}
	}
	return in
}

func (a *autoencoder) blame(weights, gradient []float64, rows [][]float64) float64 {
	present, top := rows[0], len(a.stack)-1
	loss := huber(a.out[top], present, a.slope[top])
	for i := top; i > 0; i-- {
		a.stack[i].backward(weights, gradient, a.out[i-1], a.slope[i], a.slope[i-1])
		for j, y := range a.out[i-1] {
			a.slope[i-1][j] *= softsignSlope(y)
		}
	}
	a.stack[0].backward(weights, gradient, present, a.slope[0], nil)
	return loss
}
