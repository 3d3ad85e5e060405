package files

import (
	"weir/detectors/ember"
	"weir/detectors/family"
	"weir/detectors/header"
	"weir/detectors/opcode"
	"weir/detectors/pe"
	"weir/detectors/plugin"
)

// TooMuchCode is the problem of a program of which a model that may alert read only the start.
const TooMuchCode = "file.too_much_code"

// opinion is a model's finding before it is known whether its reasons will be read.
type opinion struct {
	finding *plugin.Finding
	reasons func() []string
}

// judgeExecutable asks the models that may alert, and the others only if someone will read their answer.
func (d *detector) judgeExecutable(h *hearing, f *pe.File) error {
	headersCut := f.Flaws&(pe.CutStructure|pe.SectionTableCut) != 0
	_, signatureWhole := f.Certificates()
	cut := h.file.Truncated || headersCut || !signatureWhole || f.Flaws&(pe.SectionEndsPastFile|pe.SectionStartsPastFile) != 0

	var opinions []opinion
	add := func(part string, score, threshold float64, evidenceOnly, lacksInput bool, reasons func() []string) {
		finding := &plugin.Finding{Class: classExecutable, Part: part, Score: score, Threshold: threshold, EvidenceOnly: evidenceOnly}
		h.add(finding, lacksInput)
		opinions = append(opinions, opinion{finding, reasons})
	}
	if d.header != nil {
		model, err := d.header()
		if err != nil {
			return err
		}
		score, reasons := model.Score(f)
		add(header.Name, score, model.Threshold, false, headersCut, reasons)
	}
	if d.ember != nil {
		if result, ok := d.ember.Judge(f); ok {
			add(ember.Name, result.Score, result.Threshold, d.ember.EvidenceOnly, cut, result.Reasons)
		}
	}
	if d.opcode != nil && (d.opcodeAlerts || h.file.AllScores || h.flagged()) {
		model, err := d.opcode()
		if err != nil {
			return err
		}
		if o, ok := model.Judge(f); ok {
			add(opcode.Name, o.Score, model.Threshold, model.EvidenceOnly, cut, func() []string { return o.Reasons })
			if o.Cut && !model.EvidenceOnly {
				h.problems = append(h.problems, TooMuchCode)
			}
		}
	}
	for _, o := range opinions {
		// What raised a low score is no reason for anything.
		if o.finding.Score >= o.finding.Threshold/2 && (h.flagged() || h.file.AllScores) {
			o.finding.Reasons = o.reasons()
		}
	}
	if d.family == nil || !h.flagged() || cut {
		return nil
	}
	return d.nameFamily(h, f)
}

func (d *detector) nameFamily(h *hearing, f *pe.File) error {
	model, err := d.family()
	if err != nil {
		return err
	}
	if o, ok := model.Judge(f); ok {
		h.findings = append(h.findings, &plugin.Finding{
			Class: classExecutable, Part: family.Name, Family: o.Family,
			Score: o.Score, Threshold: model.Threshold, EvidenceOnly: true, Reasons: o.Reasons,
		})
	}
	return nil
}
