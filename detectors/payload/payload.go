// Package payload is the web attack detector: a random forest over the TF-IDF
// weighted n-grams of request fields. docs/models/payload.md is its model card.
package payload

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"sync"

	"weir/detectors/bundle"
	"weir/detectors/fields"
	"weir/detectors/plugin"
)

// Name is the detector's name in alerts and bundles.
const Name = "payload"

//go:embed default/manifest.json default/*.bin
var embedded embed.FS

// Embedded returns the bundle that is built in.
func Embedded() fs.FS { return bundle.Within(embedded, "default") }

type detector struct {
	bundle  *bundle.Bundle
	scorers sync.Pool
	benign  patterns
}

// New loads the bundle in the folder bundlePath, or the embedded one if that is empty.
//
// The detector makes a finding on every value that reaches the bundle's doubt
// floor. Those below its threshold raise no alert, and are there to be reviewed.
func New(bundlePath string) (plugin.Detector, error) {
	b, m, err := load(bundlePath)
	if err != nil {
		return nil, err
	}
	return &detector{bundle: b, scorers: sync.Pool{New: func() any { return m.newScorer() }}}, nil
}

// Scoring loads a bundle as New does, and returns a function that gives the score
// of any field, however low. The function is not safe for concurrent use.
func Scoring(bundlePath string) (*bundle.Bundle, func(value []byte, place plugin.Place) float64, error) {
	b, m, err := load(bundlePath)
	if err != nil {
		return nil, nil, err
	}
	return b, m.newScorer().score, nil
}

func load(bundlePath string) (*bundle.Bundle, *model, error) {
	b, err := bundle.Open(bundle.Folder(bundlePath, Embedded()), Name, FeatureVersion)
	var m *model
	if err == nil {
		m, err = loadModel(b)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("bundle %s: %w", cmp.Or(bundlePath, "built in"), err)
	}
	return b, m, nil
}

func (d *detector) Describe() *plugin.Description {
	return &plugin.Description{Name: Name, Model: d.bundle.ID, Values: plugin.Values_VALUES_UNLESS_PLAIN, Threats: Threats()}
}

func (d *detector) Judge(_ context.Context, batch *plugin.Batch) ([]*plugin.Finding, error) {
	if len(batch.Places) != len(batch.Values) {
		return nil, fmt.Errorf("%d places for %d values", len(batch.Places), len(batch.Values))
	}
	s := d.scorers.Get().(*scorer)
	defer d.scorers.Put(s)
	floor := cmp.Or(d.bundle.Doubt, d.bundle.Threshold)
	var findings []*plugin.Finding
	for i, value := range batch.Values {
		if len(value) > fields.MaxValue {
			return nil, fmt.Errorf("a value of %d bytes was not cut into windows of %d", len(value), fields.MaxValue)
		}
		s.features.read(value, batch.Places[i])
		pattern := s.patternKey(len(value))
		if d.benign.has(pattern) {
			continue
		}
		score := s.scoreTokens(len(value), batch.Places[i])
		if score < floor {
			d.benign.add(pattern)
			continue
		}
		class, first := s.class(), len(findings)
		findings = append(findings, s.finding(value, class, score, d.bundle.Threshold))
		findings = append(findings, s.reserves(value, batch.Places[i], class, d.bundle.Threshold)...)
		for _, finding := range findings[first:] {
			finding.Index = uint32(i)
		}
	}
	return findings, nil
}

// finding is on the value last scored.
func (s *scorer) finding(value []byte, class int, score, threshold float64) *plugin.Finding {
	start, end, reasons := s.explain(value, class)
	return &plugin.Finding{Class: classes[class].name, Score: score, Threshold: threshold, Start: uint32(start), End: uint32(end), Reasons: reasons}
}
