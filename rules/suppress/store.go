package suppress

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"weir/detectors/disk"
	"weir/rules/verdict"
)

// Format is the version of the stored suppressions and examples.
const Format = 1

const maxSuppressions = 10_000

// ErrUnknown is returned for an ID that no suppression has.
var ErrUnknown = errors.New("there is no such suppression")

// Store is the path of a file of suppressions. Any number of processes may read and change it at once.
type Store string

type document struct {
	Format       int           `json:"format"`
	Suppressions []Suppression `json:"suppressions"`
}

// Examples returns the path of the file of examples for training.
func (s Store) Examples() string {
	return strings.TrimSuffix(string(s), filepath.Ext(string(s))) + "-examples.jsonl"
}

func readIfThere(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// Load reads the suppressions. A file that is not there has none.
func (s Store) Load() (*Set, error) {
	text, err := readIfThere(string(s))
	if err != nil {
		return nil, err
	}
	all, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return newSet(all), nil
}

func parse(text []byte) (_ []Suppression, err error) {
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, err
	} else if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	var stored document
	// A key that is not understood may be one that narrows a suppression.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&stored); {
	case stored.Format > Format:
		return nil, fmt.Errorf("suppressions of format %d need a newer weir", stored.Format)
	case err != nil:
		return nil, fmt.Errorf("not a file of suppressions: %w", err)
	case stored.Format != Format:
		return nil, errors.New("not a file of suppressions: it names no format")
	case len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
		return nil, errors.New("more follows the file's last }: to join two files, put their suppressions in one list")
	}
	for i := range stored.Suppressions {
		s := &stored.Suppressions[i]
		if s.Scope, err = s.normal(); err != nil {
			return nil, fmt.Errorf("suppression %d: %w", i+1, err)
		}
		s.ID = s.id()
	}
	return stored.Suppressions, nil
}

// Add stores the scopes that are not there yet, and returns a suppression for each scope. Those
// of findings that are in a suppressed field become examples, and it says how many did.
func (s Store) Add(scopes []Scope, note string, findings []verdict.Evidence) (added []Suppression, saved int, err error) {
	if len(note) > maxText {
		return nil, 0, errors.New("a note may be at most 8 KiB long")
	}
	for _, scope := range scopes {
		if scope, err = scope.normal(); err != nil {
			return nil, 0, err
		}
		added = append(added, Suppression{ID: scope.id(), Scope: scope, Added: time.Now().UTC().Truncate(time.Second), Note: note})
	}
	err = s.change(func(all []Suppression, examples []byte) ([]Suppression, []byte, error) {
		for i := range added {
			if !slices.ContainsFunc(all, func(old Suppression) bool { return old.ID == added[i].ID }) {
				all = append(all, added[i])
			}
			if line := exampleLine(&added[i], findings); line != nil {
				if saved++; !bytes.Contains(examples, line) {
					examples = append(examples, line...)
				}
			}
		}
		if len(all) > maxSuppressions {
			return nil, nil, fmt.Errorf("there may be at most %d suppressions", maxSuppressions)
		}
		return all, examples, nil
	})
	return added, saved, err
}

// Remove undoes suppressions, all or none, and returns them. Their examples go too, unless they are to be kept.
func (s Store) Remove(ids []string, keepExamples bool) (removed []Suppression, err error) {
	err = s.change(func(all []Suppression, examples []byte) ([]Suppression, []byte, error) {
		for _, id := range ids {
			i := slices.IndexFunc(all, func(old Suppression) bool { return old.ID == id })
			if i < 0 {
				return nil, nil, fmt.Errorf("%q: %w", id, ErrUnknown)
			}
			removed = append(removed, all[i])
		}
		gone := func(id string) bool { return slices.Contains(ids, id) }
		if !keepExamples {
			examples = withoutExamples(examples, gone)
		}
		return slices.DeleteFunc(all, func(old Suppression) bool { return gone(old.ID) }), examples, nil
	})
	return removed, err
}

// change holds a lock on the folder while it reads both files and replaces them.
func (s Store) change(edit func(all []Suppression, examples []byte) ([]Suppression, []byte, error)) error {
	folder, err := disk.Lock(string(s))
	if err != nil {
		return err
	}
	defer folder.Close()
	set, err := s.Load()
	if err != nil {
		return err
	}
	before, err := readIfThere(s.Examples())
	if err != nil {
		return err
	}
	all, examples, err := edit(append([]Suppression{}, set.All...), before)
	if err == nil && !bytes.Equal(before, examples) {
		err = replace(folder, s.Examples(), examples)
	}
	if err != nil {
		return err
	}
	text, _ := json.MarshalIndent(document{Format, all}, "", "  ") // plain types
	return replace(folder, string(s), append(text, '\n'))
}

func replace(folder *os.File, path string, text []byte) error {
	const mode = 0o640
	return disk.Replace(path, mode, func(next *os.File) error {
		// The folder's owner is the sensor, which must be able to read what root or a colleague writes.
		if info, err := folder.Stat(); err == nil {
			owner := info.Sys().(*syscall.Stat_t)
			_, _ = next.Chown(-1, int(owner.Gid)), next.Chown(int(owner.Uid), -1)
		}
		_, err := next.Write(text)
		return errors.Join(err, next.Chmod(mode)) // whatever the umask
	})
}
