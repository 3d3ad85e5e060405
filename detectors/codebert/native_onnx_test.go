//go:build onnx

package codebert

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"weir/detectors/codebert/native"
)

// bothEngines returns the student in weir's own code and in ONNX Runtime.
func bothEngines(tb testing.TB) (*model, func([]int64) float64, network) {
	tb.Helper()
	m, graph, err := readModel(Embedded())
	if err != nil {
		tb.Fatal(err)
	}
	own, err := native.Open(graph)
	if errors.Is(err, errors.ErrUnsupported) {
		tb.Skip("this processor has no AVX-512 VNNI, so weir runs only ONNX Runtime on it")
	}
	library, libraryErr := openSession(os.Getenv("WEIR_ONNXRUNTIME"), graph, false)
	if err := errors.Join(err, libraryErr); err != nil {
		tb.Fatal(err)
	}
	return m, own, library
}

func TestNativeStudentAgreesWithTheRuntime(t *testing.T) {
	m, own, library := bothEngines(t)
	random, total := rand.New(rand.NewPCG(1, 2)), 0.0
	pieces := []string{"' or 1=1", "<script>", "../", " union ", "select a size", ", ", "${", "page=2", "/index.html", "; cat ", "é"}
	const count = 100
	for i := range count {
		var value []byte
		for range 1 + i/2 {
			value = append(value, pieces[random.IntN(len(pieces))]...)
		}
		tokens := m.tokens(value)
		for i == count/2 && len(tokens) < maxTokens {
			tokens = append(tokens, random.Int64N(4096))
		}
		got := own(tokens)
		want, err := library(tokens)
		if total += math.Abs(got - want); err != nil || !(math.Abs(got-want) < 0.25) {
			t.Errorf("%q: logit %v, want %v (%v)", value, got, want, err)
		}
		if own(m.tokens([]byte("something else, which leaves its numbers behind"))); own(tokens) != got {
			t.Errorf("%q: the logit depends on earlier values", value)
		}
	}
	if total/count > 0.02 {
		t.Errorf("logits differ by %v on average", total/count)
	}
}
