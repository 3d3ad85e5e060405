package native

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var random = rand.New(rand.NewPCG(1, 2))

func numbers(count int) []float32 {
	x := make([]float32, count)
	for i := range x {
		x[i] = float32(3*random.NormFloat64() + 1)
	}
	return x
}

// eachSize runs check for counts of rows that end at every place in a tile.
func eachSize(t *testing.T, check func(rows int)) {
	t.Helper()
	if !supported {
		t.Skip("this processor has no AVX-512 VNNI, so weir never runs the kernels on it")
	}
	for _, rows := range []int{1, 2, 3, 4, 7, 15, 16, 17, 32, 33, 50} {
		check(rows)
	}
}

func wantNear(t *testing.T, got float32, want float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= 1e-4*(0.1+math.Abs(want))+1e-4) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestNormalize(t *testing.T) {
	eachSize(t, func(rows int) {
		in, out, n := numbers(rows*width), make([]float32, rows*width), norm{[width]float32(numbers(width)), [width]float32(numbers(width))}
		normalize(&out[0], &in[0], rows, &n)
		for row := range rows {
			var mean, squares float64
			for _, x := range in[row*width:][:width] {
				mean, squares = mean+float64(x)/width, squares+float64(x)*float64(x)/width
			}
			for i, x := range in[row*width:][:width] {
				wantNear(t, out[row*width+i], (float64(x)-mean)/math.Sqrt(squares-mean*mean+1e-5)*float64(n.gain[i])+float64(n.bias[i]))
			}
		}
	})
}

func TestStrongest(t *testing.T) {
	eachSize(t, func(rows int) {
		table := numbers(rows * width)
		want := slices.Clone(table[:width])
		for i, x := range table {
			want[i%width] = max(want[i%width], x)
		}
		if strongest(&table[0], rows); !slices.Equal(table[:width], want) {
			t.Fatalf("got %v, want %v", table[:width], want)
		}
	})
}

func TestDenseLayer(t *testing.T) {
	p := new(pass)
	eachSize(t, func(rows int) {
		inputs, outputs, how := width*(1+rows%2), []int{1, width, 3 * width}[rows%3], rows%4
		matrix, scale, bias := make([]byte, inputs*outputs), numbers(outputs), numbers(outputs)
		for i := range matrix {
			matrix[i] = byte(random.Uint32())
		}
		for i := range scale {
			scale[i] /= 1000
		}
		d := newDense(matrix, scale, bias)
		in, before := numbers(rows*inputs), numbers(roundUp(rows, tileTokens)*d.outputs)
		out := slices.Clone(before)
		p.tokens = rows
		p.apply(&d, out, in, how)

		for i := range in {
			if how&rectified != 0 {
				in[i] = max(0, in[i])
			}
		}
		low := min(0, slices.Min(in))
		step := (max(0, slices.Max(in)) - low) / 255
		zero := math.RoundToEven(float64(-low / step))
		for i, x := range in {
			in[i] = float32(min(255, math.RoundToEven(float64(x/step))+zero) - zero)
		}
		for at := range rows * outputs {
			row, output, sum := at/outputs, at%outputs, 0.0
			for i, x := range in[row*inputs:][:inputs] {
				sum += float64(x) * float64(int8(matrix[i*outputs+output]))
			}
			want := sum*float64(step*scale[output]) + float64(bias[output])
			if how&residual != 0 {
				want += float64(before[row*d.outputs+output])
			}
			wantNear(t, out[row*d.outputs+output], want)
		}
	})
}

func TestAttention(t *testing.T) {
	p := new(pass)
	eachSize(t, func(rows int) {
		const stride = 3 * width
		head, nearness := rows%heads, numbers(2*maxTokens+panelKeys)
		for i, x := range numbers((rows + tileQueries) * stride) {
			p.wide[i] = x / 2
		}
		p.tokens = rows
		p.attend(head, nearness)
		part := func(row, third int) []float32 { return p.wide[row*stride+third*width+head*headWidth:][:headWidth] }
		for query := range rows {
			var total float64
			var sums [headWidth]float64
			for key := range rows {
				var dot float64
				for i, x := range part(query, 0) {
					dot += float64(x) * float64(part(key, 1)[i])
				}
				share := math.Exp(dot/math.Sqrt(headWidth)) * math.Exp2(float64(nearness[maxTokens+key-query]))
				for i, x := range part(key, 2) {
					sums[i] += share * float64(x)
				}
				total += share
			}
			for i, sum := range sums {
				wantNear(t, p.normal[query*width+head*headWidth+i], sum/total)
			}
		}
	})
}

func TestRefusesAnotherGraph(t *testing.T) {
	if _, err := readWeights([]byte("\x3a\x02\x2a\x00")); err == nil {
		t.Error("no error")
	}
}
