package inspect

import (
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
	// Evidence is bounded and names a value once, so striking fields from it could hide a second attack.
	if excused := set.Excuses(about); excused != nil {
		b.docket.Excuse(ticket, excused)
		kept, _ = b.Verdict(ticket)
	}
	kept, _ = set.Sift(about, kept)
	return kept, max(0, len(alerts)-len(kept))
}
