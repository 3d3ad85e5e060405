package ember

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"weir/detectors/forest"
	"weir/detectors/pe"
	"weir/reassembly/subject"
)

// Name is the detector's name in findings.
const Name = "ember"

// The scores from which a file is flagged. docs/models/ember.md says how they were chosen.
const (
	Threshold = 0.993
	// Wine's programs score far above all other benign files. Anyone can copy their mark, but
	// gains only the threshold that every file would need if there were just one.
	wineThreshold = 0.998
	wineMark      = "Wine builtin DLL"
	wineMarkAt    = 64
)

// Model judges PE files. It is safe for concurrent use.
type Model struct {
	// ID names the models in use and the start of their hashes, such as "all@af4ec038".
	ID string
	// EvidenceOnly means that Threshold was not measured for these models, so they must raise no alert alone.
	EvidenceOnly bool

	boosters map[string]*forest.Booster
}

// Open reads a model file or a folder of them, and refuses any that lacks its pinned hash.
// The all-formats model, for which Threshold was measured, is used alone if it is there.
func Open(path string) (*Model, error) { return published.open(path) }

func (c catalogue) open(path string) (*Model, error) {
	files, err := c.candidates(path)
	if err != nil {
		return nil, err
	}
	m := &Model{boosters: map[string]*forest.Booster{}, EvidenceOnly: true}
	var ids []string
	for _, file := range files {
		model, err := c.readFile(file)
		if err != nil {
			return nil, err
		}
		if m.boosters[model.variant], err = forest.ParseLightGBM(model.text); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if ids = append(ids, model.variant+"@"+model.sha256[:8]); model.variant == variantAll {
			m.EvidenceOnly = false
			break
		}
	}
	m.ID = strings.Join(ids, "+")
	return m, nil
}

// Result is a model's opinion of one file. It keeps nothing of the file's memory.
type Result struct {
	// Score is from 0 to 1. The file is flagged if that reaches Threshold, which depends on the file.
	Score, Threshold float64

	booster  *forest.Booster
	features *Vector
}

// Judge scores f. It fails only if the models in use are all for other kinds of PE file.
func (m *Model) Judge(f *pe.File) (result Result, ok bool) {
	kind := variantWin32
	if f.Directory(pe.DirCLR).VirtualAddress != 0 {
		kind = variantDotNet
	} else if f.Is64() {
		kind = variantWin64
	}
	booster := cmp.Or(m.boosters[variantAll], m.boosters[kind], m.boosters[variantPE])
	if booster == nil {
		return Result{}, false
	}
	x := extract(f.Data, f)
	result = Result{booster.Score(x[:]), Threshold, booster, x}
	if bytes.HasPrefix(f.Data[wineMarkAt:], []byte(wineMark)) {
		result.Threshold = wineThreshold
	}
	return result, true
}

// Summarise describes the model for a person to read. where says where it is.
func (m *Model) Summarise(out io.Writer, where string) error {
	use := fmt.Sprintf("threshold %.3f (%.3f for Wine's files), chosen on benign files; recall not measured", Threshold, wineThreshold)
	if m.EvidenceOnly {
		use = "evidence only: a threshold was measured for the all-formats model alone"
	}
	_, err := fmt.Fprintf(out, "%s %s (%s)\n  %s\n  fitted by its makers (EMBER2024, Apache-2.0)\n\n", Name, m.ID, subject.Printable(where), use)
	return err
}
