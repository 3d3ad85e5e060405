package bundle

import (
	"embed"
	"fmt"
	"io/fs"

	"weir/detectors/forest"
)

// Within returns the bundle in a folder of embedded files.
func Within(files embed.FS, folder string) fs.FS {
	within, _ := fs.Sub(files, folder) // fails only on a malformed name
	return within
}

// OpenBinary is Open for a bundle whose model.txt is a binary LightGBM model.
func OpenBinary(files fs.FS, detector, features string) (*Bundle, *forest.Booster, error) {
	b, err := Open(files, detector, features)
	if err != nil {
		return nil, nil, err
	}
	trees, err := b.Booster("model.txt")
	if err == nil && trees.Classes() != 1 {
		err = fmt.Errorf("%w: model.txt is not a binary model", ErrMismatch)
	}
	return b, trees, err
}
