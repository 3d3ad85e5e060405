package match

import (
	"slices"

	"weir/detectors/finding"
	"weir/reassembly/subject"
	"weir/rules/signature"
	"weir/rules/verdict"
)

// Hit is a rule that matched, as far as can be said without the models.
type Hit struct{ Rule *signature.Rule }

// Settle returns a subject's final alerts, from its hits, all its findings and the alerts
// of models and hash lists, which it may change. store says that a filestore rule matched.
func Settle(hits []Hit, findings []finding.Finding, alerts []verdict.Alert) (final []verdict.Alert, store bool) {
	var own []verdict.Alert
	for _, hit := range hits {
		r := hit.Rule
		evidence, holds := r.Models.Settle(findings)
		switch {
		case !holds:
		case r.Action == signature.Pass && r.Models != nil:
			// What was blocked before the models answered must still be told.
			return settleBlocked(hits), false
		case r.Action == signature.Pass:
			alerts = nil
		default:
			// A rule that waits for models blocks through its alert, so it must have one.
			if store = store || r.Stores; !r.Silent || r.Action.Blocks() && r.Models != nil {
				own = append(own, alertOf(r, evidence))
			}
		}
	}
	relate(own, alerts)
	relate(alerts, own)
	return append(alerts, own...), store
}

func settleBlocked(hits []Hit) []verdict.Alert {
	alerts, _ := Settle(slices.DeleteFunc(slices.Clone(hits), func(h Hit) bool { return !h.Rule.Action.Blocks() || h.Rule.Models != nil }), nil, nil)
	return alerts
}

func alertOf(r *signature.Rule, evidence []*finding.Finding) verdict.Alert {
	alert := verdict.Alert{
		GID: r.GID, SID: r.SID, Rev: r.Rev, Signature: subject.Text([]byte(r.Message)), Category: r.Category, Severity: r.Priority,
		Basis: []string{verdict.BasisSignature}, Score: 1, Target: r.Target,
	}
	if alert.Metadata, alert.References = r.Details(); r.Action.Blocks() {
		alert.Action = r.Action.String()
	}
	if len(evidence) > 0 {
		alert.Basis, alert.Score = append(alert.Basis, verdict.BasisModel), 0
	}
	for _, f := range evidence {
		e := verdict.EvidenceOf(*f)
		alert.Evidence, alert.Score = append(alert.Evidence, e), max(alert.Score, e.Score)
	}
	return alert
}

// relate makes each of some alerts refer to the others.
func relate(some, others []verdict.Alert) {
	const enough = 32
	for i := range some {
		for j := range others[:min(len(others), enough)] {
			some[i].Related = append(some[i].Related, others[j].SID)
		}
	}
}
