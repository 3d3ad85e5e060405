// Package policy hands hash lists, rules, suppressions and model bundles to a fleet.
//
// Each item is a tar archive in an object store, named by its hash (archive.go), and an entry in a
// key-value bucket (catalogue.go). Sensors and workers keep a copy on disk, and lay it over their
// own settings (mirror.go). An item is only ever data in its own folder: no setting travels.
package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"weir/detectors/codebert"
	"weir/detectors/ember"
	"weir/detectors/family"
	"weir/detectors/header"
	"weir/detectors/lazy"
	"weir/detectors/opcode"
	"weir/detectors/payload"
	"weir/detectors/pdf"
	"weir/rules/suppress"
	"weir/sensor/config"
)

// Format is the version of an entry, and of the local copy.
const Format = 1

// Kind says what an item is.
type Kind string

// The kinds.
const (
	Hashes        Kind = "hashes"
	AllowedHashes Kind = "allow-hashes"
	Rules         Kind = "rules"
	Suppressions  Kind = "suppressions"
	Model         Kind = "model"
)

// ParseKind takes any letter case.
func ParseKind(text string) (Kind, error) {
	kind := Kind(strings.ToLower(text))
	if !slices.Contains([]Kind{Hashes, AllowedHashes, Rules, Suppressions, Model}, kind) {
		return "", fmt.Errorf("%.40q is not one of hashes, allow-hashes, rules, suppressions and model", text)
	}
	return kind, nil
}

// Item is an entry of the catalogue.
type Item struct {
	Format int  `json:"format"`
	Kind   Kind `json:"kind"`
	// Name is the detector's for a model.
	Name string `json:"name"`
	// SHA256 and Size are those of the archive.
	SHA256    string    `json:"sha256"`
	Size      int64     `json:"size"`
	Published time.Time `json:"published"`
	// WorkersOnly keeps a model from the sensors.
	WorkersOnly bool `json:"workers_only,omitempty"`
}

var (
	validName = lazy.Regexp(`^[a-z0-9][a-z0-9_-]{0,63}$`)
	validHash = lazy.Regexp(`^[0-9a-f]{64}$`)
)

func (i Item) String() string { return string(i.Kind) + " " + i.Name }

func (i Item) key() string { return string(i.Kind) + "." + i.Name }

// check makes sure that nothing in the item can lead out of a folder.
func (i Item) check() error {
	kind, err := ParseKind(string(i.Kind))
	switch {
	case i.Format != Format:
		return fmt.Errorf("it has format %d, and this weir reads format %d", i.Format, Format)
	case err != nil || kind != i.Kind:
		return fmt.Errorf("it is of the unknown kind %.40q", i.Kind)
	case !validName().MatchString(i.Name):
		return fmt.Errorf("the name %.80q is not 1 to 64 lower-case letters, digits, hyphens and underscores", i.Name)
	case i.Kind == Model && bundleOf(&config.Detectors{}, i.Name) == nil:
		return fmt.Errorf("no built-in detector takes a model named %s", i.Name)
	case i.WorkersOnly && (i.Kind != Model || i.Name != codebert.Name):
		return errors.New("only the transformer can differ between sensors and workers")
	case !validHash().MatchString(i.SHA256) || i.Size <= 0 || i.Size > maxArchive:
		return errors.New("its hash or size is not valid")
	}
	return nil
}

func parseItem(key string, value []byte) (item Item, err error) {
	if err = json.Unmarshal(value, &item); err == nil {
		err = item.check()
	}
	if err == nil && item.key() != key {
		err = fmt.Errorf("it describes %s", item)
	}
	if err != nil {
		return Item{}, fmt.Errorf("the entry %.80q: %w", key, err)
	}
	return item, nil
}

// bundleOf returns the setting for a model's folder, or nil.
func bundleOf(d *config.Detectors, name string) *string {
	f := &d.Files
	return map[string]*string{
		payload.Name: &d.Payload.Bundle, codebert.Name: &d.CodeBERT.Bundle, header.Name: &f.Header.Bundle,
		opcode.Name: &f.Opcode.Bundle, family.Name: &f.Family.Bundle, pdf.Name: &f.PDF.Bundle, ember.Name: &f.Ember.Bundle,
	}[name]
}

// layOver adds the item, which is unpacked in folder, to c. It changes no list that c shares.
func (i Item) layOver(c *config.Config, folder string, warn func(string)) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	var files []string
	for _, entry := range entries {
		files = append(files, filepath.Join(folder, entry.Name()))
	}
	switch i.Kind {
	case Hashes:
		c.Hashes.Block = slices.Concat(c.Hashes.Block, files)
	case AllowedHashes:
		c.Hashes.Allow = slices.Concat(c.Hashes.Allow, files)
	case Rules:
		c.Rules.Files = slices.Concat(c.Rules.Files, []string{folder})
	case Suppressions:
		for _, file := range files {
			set, err := suppress.Store(file).Load()
			if err != nil {
				return err
			}
			c.SharedSuppressions = slices.Concat(c.SharedSuppressions, set.All)
		}
	case Model:
		if bundle := bundleOf(&c.Detectors, i.Name); *bundle == "" {
			*bundle = folder
		} else {
			warn(fmt.Sprintf("the fleet's %s is not used, since this machine's settings name the bundle %s", i, *bundle))
		}
	}
	return nil
}
