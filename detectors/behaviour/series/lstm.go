package series

// steps is how many rows the LSTM looks back.
const steps = 8

// lstm predicts the present row from those before it.
type lstm struct {
	cells          int
	gates, readout layer
	// These have a row for each step of the latest guess. A row of in is the output of the step
	// before, and then the step's own input. in and memory have one row more, for the last step's results.
	in, opened, memory, out [][]float64

	outSlope, gateSlope, hiddenSlope, laterSlope, memorySlope []float64
}

func newLSTM(measures, cells int) *lstm {
	gates := layer{inputs: cells + measures, outputs: 4 * cells}
	slopes := matrix(3, cells)
	return &lstm{
		cells: cells, gates: gates, readout: gates.then(cells, measures),
		in: matrix(steps+1, gates.inputs), opened: matrix(steps, gates.outputs), memory: matrix(steps+1, cells), out: matrix(steps, measures),
		outSlope: make([]float64, measures), gateSlope: make([]float64, gates.outputs),
		hiddenSlope: slopes[0], laterSlope: slopes[1], memorySlope: slopes[2],
	}
}

func (n *lstm) layers() []layer { return []layer{n.gates, n.readout} }
func (*lstm) span() int         { return steps + 1 }

// gate maps softsign's range onto 0 to 1.
func gate(y float64) float64 { return (1 + y) / 2 }

func (n *lstm) guess(weights []float64, rows [][]float64) []float64 {
	for step := range steps {
		opened, hidden := n.opened[step], n.in[step+1][:n.cells]
		copy(n.in[step][n.cells:], rows[step])
		n.gates.forward(weights, n.in[step], opened)
		for i := range opened {
			opened[i] = softsign(opened[i])
		}
		for c := range hidden {
			input, forget, output, candidate := opened[4*c], opened[4*c+1], opened[4*c+2], opened[4*c+3]
			n.memory[step+1][c] = gate(forget)*n.memory[step][c] + gate(input)*candidate
			hidden[c] = gate(output) * softsign(n.memory[step+1][c])
		}
		n.readout.forward(weights, hidden, n.out[step])
	}
	return n.out[steps-1]
}

// blame counts every step's prediction, so one pass learns from all the rows.
func (n *lstm) blame(weights, gradient []float64, rows [][]float64) (loss float64) {
	clear(n.laterSlope)
	clear(n.memorySlope)
	for step := steps - 1; step >= 0; step-- {
		opened := n.opened[step]
		loss += huber(n.out[step], rows[step+1], n.outSlope)
		n.readout.backward(weights, gradient, n.in[step+1][:n.cells], n.outSlope, n.hiddenSlope)
		for c := range n.cells {
			input, forget, output, candidate := opened[4*c], opened[4*c+1], opened[4*c+2], opened[4*c+3]
			shown, atHidden := softsign(n.memory[step+1][c]), n.hiddenSlope[c]+n.laterSlope[c]
			atMemory := n.memorySlope[c] + atHidden*gate(output)*softsignSlope(shown)
			n.gateSlope[4*c] = atMemory * candidate * softsignSlope(input) / 2
			n.gateSlope[4*c+1] = atMemory * n.memory[step][c] * softsignSlope(forget) / 2
			n.gateSlope[4*c+2] = atHidden * shown * softsignSlope(output) / 2
			n.gateSlope[4*c+3] = atMemory * gate(input) * softsignSlope(candidate)
			n.memorySlope[c] = atMemory * gate(forget)
		}
		n.gates.backward(weights, gradient, n.in[step], n.gateSlope, n.laterSlope)
	}
	return loss
}
