// Package codebert is the second stage of web attack detection: a transformer reads the values
// that the forest doubts, and the two opinions become one calibrated score.
//
// It runs the embedded student, which was distilled from RoBERTa, or a bundle with a fine-tuned
// CodeBERT. Nothing is loaded before [New], which belongs in the detector's own process.
package codebert

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"math"
	"runtime/debug"
	"slices"

	"weir/detectors/bundle"
	"weir/detectors/payload"
	"weir/detectors/plugin"
)

// Name is the detector's name in alerts and bundles.
const Name = "codebert"

//go:embed student/*.json student/model.onnx
var embedded embed.FS

// Embedded returns the bundle of the student.
func Embedded() fs.FS { return bundle.Within(embedded, "student") }

// Options choose the model and where it runs. The zero value is the student on the CPU.
type Options struct {
	// Bundle is a bundle's folder. Empty means the embedded student.
	Bundle string
	// Runtime is the path of libonnxruntime.so. Empty means beside the executable, in ../lib/weir from
	// there, or in /usr/lib/weir. A process loads one library, the first time that it is asked to.
	// Unless one is named, the embedded student runs in package native where the processor allows.
	Runtime string
	// Device is "cpu", which is the default, or "cuda".
	Device string
}

// A network gives the logit of one value's tokens. It is safe for concurrent use.
type network func(tokens []int64) (float64, error)

type detector struct {
	*model
	network network
}

// New loads the model, which then lives as long as the process. The error is [ErrNoRuntime] if
// no library was named and none is installed, or if the program was built without cgo.
func New(options Options) (plugin.Detector, error) {
	if !slices.Contains([]string{"", "cpu", "cuda"}, options.Device) {
		return nil, fmt.Errorf("device %q is neither cpu nor cuda", options.Device)
	}
	library, err := findLibrary(options.Runtime)
	if err != nil {
		return nil, err
	}
	model, graph, err := readModel(bundle.Folder(options.Bundle, Embedded()))
	if err != nil {
		return nil, fmt.Errorf("transformer bundle %s: %w", options.Bundle, err)
	}
	network, err := openNetwork(library, graph, options)
	if err != nil {
		return nil, err
	}
	if options.Bundle != "" {
		debug.FreeOSMemory() // the runtime has its own copy of the graph, and a full model's is 500 MB
	}
	return &detector{model, network}, nil
}

func (d *detector) Describe() *plugin.Description {
	return &plugin.Description{
		Name: Name, Model: d.id, Threats: payload.Threats(),
		Reviews: "payload", ReviewsModel: d.cascade.Forest,
	}
}

// Judge rescores each of the forest's findings. It returns those that it clears too, below the
// threshold, because silence would let the forest's finding stand.
func (d *detector) Judge(ctx context.Context, batch *plugin.Batch) ([]*plugin.Finding, error) {
	var findings []*plugin.Finding
	for _, earlier := range batch.Earlier {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if earlier.Subject != plugin.Subject_SUBJECT_VALUE || int(earlier.Index) >= len(batch.Values) {
			return nil, fmt.Errorf("an earlier finding is on %v %d, which the batch lacks", earlier.Subject, earlier.Index)
		}
		tokens := d.tokens(batch.Values[earlier.Index])
		if len(tokens) > maxTokens {
			continue // Clearing a value on a part of it would let padding hide an attack.
		}
		logit, err := d.network(tokens)
		if err != nil {
			return nil, err
		}
		if math.IsNaN(logit) {
			return nil, fmt.Errorf("model %s gave no number", d.id)
		}
		findings = append(findings, &plugin.Finding{
			Index: earlier.Index, Class: earlier.Class, Start: earlier.Start, End: earlier.End,
			Score: d.cascade.score(earlier.Score, logit), Threshold: d.threshold,
		})
	}
	return findings, nil
}
