// Package family names the family of a file that is already thought to be malware, if it is one
// of nine. It says nothing about whether a file is malicious. docs/models/family.md is its card.
package family

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"

	"weir/detectors/bundle"
	"weir/detectors/opcode"
	"weir/detectors/pe"
)

// Name is the model's name in alerts and bundles.
const Name = "family"

//go:embed default
var embedded embed.FS

// Embedded returns the bundle that is built in.
func Embedded() fs.FS { return bundle.Within(embedded, "default") }

// Model names families. It is safe for concurrent use.
type Model struct {
	*bundle.Bundle

	trees    opcode.Trees
	settings struct {
		Families          []string `json:"families"`
		LeastInstructions int      `json:"least_instructions"`
	}
}

// Load reads the whole of a bundle.
func Load(files fs.FS) (*Model, error) {
	b, err := bundle.Open(files, Name, Features)
	if err != nil {
		return nil, err
	}
	m := &Model{Bundle: b}
	if err := json.Unmarshal(b.Settings, &m.settings); err != nil {
		return nil, fmt.Errorf("the manifest's settings: %w", err)
	}
	if m.trees, err = opcode.ReadTrees(b, len(m.settings.Families), layoutColumns); err != nil {
		return nil, err
	}
	return m, nil
}

// Opinion is the family that a file resembles.
type Opinion struct {
	Family string
	// Score is at least the model's Threshold.
	Score   float64
	Reasons []string
}

// Judge names the family of f. If it fails, the answer is none of these: no family
// reaches the threshold, or f lacks the 32-bit code that they all have.
func (m *Model) Judge(f *pe.File) (o Opinion, ok bool) {
	if f.COFF.Machine != pe.MachineI386 {
		return o, false
	}
	opcode.List(f, m.trees.Method, func(l *opcode.Listing) {
		if len(l.Ops) >= m.settings.LeastInstructions {
			o, ok = m.name(Vector(m.trees.Vocabulary, f, l))
		}
	})
	return o, ok
}

func (m *Model) name(x []float32) (Opinion, bool) {
	scores := make([]float64, m.trees.Classes())
	m.trees.Scores(x, scores)
	best := slices.Max(scores)
	if best < m.Threshold {
		return Opinion{}, false
	}
	class := slices.Index(scores, best)
	return Opinion{m.settings.Families[class], best, m.trees.Reasons(class, x)}, true
}
