package pdf

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"weir/detectors/bundle"
	"weir/detectors/forest"
)

// Name is the detector's name in bundles and findings.
const Name = "pdf"

//go:embed default
var embedded embed.FS

// Embedded returns the default bundle.
func Embedded() fs.FS { return bundle.Within(embedded, "default") }

// Model scores documents. It is safe for concurrent use.
type Model struct {
	ID        string
	Threshold float64

	trees *forest.Booster
	// columns has the place in Columns of each of the trees' features.
	columns []int
	tokens  bool
}

// Load reads a bundle.
func Load(files fs.FS) (*Model, error) {
	b, trees, err := bundle.OpenBinary(files, Name, FeatureVersion)
	if err != nil {
		return nil, err
	}
	m := &Model{ID: b.ID, Threshold: b.Threshold, trees: trees}
	for _, name := range trees.Names() {
		column := slices.Index(Columns(), name)
		if column < 0 {
			return nil, fmt.Errorf("%w: model.txt needs the unknown feature %q", bundle.ErrMismatch, name)
		}
		m.columns = append(m.columns, column)
		m.tokens = m.tokens || strings.HasPrefix(name, cicGroup)
	}
	return m, nil
}

// Verdict is the model's opinion of a document. Document.Findings stand beside it.
type Verdict struct {
	// Score is 0 for a document that needs a password, or that holds nothing to do harm with.
	Score float64
	// Reasons are the features that raised the score most. They are set from half the threshold.
	Reasons []string
}

// Judge scores a document.
func (m *Model) Judge(d *Document) Verdict {
	if !d.canHarm() {
		return Verdict{}
	}
	features, discounted := d.features(m.tokens), d.discounted()
	x := make([]float32, len(m.columns))
	for i, column := range m.columns {
		if !discounted(Columns()[column]) {
			x[i] = float32(features[column])
		}
	}
	verdict := Verdict{Score: m.trees.Score(x)}
	if verdict.Score >= m.Threshold/2 {
		credit := make([]float32, len(x))
		m.trees.Attribute(x, credit)
		for _, i := range forest.Strongest(credit, 5) {
			verdict.Reasons = append(verdict.Reasons, fmt.Sprintf("%s=%g", m.trees.Names()[i], x[i]))
		}
	}
	return verdict
}

// canHarm reports whether the document has a link, or active content that is not known to be harmless.
// Without either it is not scored: counts alone cannot tell a small document from a small exploit.
func (d *Document) canHarm() bool {
	active := d.names.escaped > 0 || !d.scriptsPlain() || !d.attachmentsPassive()
	for _, name := range []int{nameURI, nameSubmitForm, nameGoToR, nameGoToE, nameImportData, nameLaunch, nameXFA, nameRichMedia, nameJBIG2, name3D} {
		active = active || d.names.of[name] > 0
	}
	for when := range triggers {
		active = active || d.content.scripts[when].last[links] > 0
	}
	return active && !d.locked
}

func (d *Document) scriptsPlain() bool {
	for when := range triggers {
		if !d.content.scripts[when].plain(when) {
			return false
		}
	}
	return !d.content.unreadScript
}

func (d *Document) attachmentsPassive() bool {
	return !slices.ContainsFunc(d.content.attachments, func(a attachment) bool { return !a.passive })
}

// discounted tells the keyword counts that the parser has shown to be harmless, which a model is shown as 0:
// plain scripts with their triggers, passive attachments, and compressed bytes that happen to spell /JS.
func (d *Document) discounted() func(column string) bool {
	var harmless []string
	if d.scriptsPlain() && d.names.escaped == 0 {
		harmless = append(harmless, "js", "javascript")
		if d.content.scriptBytes > 0 && !slices.ContainsFunc(d.content.findings, func(f Finding) bool { return f.Name != ScriptOnOpen }) {
			harmless = append(harmless, "aa", "openaction")
		}
	}
	// The parts of an XFA form are embedded files too.
	if d.attachmentsPassive() && d.names.of[nameXFA] == 0 {
		harmless = append(harmless, "embeddedfile", "embedded_files")
	}
	return func(column string) bool {
		_, name, _ := strings.Cut(column, "_")
		return !strings.HasPrefix(column, parsedGroup) && slices.Contains(harmless, name)
	}
}
