package native

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The student's shape.
const (
	vocabulary = 4096
	width      = 160
	layers     = 3
	heads      = 5
	headWidth  = width / heads
	maxTokens  = 512
	// embeddingZero is the byte that stands for 0 in an embedding.
	embeddingZero = 128
)

type weights struct {
	embedding []byte
	// levels holds the number that each byte of an embedding stands for.
	levels [256]float32
	layers [layers]layer
	// nearness[head][maxTokens+n] is added to the attention to a token n places on, in powers of two.
	nearness    [heads][2*maxTokens + panelKeys]float32
	norm        norm
	hidden, out dense
}

type layer struct {
	attentionNorm, feedNorm        norm
	project, gather, widen, narrow dense
}

type norm struct{ gain, bias [width]float32 }

// A dense layer's outputs are padded to whole panels.
type dense struct {
	inputs, outputs int
	// matrix holds each panel in turn: for every four inputs, their weights for each output.
	matrix []int8
	panels []panel
}

// panel holds what turns the sums of some outputs into numbers.
type panel struct {
	totals      [panelOutputs]int32 // of each output's weights
	scale, bias [panelOutputs]float32
}

// eachField visits the fields of a protocol buffer that hold bytes.
func eachField(message []byte, visit func(protowire.Number, []byte)) {
	for {
		number, kind, n := protowire.ConsumeField(message)
		if n < 0 {
			return
		}
		if kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			visit(number, content)
		}
		message = message[n:]
	}
}

// tensors are a graph's constants. The first that is missing or of another size sets err.
type tensors struct {
	byName map[string][]byte
	// matrices names those of eight bits that are not yet taken, in the order in which the graph uses them.
	matrices []string
	err      error
}

func readTensors(model []byte) *tensors {
	// The numbers of ModelProto.graph, GraphProto.initializer, and three fields of TensorProto.
	const graphField, tensorField, floatsField, nameField, rawField = 7, 5, 4, 8, 9
	t := &tensors{byName: map[string][]byte{}}
	add := func(number protowire.Number, tensor []byte) {
		if number != tensorField {
			return
		}
		var name string
		var data []byte
		eachField(tensor, func(number protowire.Number, content []byte) {
			switch number {
			case nameField:
				name = string(content)
			case floatsField, rawField:
				data = content
			}
		})
		t.byName[name] = data
		if stem, ok := strings.CutSuffix(name, "_quantized"); ok {
			t.matrices = append(t.matrices, stem)
		}
	}
	eachField(model, func(number protowire.Number, graph []byte) {
		if number == graphField {
			eachField(graph, add)
		}
	})
	return t
}

func (t *tensors) bytes(name string, size int) []byte {
	if len(t.byName[name]) == size {
		return t.byName[name]
	}
	if t.err == nil {
		t.err = fmt.Errorf("the graph is not the student's: it has no tensor %q of %d bytes", name, size)
	}
	return make([]byte, size)
}

func (t *tensors) floats(name string, count int) []float32 {
	data, floats := t.bytes(name, 4*count), make([]float32, count)
	for i := range floats {
		floats[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return floats
}

func (t *tensors) nextMatrix(size, scales int) (matrix []byte, scale []float32) {
	var stem string
	if len(t.matrices) > 0 {
		stem, t.matrices = t.matrices[0], t.matrices[1:]
	}
	return t.bytes(stem+"_quantized", size), t.floats(stem+"_scale", scales)
}

func (t *tensors) norm(name string) norm {
	return norm{[width]float32(t.floats(name+".weight", width)), [width]float32(t.floats(name+".bias", width))}
}

func (t *tensors) dense(name string, inputs, outputs int) dense {
	matrix, scale := t.nextMatrix(inputs*outputs, outputs)
	return newDense(matrix, scale, t.floats(name+".bias", outputs))
}

// newDense takes a matrix with a row for each input.
func newDense(matrix []byte, scale, bias []float32) dense {
	outputs := len(scale)
	d := dense{inputs: len(matrix) / outputs, outputs: roundUp(outputs, panelOutputs)}
	d.matrix, d.panels = make([]int8, d.inputs*d.outputs), make([]panel, d.outputs/panelOutputs)
	for output := range outputs {
		p, column := &d.panels[output/panelOutputs], output%panelOutputs
		packed, total := d.matrix[(output-column)*d.inputs+4*column:], int32(0)
		for input := range uint(d.inputs) {
			weight := int8(matrix[int(input)*outputs+output])
			packed[input/4*4*panelOutputs+input%4] = weight
			total += int32(weight)
		}
		p.totals[column], p.scale[column], p.bias[column] = total, scale[output], bias[output]
	}
	return d
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

func readWeights(model []byte) (*weights, error) {
	t, w := readTensors(model), new(weights)
	embedding, scale := t.nextMatrix(vocabulary*width, 1)
	w.embedding = embedding
	for i := range w.levels {
		w.levels[i] = float32(i-embeddingZero) * scale[0]
	}
	for i := range w.layers {
		name := fmt.Sprintf("layers.%d.", i)
		w.layers[i] = layer{
			attentionNorm: t.norm(name + "project.0"), feedNorm: t.norm(name + "feed.0"),
			project: t.dense(name+"project.1", width, 3*width), gather: t.dense(name+"gather", width, width),
			widen: t.dense(name+"feed.1", width, 2*width), narrow: t.dense(name+"feed.3", 2*width, width),
		}
	}
	w.norm, w.hidden, w.out = t.norm("norm"), t.dense("head.0", width, width), t.dense("head.2", width, 1)
	// These are the exporter's names for HEAD_OFFSETS and the negated HEAD_SLOPES.
	offsets, slopes := t.floats("getitem", heads), t.floats("neg", heads)
	for head := range w.nearness {
		for i := range w.nearness[head] {
			w.nearness[head][i] = slopes[head] * float32(math.Log2E*math.Abs(float64(i-maxTokens)-float64(offsets[head])))
		}
	}
	return w, t.err
}
