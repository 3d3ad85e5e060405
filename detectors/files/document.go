package files

import (
	"bytes"

	"weir/detectors/archive"
	"weir/detectors/pdf"
	"weir/detectors/plugin"
)

// noteworthy is the score of a document whose structure is worth knowing of, but is no cause for an alert.
const noteworthy = 0.5

// documentIn returns nil unless content is a PDF file, which a program or an archive can be at the same time.
func documentIn(file *plugin.File, content []byte, read func([]byte) *pdf.Document) *pdf.Document {
	if !pdf.Is(content) || isArchive(file) && headerIsMembers(content) {
		return nil
	}
	if document := read(content); !document.MerelyMentioned() {
		return document
	}
	return nil
}

// headerIsMembers reports whether the PDF header near an archive's start is only that of an early member.
func headerIsMembers(content []byte) (found bool) {
	early := archive.NewBudget(archive.Limits{Members: 32, TotalSize: 64 << 10}, 0)
	archive.Walk("", content, early, func(m *archive.Member) { found = found || pdf.Is(m.Head()) })
	return found
}

func (d *detector) judgeDocument(h *hearing, document *pdf.Document, content []byte) error {
	if d.pdf == nil {
		return nil
	}
	model, err := d.pdf()
	if err != nil {
		return err
	}
	structure := &plugin.Finding{Class: classDocument, Part: Structure, Score: noteworthy, Threshold: 1}
	for _, found := range document.Findings() {
		if structure.Reasons = append(structure.Reasons, found.Name+": "+found.Detail); found.Alerts {
			structure.Score = 1
		}
	}
	if len(structure.Reasons) > 0 {
		h.findings = append(h.findings, structure)
	}
	// To the model, the start of a sound document looks like a small, carelessly made one.
	verdict := model.Judge(document)
	scored := &plugin.Finding{Class: classDocument, Part: pdf.Name, Score: verdict.Score, Threshold: model.Threshold, Reasons: verdict.Reasons}
	h.add(scored, h.file.Truncated || scored.Score >= scored.Threshold && breaksOff(content))
	for _, reason := range document.Skipped() {
		h.problems = append(h.problems, problemOf(reason))
	}
	return nil
}

// breaksOff reports whether a document's last object has no trailer after it.
func breaksOff(content []byte) bool {
	last := func(keyword string) int { return bytes.LastIndex(content, []byte(keyword)) }
	return max(last(" obj"), last("endobj")) > max(last("startxref"), last("trailer"))
}
