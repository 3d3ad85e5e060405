package pipeline

import (
	"weir/rules/suppress"
	"weir/rules/verdict"
	"weir/sensor/inspect"
	"weir/sensor/match"
	"weir/sensor/tally"
)

// settle returns a record's final alerts: the models' and the rules', less the false alarms that
// analysts have marked. keep says that a rule wants the subject stored.
func (r *renderer) settle(rec *record, batch *inspect.Batch, alerts []verdict.Alert) (final []verdict.Alert, keep bool) {
	if len(alerts)+len(rec.hits) == 0 {
		return nil, false
	}
	key := &rec.flow.Key
	about := &suppress.Subject{File: rec.file, Source: key.IP(rec.from), Destination: key.IP(rec.from.Peer()), Inline: r.gate != nil}
	if rec.tx != nil {
		about.Request = &rec.tx.Request
	}
	var ofModels, ofRules int
	if !rec.isSubject() {
		alerts, _ = match.Settle(rec.hits, nil, nil)
	} else if alerts, ofModels = batch.Suppress(rec.ticket, about, alerts); len(rec.hits) > 0 {
		alerts, keep = match.Settle(rec.hits, batch.Findings(rec.ticket), alerts)
	}
	// A preview's request is judged again when it is whole.
	if alerts, ofRules = batch.Suppressions().Sift(about, alerts); rec.kind != recordPreview {
		r.tally.Counts[tally.FalseAlarms] += uint64(ofModels + ofRules)
	}
	return alerts, keep
}
