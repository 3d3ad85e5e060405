package match

import (
	"slices"
	"time"

	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/spare"
	"weir/rules/signature"
)

// The oddities of a rule that was given up on some data.
const (
	RegexpLimit  oddity.Name = "rule.regexp_limit"
	RetryLimit   oddity.Name = "rule.retry_limit"
	BlockDelayed oddity.Name = "rule.block_delayed"
)

// patience is how long, in packet time, a hit or a body's latest bytes wait for the end of their request or file.
const patience = int64(2 * time.Second)

// Output receives what a Matcher finds, on the Matcher's goroutine.
type Output interface {
	// Hits hands over hits that travel with no request or file. tx and e may be nil. If tx is
	// set, Observer.Transaction has not returned for it yet.
	Hits(f *flow.Flow, from packet.Side, tx *http1.Transaction, e event.Event, hits []Hit)
	// Block says that a drop or reject rule has matched on the current packet, before its hit is handed over.
	Block(f *flow.Flow, from packet.Side, action signature.Action)
	Oddity(f *flow.Flow, name oddity.Name, first bool)
	// InOrder runs change alone, and in packet order among all workers.
	InOrder(f *flow.Flow, change func())
}

// Matcher runs the rules on one worker's flows. It implements reassembly.Tap.
type Matcher struct {
	rules  *Rules
	out    Output
	engine *signature.Engine
	// view is what the engine looks at.
	view view
	// found holds the rules for single packets and bodies whose leads were in the stream bytes,
	// of which there were streamed, that the packet with the serial number bringer brought.
	found    []*signature.Rule
	streamed int
	bringer  uint64
	// segment is the stream data being parsed. shared is set if found has the leads in it of the rules for a body.
	segment []byte
	shared  bool
	shape   []byte

	coming      [2]anticipated
	spareStates spare.List[state]
	spareBodies spare.List[body]
}

// NewMatcher returns a Matcher. It may take over open flows from one of earlier Rules.
func (r *Rules) NewMatcher(out Output) *Matcher {
	m := &Matcher{rules: r, out: out}
	m.engine = r.set.NewEngine(func(change func()) { out.InOrder(m.view.flow, change) })
	m.engine.Subject, m.engine.FlowID = &m.view, func() uint64 { return m.view.flow.ID() }
	return m
}

// look turns the engine to one direction of a flow.
func (m *Matcher) look(f *flow.Flow, st *state, from packet.Side) *side {
	s := &st.sides[from]
	m.view.flow, m.view.state, m.view.from, m.view.packet, m.view.tx = f, st, from, nil, nil
	m.engine.Scope, m.engine.Memory, m.engine.Now, m.engine.Bytes = &s.scope, &st.memory, f.Current.Time, f.PayloadBytes+st.decoded
	return s
}

// enter is look, after the rules for a direction's opening. It returns nil if the flow is not inspected.
func (m *Matcher) enter(f *flow.Flow, st *state, from packet.Side) *side {
	s := m.look(f, st, from)
	if !s.opened && st.passed == nil {
		s.opened = true
		m.engine.Open(false)
		m.collect(pending{})
	}
	if !s.named && s.scope.App != 0 && st.passed == nil {
		s.named = true
		m.engine.Open(true)
		m.collect(pending{})
	}
	if st.passed != nil {
		return nil
	}
	return s
}

// pending is a hit that has not been handed over.
type pending struct {
	rule *signature.Rule
	tx   *http1.Transaction
	// event is what the rule matched on, if not tx.
	event event.Event
	// body is the content that the rule matched on, while that is still open.
	body  *body
	stamp packet.Stamp
	from  packet.Side
	waits awaited
}

// awaited is what a hit is handed over with.
type awaited uint8

const (
	packetEnd awaited = iota
	requestEnd
	fileEnd
	// thisFile is for a hit that was found, or confirmed, at a file's end.
	thisFile
)

// isProvisional reports whether the hit means nothing without its request or file.
func (p *pending) isProvisional() bool {
	return p.rule.Models != nil || p.rule.AwaitsFile() && p.waits == fileEnd
}

// collect takes the engine's hits on what it is looking at, which are to be like template.
// It reports whether a pass rule was among them.
func (m *Matcher) collect(template pending) (passed bool) {
	if m.engine.GaveUp != 0 {
		m.reportSurrender()
	}
	f, st := m.view.flow, m.view.state
	for _, r := range m.engine.Hits {
		p := template
		p.rule, p.stamp, p.from, p.tx = r, f.Current, m.view.from, m.view.tx
		switch {
		case p.isProvisional():
		case r.Silent && r.Action == signature.Alert && !r.Stores:
			continue
		case r.Action == signature.Pass:
			if passed, st.isBlocked = true, false; r.PassesFlow() {
				st.passed = r
			}
			st.pending = slices.DeleteFunc(st.pending, func(other pending) bool { return other.stamp == f.Current })
			continue
		case r.Action.Blocks():
			st.blocked, st.blockedFrom, st.isBlocked = r.Action, p.from, true
		}
		st.pending = append(st.pending, p)
	}
	m.engine.Hits = m.engine.Hits[:0]
	return passed
}

func (m *Matcher) reportSurrender() {
	for i, name := range [...]oddity.Name{RegexpLimit, RetryLimit, BlockDelayed} {
		if reason := signature.Surrender(1 << i); m.engine.GaveUp&reason != 0 {
			m.out.Oddity(m.view.flow, name, m.view.state.gaveUp&reason == 0)
			m.view.state.gaveUp |= reason
		}
	}
	m.engine.GaveUp = 0
}

// take removes the pending hits that are due, and returns them.
func (st *state) take(isDue func(*pending) bool) (due []pending) {
	waiting := st.pending[:0]
	for i := range st.pending {
		if isDue(&st.pending[i]) {
			due = append(due, st.pending[i])
		} else {
			waiting = append(waiting, st.pending[i])
		}
	}
	clear(st.pending[len(waiting):])
	st.pending = waiting
	return due
}

// handOver gives the Output any block, and then the pending hits that are due.
func (m *Matcher) handOver(f *flow.Flow, st *state, isDue func(*pending) bool) {
	if st.isBlocked {
		st.isBlocked = false
		m.out.Block(f, st.blockedFrom, st.blocked)
	}
	if len(st.pending) == 0 {
		return
	}
	for _, p := range st.take(isDue) {
		if !p.isProvisional() {
			m.out.Hits(f, p.from, p.tx, p.event, []Hit{{p.rule}})
		}
	}
}

// hitsFor removes and returns the hits that waited for a request or a file.
func (st *state) hitsFor(end awaited, tx *http1.Transaction, from packet.Side) (hits []Hit) {
	if len(st.pending) > 0 {
		for _, p := range st.take(func(p *pending) bool { return p.waits == end && p.tx == tx && p.from == from && p.body == nil }) {
			hits = append(hits, Hit{p.rule})
		}
	}
	if st.passed != nil {
		hits = append(hits, Hit{st.passed})
	}
	return hits
}
