//go:build cgo

package codebert

import (
	"errors"
	"fmt"
	"os"
	"sync"

	ort "github.com/yalue/onnxruntime_go"

	"weir/detectors/codebert/native"
)

// loading guards the runtime's environment, of which a process has one.
var loading sync.Mutex

// openNetwork loads a model that takes "tokens", int64 [1, n], and gives "logit", float [1].
// The library is needed even where it is not used, so that the processor never decides which models judge.
func openNetwork(library string, model []byte, options Options) (network, error) {
	cuda := options.Device == "cuda"
	if options.Bundle == "" && options.Runtime == "" && !cuda {
		if logit, err := native.Open(model); !errors.Is(err, errors.ErrUnsupported) {
			return func(tokens []int64) (float64, error) { return logit(tokens), nil }, err
		}
	}
	return openSession(library, model, cuda)
}

// openSession's network lives as long as the process: the runtime does not give a closed session's memory back.
func openSession(library string, model []byte, cuda bool) (network, error) {
	if err := loadLibrary(library); err != nil {
		return nil, fmt.Errorf("%s: %w", library, err)
	}
	options, err := ort.NewSessionOptions()
	if err != nil {
		return nil, err
	}
	defer func() { _ = options.Destroy() }()
	// With one thread the runtime has no pool to spin: it works on the caller's thread.
	if err := options.SetIntraOpNumThreads(1); err != nil {
		return nil, err
	}
	// A memory plan is kept for each input length, and gains nothing on so few tensors.
	if err := options.SetMemPattern(false); err != nil {
		return nil, err
	}
	if cuda {
		if err := useCUDA(options); err != nil {
			return nil, fmt.Errorf("device cuda needs a GPU and the GPU build of ONNX Runtime: %w", err)
		}
	}
	session, err := ort.NewDynamicAdvancedSessionWithONNXData(model, []string{"tokens"}, []string{"logit"}, options)
	if err != nil {
		return nil, err
	}
	return func(tokens []int64) (float64, error) { return run(session, tokens) }, nil
}

func loadLibrary(path string) error {
	loading.Lock()
	defer loading.Unlock()
	if ort.IsInitialized() {
		return nil
	}
	// Microsoft's builds report to Microsoft. The API's switch comes too late for the first report.
	if err := os.Setenv("ORT_DISABLE_TELEMETRY", "1"); err != nil {
		return err
	}
	ort.SetSharedLibraryPath(path)
	return ort.InitializeEnvironment(ort.WithLogLevelFatal())
}

func useCUDA(options *ort.SessionOptions) error {
	provider, err := ort.NewCUDAProviderOptions()
	if err != nil {
		return err
	}
	defer func() { _ = provider.Destroy() }()
	return options.AppendExecutionProviderCUDA(provider)
}

// run takes one window alone. Activations are quantised over the whole input, so a batch would
// make a score depend on its neighbours.
func run(session *ort.DynamicAdvancedSession, tokens []int64) (float64, error) {
	input, err := ort.NewTensor(ort.NewShape(1, int64(len(tokens))), tokens)
	if err != nil {
		return 0, err
	}
	defer func() { _ = input.Destroy() }()
	output, err := ort.NewEmptyTensor[float32](ort.NewShape(1))
	if err != nil {
		return 0, err
	}
	defer func() { _ = output.Destroy() }()
	if err := session.Run([]ort.Value{input}, []ort.Value{output}); err != nil {
		return 0, err
	}
	return float64(output.GetData()[0]), nil
}
