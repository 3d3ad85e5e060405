// Package bundle reads model bundles: a folder with manifest.json and the files that it lists.
package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"syscall"
)

// Format is the version of the manifest's layout.
const Format = 1

const manifestName = "manifest.json"

// ErrMismatch means that a bundle was made for another detector, format or
// feature version, or that one of its files is not the one listed.
var ErrMismatch = errors.New("bundle does not match")

// Manifest describes a model.
type Manifest struct {
	Format   int    `json:"format"`
	Detector string `json:"detector"`
	Version  string `json:"version"`
	// Features names the version of the code that turns traffic into the model's input.
	Features string `json:"features"`
	// Threshold is the score from which a value raises an alert.
	Threshold float64 `json:"threshold"`
	// Doubt is the score from which a value is worth a second model's review.
	Doubt float64 `json:"doubt,omitempty"`
	// Files maps each file's name to its SHA-256.
	Files map[string]string `json:"files"`
	Data  []Source          `json:"data"`
	Rates []Rate            `json:"rates"`
	// Settings belong to the detector.
	Settings json.RawMessage `json:"settings,omitempty"`
}

// Source counts the training values from one origin.
type Source struct {
	Name    string `json:"name"`
	Benign  int    `json:"benign"`
	Attacks int    `json:"attacks"`
}

// Rate is what the model did at its threshold on data that it was not fitted to.
type Rate struct {
	Name        string `json:"name"`
	FalseAlarms int    `json:"false_alarms"`
	Benign      int    `json:"benign"`
	Detected    int    `json:"detected"`
	Attacks     int    `json:"attacks"`
}

// Bundle is an opened bundle. It is safe for concurrent use.
type Bundle struct {
	Manifest
	// ID is the version and the start of the manifest's hash, such as "1@3fa2c1d9".
	ID string

	files fs.FS
}

// Folder returns the bundle folder at path, or embedded if path is empty.
func Folder(path string, embedded fs.FS) fs.FS {
	if path == "" {
		return builtIn{embedded}
	}
	return os.DirFS(path)
}

// builtIn is a bundle that is part of the program. A test has verified it, so no start need do so.
type builtIn struct{ fs.FS }

// Inspect reads the manifest of any detector's bundle.
func Inspect(files fs.FS) (*Bundle, error) {
	text, err := fs.ReadFile(files, manifestName)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("not a folder with a %s", manifestName)
	}
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(text)
	b := &Bundle{files: files}
	if err := json.Unmarshal(text, &b.Manifest); err != nil {
		return nil, fmt.Errorf("%s: %w", manifestName, err)
	}
	if b.Format != Format {
		return nil, fmt.Errorf("%w: it has format %d, and this weir reads format %d", ErrMismatch, b.Format, Format)
	}
	if b.Threshold <= 0 || b.Threshold > 1 || b.Doubt < 0 || b.Doubt > b.Threshold {
		return nil, fmt.Errorf("%s: threshold must be above 0 and at most 1, and doubt from 0 to threshold", manifestName)
	}
	b.ID = fmt.Sprintf("%s@%x", b.Version, sum[:4])
	return b, nil
}

// Open reads a manifest, and refuses one made for another detector or feature version.
func Open(files fs.FS, detector, features string) (*Bundle, error) {
	b, err := Inspect(files)
	switch {
	case err != nil:
		return nil, err
	case b.Detector != detector:
		return nil, fmt.Errorf("%w: it is for detector %q, not %q", ErrMismatch, b.Detector, detector)
	case b.Features != features:
		return nil, fmt.Errorf("%w: it was trained on features %q, and this weir computes %q; train it again", ErrMismatch, b.Features, features)
	}
	return b, nil
}

// Verify checks every listed file against its hash.
func (b *Bundle) Verify() error {
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if _, err := b.read(name, true); err != nil {
			return err
		}
	}
	return nil
}

// Read returns a listed file, checked against its hash unless it is built in.
func (b *Bundle) Read(name string) ([]byte, error) {
	_, trusted := b.files.(builtIn)
	return b.read(name, !trusted)
}

func (b *Bundle) read(name string, check bool) ([]byte, error) {
	want, listed := b.Files[name]
	if !listed {
		return nil, fmt.Errorf("%w: %s does not list %s", ErrMismatch, manifestName, name)
	}
	content, err := fs.ReadFile(b.files, name)
	if err != nil || !check {
		return content, err
	}
	if sum := sha256.Sum256(content); hex.EncodeToString(sum[:]) != want {
		return nil, fmt.Errorf("%w: %s does not have the SHA-256 in %s", ErrMismatch, name, manifestName)
	}
	return content, nil
}
