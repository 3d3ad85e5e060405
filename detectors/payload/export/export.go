// Package export writes the fields and features of labelled samples for training.
// docs/training.md describes both formats.
package export

import (
	"encoding/binary"
	"encoding/json"
	"io"

	"weir/detectors/fields"
	"weir/detectors/payload"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

// format is the version of the output's layout.
const format = 1

// Labels are what is known of a sample.
type Labels struct {
	// Label is 1 for an attack and 0 for benign input.
	Label    int    `json:"label"`
	Category string `json:"category,omitempty"`
	Source   string `json:"source,omitempty"`
	Split    string `json:"split,omitempty"`
}

type headLine struct {
	Format    int      `json:"format"`
	Features  string   `json:"features"`
	Classes   []string `json:"classes"`
	Model     string   `json:"model,omitempty"`
	Threshold float64  `json:"threshold,omitempty"`
	Doubt     float64  `json:"doubt,omitempty"`
}

type valueLine struct {
	Value  string   `json:"value"`
	Place  string   `json:"place"`
	Field  string   `json:"field"`
	Terms  []byte   `json:"terms"`
	Counts []uint16 `json:"counts"`
	Score  float64  `json:"score,omitempty"`
}

type sampleLine struct {
	Labels
	Request bool  `json:"request"`
	Values  []int `json:"values"`
}

// Writer writes JSON Lines: a head, each distinct value once, and for each
// sample its labels and the numbers of its values. It is not safe for concurrent use.
type Writer struct {
	out       *json.Encoder
	extractor *fields.Extractor
	features  payload.Features
	score     func([]byte, plugin.Place) float64
	numbers   map[valueKey]int
}

type valueKey struct {
	hash  uint64
	place plugin.Place
}

// Options add to what is exported.
type Options struct {
	// Plain adds the plain values, which the detector never sees.
	Plain bool
	// Scores adds each value's score under the embedded forest, or under Bundle if that is set.
	Scores bool
	Bundle string
}

// NewWriter writes the head.
func NewWriter(out io.Writer, options Options) (*Writer, error) {
	w := &Writer{out: json.NewEncoder(out), extractor: fields.New(nil, !options.Plain), numbers: map[valueKey]int{}}
	w.out.SetEscapeHTML(false)
	head := headLine{Format: format, Features: payload.FeatureVersion}
	for _, threat := range payload.Threats() {
		head.Classes = append(head.Classes, threat.Class)
	}
	if options.Scores || options.Bundle != "" {
		b, score, err := payload.Scoring(options.Bundle)
		if err != nil {
			return nil, err
		}
		w.score, head.Model, head.Threshold, head.Doubt = score, b.ID, b.Threshold, b.Doubt
	}
	return w, w.out.Encode(head)
}

// Request exports a whole request.
func (w *Writer) Request(request *subject.Request, labels Labels) error {
	s := sample{w: w, line: sampleLine{Labels: labels, Request: true, Values: []int{}}}
	w.extractor.Request(request, func(f *fields.Field) bool { return s.add(f, f.Place) })
	return s.finish()
}

// Text exports one value as if it had been found in the given place.
func (w *Writer) Text(text []byte, place plugin.Place, labels Labels) error {
	s := sample{w: w, line: sampleLine{Labels: labels, Values: []int{}}}
	w.extractor.Text(text, func(f *fields.Field) bool { return s.add(f, place) })
	return s.finish()
}

type sample struct {
	w    *Writer
	line sampleLine
	err  error
}

func (s *sample) add(f *fields.Field, place plugin.Place) (clean bool) {
	w, key := s.w, valueKey{f.Key, place}
	number, seen := w.numbers[key]
	if !seen && s.err == nil {
		number = len(w.numbers)
		w.numbers[key] = number
		w.features.Compute(f.Value, place)
		terms := make([]byte, 0, 4*len(w.features.Terms))
		for _, term := range w.features.Terms {
			terms = binary.LittleEndian.AppendUint32(terms, term.Hash)
		}
		line := valueLine{Value: string(f.Value), Place: fields.PlaceName(place), Field: f.Name(), Terms: terms, Counts: w.features.Counts[:]}
		if w.score != nil {
			line.Score = w.score(f.Value, place)
		}
		s.err = w.out.Encode(line)
	}
	s.line.Values = append(s.line.Values, number)
	return false
}

func (s *sample) finish() error {
	if s.err != nil {
		return s.err
	}
	return s.w.out.Encode(s.line)
}
