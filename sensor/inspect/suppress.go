package inspect

import (
	"slices"

	"weir/rules/suppress"
	"weir/rules/verdict"
)

// Suppressions returns those in force now.
func (in *Inspector) Suppressions() *suppress.Set { return in.suppressions.Current() }

// Suppressions returns those in force now.
func (b *Batch) Suppressions() *suppress.Set { return b.suppressions.Current() }

// Suppress takes the alerts of a subject's Verdict, and returns those that no suppression silences,
// with the number that went. From then on, Findings too leaves out those in suppressed fields.
func (b *Batch) Suppress(ticket Ticket, about *suppress.Subject, alerts []verdict.Alert) (kept []verdict.Alert, suppressed int) {
	set, kept := b.Suppressions(), alerts
	var raised []uint32
	for i := range alerts {
		raised = append(raised, alerts[i].SID)
	}
	// Evidence is bounded and names a value once, so striking fields from it could hide a second attack.
	if excused := set.Excuses(about); excused != nil {
		b.docket.Excuse(ticket, excused)
		kept, _ = b.Verdict(ticket)
	}
	kept, _ = set.Sift(about, kept)
	// An alert of another class may have taken the place of one that went.
	for _, sid := range raised {
		if !slices.ContainsFunc(kept, func(a verdict.Alert) bool { return a.SID == sid }) {
			suppressed++
		}
	}
	return kept, suppressed
}
