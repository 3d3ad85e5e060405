package bundle

import (
	"fmt"

	"weir/detectors/forest"
)

// Booster returns the trees in a listed file of LightGBM's text format.
func (b *Bundle) Booster(name string) (*forest.Booster, error) {
	text, err := b.Read(name)
	if err != nil {
		return nil, err
	}
	trees, err := forest.ParseLightGBM(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return trees, nil
}
