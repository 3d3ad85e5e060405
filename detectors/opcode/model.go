// Package opcode turns a PE file's instructions into n-gram features, and judges files by them.
// docs/opcodes.md is the manual, and docs/models/opcode.md the built-in model's card.
package opcode

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"

	"weir/detectors/bundle"
	"weir/detectors/pe"
)

const (
	// Name is the model's name in alerts and bundles.
	Name = "opcode"
	// Features is the version of the listings and of their n-grams.
	Features = "opcodes/1"
)

//go:embed default
var embedded embed.FS

// Embedded returns the bundle that is built in.
func Embedded() fs.FS { return bundle.Within(embedded, "default") }

// Settings are those of the bundle's manifest.
type Settings struct {
	// EvidenceOnly means that the model missed its false-alarm budget, and must raise no alert alone.
	EvidenceOnly bool `json:"evidence_only"`
	// Only32Bit and LeastInstructions keep the model from judging files unlike any that it was fitted to.
	Only32Bit         bool `json:"only_32_bit"`
	LeastInstructions int  `json:"least_instructions"`
}

// SettingsOf needs only the manifest.
func SettingsOf(b *bundle.Bundle) (s Settings, _ error) {
	if err := json.Unmarshal(b.Settings, &s); err != nil {
		return s, fmt.Errorf("the manifest's settings: %w", err)
	}
	return s, nil
}

// Model scores files by their instructions. It is safe for concurrent use.
type Model struct {
	*bundle.Bundle
	Settings

	trees Trees
}

// Load reads the whole of a bundle.
func Load(files fs.FS) (*Model, error) {
	b, err := bundle.Open(files, Name, Features)
	if err != nil {
		return nil, err
	}
	m := &Model{Bundle: b}
	if m.Settings, err = SettingsOf(b); err != nil {
		return nil, err
	}
	if m.trees, err = ReadTrees(b, 1, 0); err != nil {
		return nil, err
	}
	return m, nil
}

// Opinion is what the model makes of a file.
type Opinion struct {
	// Score is from 0 to 1, and is to be compared with the model's Threshold.
	Score   float64
	Reasons []string
	// Cut is set if there was more code than is read.
	Cut bool
}

// Judge scores f. It has no opinion of a file without x86 code, or outside the model's Settings.
func (m *Model) Judge(f *pe.File) (o Opinion, ok bool) {
	if m.Only32Bit && f.COFF.Machine != pe.MachineI386 {
		return o, false
	}
	List(f, m.trees.Method, func(l *Listing) {
		if ok = len(l.Ops) >= max(1, m.LeastInstructions); !ok {
			return
		}
		x := m.trees.Vector(l)
		o = Opinion{m.trees.Score(x), m.trees.Reasons(0, x), l.Cut}
		if l.Cut {
			o.Reasons = append(o.Reasons, fmt.Sprintf("only the first %d MiB of its code were read", MaxCode>>20))
		}
	})
	return o, ok
}
