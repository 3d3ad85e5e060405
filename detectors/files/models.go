package files

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"weir/detectors/bundle"
	"weir/detectors/ember"
	"weir/detectors/family"
	"weir/detectors/header"
	"weir/detectors/opcode"
	"weir/detectors/pdf"
	"weir/detectors/plugin"
)

// Structure names the findings that rest on how a PDF file is built, and on no model.
const Structure = "pdf-structure"

// lazy gives a model, and decodes it the first time. It is nil if the model is turned off.
type lazy[M any] func() (*M, error)

type models struct {
	header lazy[header.Model]
	opcode lazy[opcode.Model]
	family lazy[family.Model]
	pdf    lazy[pdf.Model]
	ember  *ember.Model
	parts  []*plugin.Part
	// opcodeAlerts is known without decoding the model, which most files then never need.
	opcodeAlerts bool
}

func (m *models) load(bundles map[string]string) error {
	err := errors.Join(
		prepare(m, &m.header, bundles, header.Name, header.Embedded(), header.Load),
		prepare(m, &m.opcode, bundles, opcode.Name, opcode.Embedded(), opcode.Load),
		prepare(m, &m.family, bundles, family.Name, family.Embedded(), family.Load),
		prepare(m, &m.pdf, bundles, pdf.Name, pdf.Embedded(), pdf.Load),
	)
	if err != nil {
		return err
	}
	if m.opcode != nil {
		b, err := bundle.Inspect(bundle.Folder(bundles[opcode.Name], opcode.Embedded()))
		if err != nil {
			return err
		}
		settings, err := opcode.SettingsOf(b)
		if err != nil {
			return err
		}
		m.opcodeAlerts = !settings.EvidenceOnly
	}
	if m.pdf != nil {
		m.parts = append(m.parts, &plugin.Part{Name: Structure, Model: pdf.FeatureVersion})
	}
	if path, wanted := bundles[ember.Name]; wanted {
		if m.ember, err = ember.Open(path); err != nil {
			return fmt.Errorf("%s: %w", ember.Name, err)
		}
		m.parts = append(m.parts, &plugin.Part{Name: ember.Name, Model: m.ember.ID})
	}
	return nil
}

func prepare[M any](m *models, model *lazy[M], bundles map[string]string, name string, embedded fs.FS, load func(fs.FS) (*M, error)) error {
	path, wanted := bundles[name]
	if !wanted {
		return nil
	}
	files := bundle.Folder(path, embedded)
	*model = sync.OnceValues(func() (*M, error) { return load(files) })
	b, err := bundle.Inspect(files)
	if err == nil && path != "" {
		_, err = (*model)()
	}
	if err != nil {
		return fmt.Errorf("%s bundle %s: %w", name, path, err)
	}
	m.parts = append(m.parts, &plugin.Part{Name: name, Model: b.ID})
	return nil
}
