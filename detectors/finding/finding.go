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
	Alerts bool
	// Reserve is set if the finding counts only once those that alert on its value are suppressed.
	Reserve bool
	Reasons []string

	// Member is set for a finding on a file inside the subject.
	Member *Member
	// Listing is set if the finding is that a member is on a block list. There is then no Threat.
	Listing *Listing
	// Family is the family of malware that the file resembles, if the finding names one.
	Family string
	// Episode may be set for a finding on a host.
	Episode *plugin.Episode

	// The rest is set for a finding on a value, and is not redacted.
	Field      string
	Place      plugin.Place
	Value      []byte
	Start, End int
	Steps      []string
}

// Member is a file inside another.
type Member struct {
	// Path has its name in each container, from the outermost in. It is not trusted, nor valid text.
	Path   []string
	SHA256 [32]byte
}

// Listing is an entry of a block list.
type Listing struct{ Algorithm, Hash, Label, Source string }
