// Package header scores a Windows executable by its headers and section table alone, so a file
// that is cut short scores as the whole one does. docs/models/header.md is its model card.
package header

import (
	"embed"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"

	"weir/detectors/bundle"
	"weir/detectors/forest"
	"weir/detectors/pe"
)

// Name is the model's name in alerts and bundles.
const Name = "header"

const reasonCount = 4

//go:embed default
var embedded embed.FS

// Embedded returns the bundle that is built in.
func Embedded() fs.FS { return bundle.Within(embedded, "default") }

// Model is a loaded bundle. It is safe for concurrent use.
type Model struct {
	*bundle.Bundle
	trees *forest.Booster
}

// Load reads a bundle.
func Load(files fs.FS) (*Model, error) {
	b, trees, err := bundle.OpenBinary(files, Name, FeatureVersion)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(trees.Names(), FeatureNames()) {
		return nil, fmt.Errorf("%w: model.txt is not a model of the features %s", bundle.ErrMismatch, FeatureVersion)
	}
	return &Model{b, trees}, nil
}

// Score returns a score from 0 to 1, and a function that names the features which raised it most.
func (m *Model) Score(f *pe.File) (score float64, reasons func() []string) {
	x := FieldsOf(f).Features()
	return min(1, max(0, m.trees.Score(x))), func() (reasons []string) {
		credit := make([]float32, len(x))
		m.trees.Attribute(x, credit)
		for _, i := range forest.Strongest(credit, reasonCount) {
			reasons = append(reasons, features()[i].name+" = "+strconv.FormatFloat(math.Round(float64(x[i])*1000)/1000, 'f', -1, 64))
		}
		return reasons
	}
}
