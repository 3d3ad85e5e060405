// Package finding holds what detectors say of a subject, as a plain type.
package finding

import "weir/detectors/plugin"

// Finding is one detector's opinion on a subject or on one of its values.
type Finding struct {
	Detector, Model  string
	Threat           *plugin.Threat
	Score, Threshold float64
	// Alerts is set if the finding reaches its threshold and no reviewer spoke after it.
	// Otherwise it is only evidence.
	Alerts  bool
	Reasons []string

	// The rest is set for a finding on a value, and is not redacted.
	Field      string
	Place      plugin.Place
	Value      []byte
	Start, End int
	Steps      []string
}
