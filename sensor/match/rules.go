// Package match runs signatures on flows. It turns what reassembly finds into the buffers
// that rules name, and keeps each flow's state between them.
package match

import (
	"errors"
	"io"
	"net/netip"

	"weir/detectors/finding"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/rules/signature"
	"weir/rules/verdict"
	"weir/sensor/config"
)

// Rules are the loaded signatures. All workers share them.
type Rules struct {
	// Loaded and LeftOut count rules.
	Loaded, LeftOut int
}

// Load reads the configured rules, and returns nil if none are configured. warn gets lines for the user.
func Load(c *config.Rules, home config.HomeNet, warn func(line string)) (*Rules, error) {
	if len(c.Files) == 0 {
		return nil, nil
	}
	return nil, errors.New("signatures are not supported yet")
}

// Needs says what must be worked out and kept of each file. r may be nil.
func (r *Rules) Needs() (md5, sha1, content bool) { return false, false, false }

// Hit is a rule that matched.
type Hit struct{ Rule *signature.Rule }

// Output receives what a Matcher finds, on the Matcher's goroutine.
type Output interface {
	// Hits hands over hits that belong to no request or file. tx and e may be nil. If tx is
	// set, Observer.Transaction has not returned for it yet.
	Hits(f *flow.Flow, from packet.Side, tx *http1.Transaction, e event.Event, hits []Hit)
	// Block says that a drop or reject rule has matched on the current packet. Its hit follows.
	Block(f *flow.Flow, from packet.Side, action signature.Action)
	Oddity(f *flow.Flow, name oddity.Name, first bool)
	// InOrder runs change alone, and in packet order among all workers.
	InOrder(change func())
}

// Matcher runs the rules on one worker's flows. It implements reassembly.Tap.
type Matcher struct{}

// NewMatcher returns a Matcher. It may take over open flows from one of earlier Rules.
func (r *Rules) NewMatcher(out Output) *Matcher { return &Matcher{} }

// Packet implements reassembly.Tap.
func (m *Matcher) Packet(f *flow.Flow, p *packet.Packet) {}

// Stream implements reassembly.Tap.
func (m *Matcher) Stream(f *flow.Flow, from packet.Side, data []byte) {}

// Head is called when a request's head, or a final response's, is complete.
func (m *Matcher) Head(f *flow.Flow, from packet.Side, tx *http1.Transaction) {}

// Content implements reassembly.Tap.
func (m *Matcher) Content(f *flow.Flow, from packet.Side, tx *http1.Transaction) io.WriteCloser {
	return nil
}

// Part is Content for a file within a multipart request.
func (m *Matcher) Part(f *flow.Flow, from packet.Side, tx *http1.Transaction) io.WriteCloser {
	return nil
}

// Wants implements reassembly.Tap.
func (m *Matcher) Wants(f *flow.Flow) bool { return false }

// Held returns the bytes of memory that a flow's state takes.
func (m *Matcher) Held(f *flow.Flow) int { return 0 }

// Request returns the hits on a complete request.
func (m *Matcher) Request(f *flow.Flow, tx *http1.Transaction) []Hit { return nil }

// File returns the hits on a file. tx is nil unless HTTP carried it.
func (m *Matcher) File(f *flow.Flow, tx *http1.Transaction, from packet.Side, file *subject.File) []Hit {
	return nil
}

// Transaction is the last call about tx.
func (m *Matcher) Transaction(f *flow.Flow, tx *http1.Transaction) {}

// Event inspects a message of a protocol other than HTTP.
func (m *Matcher) Event(f *flow.Flow, from packet.Side, e event.Event) {}

// FlowEnd is the last call about f.
func (m *Matcher) FlowEnd(f *flow.Flow) {}

// Settle returns a subject's final alerts, from its hits, all its findings and the alerts
// of models and hash lists. store says that a filestore rule matched.
func Settle(hits []Hit, findings []finding.Finding, alerts []verdict.Alert) (final []verdict.Alert, store bool) {
	return alerts, false
}

// Gate applies thresholds and suppressions to alerts in packet order. It is not safe for concurrent use.
type Gate struct{}

// NewGate reads threshold.config. rules may be nil.
func NewGate(c *config.Rules, home config.HomeNet, rules *Rules) (*Gate, error) { return &Gate{}, nil }

// Admit reports whether an alert at a packet time, in nanoseconds, is to be written.
func (g *Gate) Admit(alert *verdict.Alert, source, destination netip.Addr, flowID uint64, now int64) bool {
	return true
}
