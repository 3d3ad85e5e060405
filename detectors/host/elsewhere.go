package host

import (
	"os"

	"weir/detectors/plugin"
)

// CheckDescription holds a description that came from elsewhere to the rules for a process's.
func CheckDescription(d *plugin.Description) error { return checkDescription(d) }

// Part is some of a batch's subjects, to be judged apart from the rest.
type Part struct {
	Batch   *plugin.Batch
	Spooled []*os.File
	origin  map[subject]subject
}

// Select returns the subjects of a kind from first up to end.
func Select(batch *plugin.Batch, spooled []*os.File, kind plugin.Subject, first, end int) Part {
	var chosen []subject
	for index := first; index < end; index++ {
		chosen = append(chosen, subject{kind, uint32(index)})
	}
	return newPart(work{batch, spooled}, chosen)
}

// Remainder returns all subjects but the files whose entry in done is set.
func Remainder(batch *plugin.Batch, spooled []*os.File, done []bool) Part {
	whole := work{batch, spooled}
	var chosen []subject
	for _, s := range whole.subjects() {
		if s.kind != plugin.Subject_SUBJECT_FILE || !done[s.index] {
			chosen = append(chosen, s)
		}
	}
	return newPart(whole, chosen)
}

func newPart(whole work, chosen []subject) Part {
	part, origin := whole.part(chosen)
	return Part{part.batch, part.spooled, origin}
}

// Admit checks an answer on the part as one from a process is checked, and if it passes adds it to whole.
func (p Part) Admit(answer *plugin.Judgement, by *plugin.Description, whole *Result) error {
	err := admit(answer, p.Batch, by)
	if err == nil {
		p.Add(Result{Findings: answer.Findings, Remarks: answer.Remarks}, whole)
	}
	return err
}

// Add moves the result on the part into that on the whole batch.
func (p Part) Add(result Result, whole *Result) {
	for _, finding := range result.Findings {
		finding.Index = p.origin[subjectOf(finding)].index
	}
	for _, remark := range result.Remarks {
		remark.Index = p.origin[subject{plugin.Subject_SUBJECT_FILE, remark.Index}].index
	}
	for _, report := range result.Hosts {
		report.Index = p.origin[subject{plugin.Subject_SUBJECT_HOST, report.Index}].index
	}
	for _, failure := range result.Failed {
		failure.Index = p.origin[subject{failure.Subject, failure.Index}].index
		whole.Failed = append(whole.Failed, failure)
	}
	whole.Findings, whole.Remarks = append(whole.Findings, result.Findings...), append(whole.Remarks, result.Remarks...)
	whole.Hosts = append(whole.Hosts, result.Hosts...)
}
