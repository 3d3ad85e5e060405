// Package verdict turns findings and hash matches into alerts.
package verdict

import (
	"slices"

	"weir/detectors/finding"
	"weir/rules/hashes"
)

// ListedFileSID is the alert for a file on a block list.
const ListedFileSID = 1990900

// What an alert rests on.
const (
	BasisModel     = "ml"
	BasisHash      = "hash"
	BasisSignature = "signature"
)

// Alert is one kind of threat in one subject.
type Alert struct {
	SID       uint32   `json:"signature_id"`
	Signature string   `json:"signature"`
	Category  string   `json:"category"`
	Severity  uint32   `json:"severity"`
	Basis     []string `json:"basis"`
	// Score is the highest among the findings that raised the alert, and 1 for a listed hash.
	Score    float64    `json:"score"`
	Evidence []Evidence `json:"findings"`

	// The rest is set only where rules are loaded. A GID or Rev of 0 stands for 1.
	GID uint32 `json:"gid,omitempty"`
	Rev uint32 `json:"rev,omitempty"`
	// Action is empty, "drop" or "reject".
	Action string `json:"action,omitempty"`
	// Metadata is the rule's own, and must not be changed.
	Metadata   map[string][]string `json:"metadata,omitempty"`
	References []string            `json:"references,omitempty"`
	// Target is empty, "src_ip" or "dest_ip".
	Target string `json:"target,omitempty"`
	// Related holds the SIDs of the other kind of alert, by rule or by detector, on the same subject.
	Related []uint32 `json:"related,omitempty"`
}

// Decide returns a subject's alerts. match is nil unless the subject is a file on a list.
//
// An allow list beats every model. A block list needs none: if the file or one of its members is
// listed, there is one alert, with all the findings. Otherwise each class with a finding that
// alerts raises one alert, which carries the class's findings.
func Decide(findings []finding.Finding, match *hashes.Match) []Alert {
	if match != nil {
		if match.Allowed {
			return nil
		}
		findings = slices.Concat([]finding.Finding{Listed(match)}, findings)
	}
	if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Listing != nil }) {
		return []Alert{listedFile(findings)}
	}
	var alerts []Alert
	var classes []string
	for _, lead := range findings {
		if !lead.Alerts || slices.Contains(classes, lead.Threat.Class) {
			continue
		}
		classes = append(classes, lead.Threat.Class)
		alert := Alert{SID: lead.Threat.Sid, Signature: lead.Threat.Signature, Category: lead.Threat.Category, Severity: lead.Threat.Severity, Basis: []string{BasisModel}}
		for _, f := range findings {
			if f.Threat.Class == lead.Threat.Class {
				if alert.Evidence = append(alert.Evidence, EvidenceOf(f)); f.Alerts {
					alert.Score = max(alert.Score, rounded(f.Score))
				}
			}
		}
		alerts = append(alerts, alert)
	}
	return alerts
}

// Listed returns the finding that a file is on a block list.
func Listed(match *hashes.Match) finding.Finding {
	listing := &finding.Listing{Algorithm: match.Algorithm, Hash: match.Hash, Label: match.Label, Source: match.Source}
	return finding.Finding{Detector: "hashes", Score: 1, Threshold: 1, Alerts: true, Listing: listing}
}

func listedFile(findings []finding.Finding) Alert {
	alert := Alert{
		SID: ListedFileSID, Signature: "WEIR File matches a hash on a block list", Category: "A Network Trojan was detected",
		Severity: 1, Basis: []string{BasisHash}, Score: 1,
	}
	var byModels []Evidence
	for _, f := range findings {
		if f.Listing != nil {
			alert.Evidence = append(alert.Evidence, EvidenceOf(f))
		} else if byModels = append(byModels, EvidenceOf(f)); f.Alerts && len(alert.Basis) == 1 {
			alert.Basis = append(alert.Basis, BasisModel)
		}
	}
	alert.Evidence = append(alert.Evidence, byModels...)
	return alert
}

// ModelOnly reports whether the alert rests on models alone.
func (a *Alert) ModelOnly() bool { return len(a.Basis) == 1 && a.Basis[0] == BasisModel }

// Detectors lists the detectors that gave evidence.
func (a *Alert) Detectors() (names []string) {
	for _, e := range a.Evidence {
		if !slices.Contains(names, e.Detector) {
			names = append(names, e.Detector)
		}
	}
	return names
}
