package verdict

import (
	"bytes"
	"encoding/hex"
	"math"
	"regexp"
	"sync"

	"weir/detectors/finding"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

// Evidence is a finding or a hash match as it is logged: bounded, redacted and valid UTF-8.
type Evidence struct {
	Detector  string  `json:"detector"`
	Model     string  `json:"model,omitempty"`
	Class     string  `json:"class,omitempty"`
	Score     float64 `json:"score"`
	Threshold float64 `json:"threshold"`
	// EvidenceOnly is set for a finding on a file that reaches its threshold, but may not alert alone.
	EvidenceOnly bool   `json:"evidence_only,omitempty"`
	Family       string `json:"family,omitempty"`

	// Member is the path of the file inside the subject that this is about: its name in each container.
	Member       []string `json:"member,omitempty"`
	MemberSHA256 string   `json:"member_sha256,omitempty"`

	Field   string `json:"field,omitempty"`
	Excerpt string `json:"excerpt,omitempty"`
	Value   string `json:"value,omitempty"`
	// Span is where Excerpt stands in Value, in bytes.
	Span    []int    `json:"span,omitempty"`
	Steps   []string `json:"steps,omitempty"`
	Reasons []string `json:"reasons,omitempty"`

	Algorithm string `json:"algorithm,omitempty"`
	Hash      string `json:"hash,omitempty"`
	Label     string `json:"label,omitempty"`
	Source    string `json:"source,omitempty"`

	Episode *Episode `json:"episode,omitempty"`
}

func rounded(score float64) float64 { return math.Round(score*1e4) / 1e4 }

// EvidenceOf returns a finding as it may be logged.
func EvidenceOf(f finding.Finding) Evidence {
	e := Evidence{
		Detector: f.Detector, Model: f.Model, Class: f.Threat.GetClass(), Score: rounded(f.Score), Threshold: rounded(f.Threshold),
		Field: subject.Text([]byte(f.Field)), Steps: f.Steps, Reasons: f.Reasons, Family: f.Family, Episode: episodeOf(f.Episode),
	}
	if f.Listing != nil {
		e.Algorithm, e.Hash, e.Label, e.Source = f.Listing.Algorithm, f.Listing.Hash, f.Listing.Label, f.Listing.Source
	}
	if f.Member != nil {
		e.MemberSHA256 = hex.EncodeToString(f.Member.SHA256[:])
		for _, name := range f.Member.Path {
			e.Member = append(e.Member, subject.Text([]byte(name)))
		}
	}
	if f.Value == nil {
		e.EvidenceOnly = !f.Alerts && f.Score >= f.Threshold
		return e
	}
	before, guilty, after := f.Value[:f.Start], f.Value[f.Start:f.End], f.Value[f.End:]
	if mayHoldSecret(&f) {
		before, guilty, after, e.Reasons = masked(before), withoutTokens(guilty), masked(after), nil
		for _, reason := range f.Reasons {
			e.Reasons = append(e.Reasons, string(withoutTokens([]byte(reason))))
		}
	}
	prefix := subject.Text(before)
	e.Excerpt = subject.Text(guilty)
	e.Value, e.Span = prefix+e.Excerpt+subject.Text(after), []int{len(prefix), len(prefix) + len(e.Excerpt)}
	return e
}

// mayHoldSecret errs on the side of hiding. Only what the http event logs anyway is always shown.
func mayHoldSecret(f *finding.Finding) bool {
	switch f.Place {
	case plugin.Place_PLACE_TEXT, plugin.Place_PLACE_PATH, plugin.Place_PLACE_QUERY,
		plugin.Place_PLACE_REFERER, plugin.Place_PLACE_USER_AGENT, plugin.Place_PLACE_FILENAME:
		return false
	case plugin.Place_PLACE_BODY:
		// A window of an unnamed body may begin just after the word "password".
		return f.Field == "body" || hintsAtSecret(f.Field) || hintsAtSecret(string(f.Value)) ||
			isLoneWord(f.Value[:f.Start]) || isLoneWord(f.Value[f.End:])
	}
	return true
}

// isLoneWord tells what could be a password, under a name in any language, from prose and from a digit or two.
func isLoneWord(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) >= 4 && !bytes.ContainsAny(text, " \t\n")
}

var longRun = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9]{12,}`) })

// withoutTokens hides long runs with digits in them, which a span may take in between two guilty parts.
func withoutTokens(text []byte) []byte {
	return longRun().ReplaceAllFunc(text, func(run []byte) []byte {
		if bytes.ContainsAny(run, "0123456789") {
			return masked(run)
		}
		return run
	})
}

// masked hides text and its length.
func masked(text []byte) []byte {
	if len(bytes.TrimSpace(text)) == 0 {
		return text
	}
	return []byte("***")
}
