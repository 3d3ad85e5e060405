package native

import (
	"errors"
	"math"
	"sync"

	"golang.org/x/sys/cpu"
)

var supported = cpu.X86.HasAVX512F && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VNNI

// Open returns a function that gives the logit of 1 to 512 tokens, and is safe for concurrent use.
// It keeps model. The error is [errors.ErrUnsupported] on a processor that lacks the instructions.
func Open(model []byte) (func(tokens []int64) float64, error) {
	if !supported {
		return nil, errors.ErrUnsupported
	}
	w, err := readWeights(model)
	if err != nil {
		return nil, err
	}
	passes := sync.Pool{New: func() any { return new(pass) }}
	return func(tokens []int64) float64 {
		p := passes.Get().(*pass)
		defer passes.Put(p)
		return p.run(w, tokens)
	}, nil
}

// A pass is the memory for reading one value. Its tables have a row for each token. The kernels work on
// whole tiles, so they also read and write rows past the last token, which reach no other row.
type pass struct {
	states, normal [maxTokens * width]float32
	// wide holds the queries, keys and values, and later the feed-forward step's hidden numbers.
	wide [maxTokens * 3 * width]float32
	// keys holds one head's in panels, each with a row for each of the head's dimensions.
	keys      [maxTokens * headWidth]float32
	attention [tileQueries * maxTokens]float32
	rounded   [maxTokens * 2 * width]uint8
	tokens    int
}

func (p *pass) run(w *weights, tokens []int64) float64 {
	p.tokens = len(tokens)
	for i, token := range tokens {
		row := (*[width]float32)(p.states[i*width:])
		for j, level := range (*[width]byte)(w.embedding[token*width:]) {
			row[j] = w.levels[level]
		}
	}
	states, normal, wide := p.states[:], p.normal[:], p.wide[:]
	for i := range w.layers {
		l := &w.layers[i]
		normalize(&normal[0], &states[0], p.tokens, &l.attentionNorm)
		p.apply(&l.project, wide, normal, 0)
		for head := range heads {
			p.attend(head, w.nearness[head][:])
		}
		p.apply(&l.gather, states, normal, residual)
		normalize(&normal[0], &states[0], p.tokens, &l.feedNorm)
		p.apply(&l.widen, wide, normal, 0)
		p.apply(&l.narrow, states, wide, residual|rectified)
	}
	normalize(&normal[0], &states[0], p.tokens, &w.norm)
	strongest(&normal[0], p.tokens)
	p.tokens = 1
	p.apply(&w.hidden, wide, normal, 0)
	p.apply(&w.out, normal, wide, rectified)
	return float64(normal[0])
}

// The ways to apply a dense layer.
const (
	residual  = 1 << iota // adds to what the output holds
	rectified             // takes negative inputs for zero
)

// apply rounds the input as ONNX's DynamicQuantizeLinear does, and multiplies it by the layer.
func (p *pass) apply(d *dense, out, in []float32, how int) {
	count := p.tokens * d.inputs
	low, high := extent(&in[0], count)
	if how&rectified != 0 {
		low = 0
	}
	step := (high - low) / math.MaxUint8
	if step == 0 {
		step = 1
	}
	zero := int32(math.RoundToEven(float64(-low / step)))
	quantize(&p.rounded[0], &in[0], count, step, zero)
	for i := range d.panels {
		first := i * panelOutputs
		multiplyPanel(&out[first], d.outputs, &p.rounded[0], p.tokens, d.inputs, &d.matrix[first*d.inputs], &d.panels[i], step, zero, how&residual != 0)
	}
}

// attend writes one head's part of each row of normal.
func (p *pass) attend(head int, nearness []float32) {
	const stride = 3 * width
	queries, keys, values := p.wide[head*headWidth:], p.wide[width+head*headWidth:], p.wide[2*width+head*headWidth:]
	for token := range uint(p.tokens) {
		column := (*[panelKeys*(headWidth-1) + 1]float32)(p.keys[token/panelKeys*panelKeys*headWidth+token%panelKeys:])
		for i, x := range (*[headWidth]float32)(keys[token*stride:]) {
			column[i*panelKeys] = x
		}
	}
	padded, scale := roundUp(p.tokens, panelKeys), float32(math.Log2E/math.Sqrt(headWidth))
	for first := 0; first < p.tokens; first += tileQueries {
		for key := 0; key < padded; key += panelKeys {
			multiplyTile(&p.attention[key], padded, &queries[first*stride], stride, &p.keys[key*headWidth], panelKeys, headWidth)
		}
		softmax(&p.attention[0], padded, p.tokens, &nearness[maxTokens-first], scale)
		multiplyTile(&p.normal[first*width+head*headWidth], width, &p.attention[0], padded, &values[0], stride, p.tokens)
	}
}
