package series

import "gonum.org/v1/gonum/floats"

// pca rebuilds rows from their main components. It is the baseline for the networks.
type pca struct {
	scale           scale
	components      [][]float64
	input, expected []float64
}

// fitPCA keeps the components that hold nine tenths of the variance, but never all.
func fitPCA(rows [][]float64) *pca {
	p := &pca{scale: newScale(rows, 0), input: make([]float64, len(rows[0])), expected: make([]float64, len(rows[0]))}
	directions, variances := axes(p.scale.inputs(rows))
	dropped := 1
	for dropped < len(variances) && floats.Sum(variances[:dropped+1]) <= floats.Sum(variances)/10 {
		dropped++
	}
	p.components = directions[dropped:]
	return p
}

func (p *pca) Expect(row []float64) []float64 {
	p.scale.input(p.input, row)
	clear(p.expected)
	for _, component := range p.components {
		floats.AddScaled(p.expected, floats.Dot(component, p.input), component)
	}
	return p.scale.restore(p.expected, p.expected)
}
