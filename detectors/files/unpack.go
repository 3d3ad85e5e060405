package files

import (
	"cmp"
	"context"

	"weir/detectors/archive"
	"weir/detectors/judge"
	"weir/detectors/pdf"
	"weir/detectors/plugin"
)

// Why a file was not inspected, or only in part. These names are logged and never change.
const (
	ArchiveEncrypted = "archive.encrypted"
	ArchiveDamaged   = "archive.damaged"
	PDFEncrypted     = "pdf.encrypted"
	PDFOverLimit     = "pdf.over_limit"
	PDFUndecodable   = "pdf.undecodable"
	PDFDamaged       = "pdf.damaged"
)

func problemOf(reason archive.Reason) string {
	switch reason {
	case archive.Encrypted:
		return ArchiveEncrypted
	case archive.Unsupported:
		return judge.Unopened
	case archive.TooMany:
		return judge.TooMany
	case archive.TooLarge, archive.TooDense:
		return judge.TooLarge
	case pdf.Encrypted:
		return PDFEncrypted
	case pdf.OverLimit:
		return PDFOverLimit
	case pdf.Undecodable:
		return PDFUndecodable
	case pdf.Damaged:
		return PDFDamaged
	}
	return ArchiveDamaged
}

// newBudget bounds the work on one level, also what yields no member. The sensor bounds all levels together.
func newBudget(size int) *archive.Budget {
	return archive.NewBudget(archive.DefaultLimits(), int64(size))
}

func hasAttachments(document *pdf.Document, budget *archive.Budget) (found bool) {
	document.Attachments(budget, func(*archive.Member) { found = true })
	return found || len(budget.Skips()) > 0
}

func (d *detector) Unpack(ctx context.Context, file *plugin.File, members *plugin.Members) error {
	content, err := file.Bytes(ctx)
	if err != nil {
		return err
	}
	budget := newBudget(len(content))
	send := func(m *archive.Member) { err = members.Add(m.Name, m) }
	var reasons []archive.Reason
	var work int64
	if document := documentIn(file, content, pdf.ReadAttachments); document != nil && d.opens(typePDF) {
		document.Attachments(budget, send)
		reasons, work = document.Skipped(), document.Work()
	}
	archive.Walk("", content, budget, send)
	for _, skip := range budget.Skips() {
		reasons = append(reasons, skip.Reason)
	}
	for _, reason := range reasons {
		err = cmp.Or(err, members.NotInspected(problemOf(reason)))
	}
	return cmp.Or(err, members.Worked(work+budget.Spent()))
}
