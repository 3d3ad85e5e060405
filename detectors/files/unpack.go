package files

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"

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
func newBudget(file *plugin.File, size int) *archive.Budget {
	limits := archive.DefaultLimits()
	// A large member of a small archive must not get what its own size would earn.
	if file.Work > 0 {
		limits.TotalSize = min(limits.TotalSize, max(archive.RatioFloor, int64(file.Work)))
	}
	return archive.NewBudget(limits, int64(size))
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
	budget := newBudget(file, len(content))
	out := sender{members: members, budget: budget, room: cmp.Or(int64(file.Room), math.MaxInt64)}
	var reasons []archive.Reason
	var work int64
	if document := documentIn(file, content, pdf.ReadAttachments); document != nil && d.opens(typePDF) {
		document.Attachments(budget, out.send)
		reasons, work = document.Skipped(), document.Work()
	}
	archive.Walk("", content, budget, out.send)
	for _, skip := range budget.Skips() {
		reasons = append(reasons, skip.Reason)
	}
	for _, reason := range reasons {
		err = cmp.Or(err, members.NotInspected(problemOf(reason)))
	}
	return cmp.Or(err, members.Worked(work+budget.Spent()))
}

// sampleSize is enough for the sensor to tell what a member is. It is too much for an answer to Judge,
// where the room is not known, so the outcome is the same whichever way the members go.
const sampleSize = 2 * plugin.PiecesPerFile

// sender hands members to the sensor, which has room for that many more bytes of them.
type sender struct {
	members *plugin.Members
	budget  *archive.Budget
	room    int64
}

func (s *sender) send(m *archive.Member) {
	var err error
	if m.Size > max(s.room, sampleSize) && !isRead(m.Head()) {
		// It cannot come whole, and so matches no list. The room is better left to the members that follow.
		s.room -= sampleSize
		err = cmp.Or(s.members.Add(m.Name, sample{m}), s.members.NotInspected(judge.TooLarge))
	} else {
		s.room -= min(s.room, m.Size)
		err = s.members.Add(m.Name, m)
	}
	if err != nil {
		s.budget.Exhaust()
	}
}

// isRead reports whether a file with this start is judged or opened even if it is cut short.
func isRead(head []byte) bool {
	return bytes.HasPrefix(head, []byte("MZ")) || pdf.Is(head) || archive.Begins(head)
}

// sample is the start of a member, which then counts as cut short.
type sample struct{ member *archive.Member }

func (s sample) WriteTo(w io.Writer) (int64, error) {
	written, err := s.member.WriteStart(w, sampleSize)
	return written, cmp.Or(err, error(archive.TooLarge))
}
