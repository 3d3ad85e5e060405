package match

import (
	"slices"
	"time"
	"unsafe"

	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/rules/signature"
	"weir/rules/signature/netset"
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

	spareStates []*state
	spareBodies []*body
}

// NewMatcher returns a Matcher. It may take over open flows from one of earlier Rules.
func (r *Rules) NewMatcher(out Output) *Matcher {
	m := &Matcher{rules: r, out: out}
	m.engine = r.set.NewEngine(func(change func()) { out.InOrder(m.view.flow, change) })
	m.engine.Subject, m.engine.FlowID = &m.view, func() uint64 { return m.view.flow.ID() }
	return m
}

// state is what is kept of a flow.
type state struct {
	// The sides' scopes were worked out for these.
	rules        *Rules
	app, carried flow.App
	client       packet.Side
	// stale is set if a window awaits its first search.
	stale bool
	// unparsed is set once it is known that no protocol will be found.
	unparsed bool
	// encrypted is set once the payload is no longer inspected.
	encrypted bool
	gaveUp    signature.Surrender
	// blocked is the action of a rule that blocks the current packet, if isBlocked is set.
	blocked     signature.Action
	blockedFrom packet.Side
	isBlocked   bool
	// passed is the rule that has ended inspection.
	passed *signature.Rule

	// decoded counts the bytes of bodies that did not stand in the stream as they are.
	decoded uint64
	pending []pending
	bodies  []*body
	memory  signature.Memory
	sides   [2]side
	// These are the latest events. onHello holds the rules that matched on hello.
	dns     *event.DNS
	hello   *event.ClientHello
	tls     *event.TLS
	onHello []*signature.Rule
	// eventsHeld is the bytes of memory that those events take.
	eventsHeld int
}

// idle is the state of a flow that no rule can match any more. Its type tells so, which spares
// each of the flow's packets a read from memory that is seldom in the cache.
type idle state

// side is one direction of a flow.
type side struct {
	// opened and named are set once the rules for the first packet, and for the protocol, have run.
	opened, named bool
	// ended is set if an HTTP message has ended in the latest segment.
	ended bool
	// bodyEnded is set if the latest segment ends with a body's bytes.
	bodyEnded            bool
	sawBanner, sawNewKey bool
	header               signature.HeaderRules
	payload              signature.Groups
	window               signature.Window
	scope                signature.Scope
	// streamed counts the stream's bytes, and segment is the size of the latest piece.
	streamed int64
	segment  int
	// onHead holds the rules that matched on the latest HTTP head, after which the flow had bitsAtHead bits.
	onHead     []*signature.Rule
	bitsAtHead int
	// possible holds the rules that the head of the message in surveyed leaves possible.
	possible []*signature.Rule
	surveyed *http1.Transaction
	// latest tells a packet's duplicate.
	latest fingerprint
}

var apps = func() (known [flow.Apps]signature.App) {
	for app := flow.HTTP2; app < flow.Apps; app++ {
		known[app] = signature.AppNamed(app.String())
	}
	known[flow.HTTP] = signature.AppNamed("http1")
	return known
}()

// state returns a flow's state, brought up to date with the rules and with what is known of the flow.
func (m *Matcher) state(f *flow.Flow) *state {
	st, awake := f.Matching.(*state)
	if !awake {
		resting, known := f.Matching.(*idle)
		if st = (*state)(resting); !known {
			st = reuse(&m.spareStates)
		}
		f.Matching = st
	}
	if st.stale || st.rules != m.rules || st.app != f.App || st.carried != f.Carried || st.client != f.Client {
		m.rescope(f, st)
	}
	return st
}

func reuse[T any](spare *[]*T) *T {
	last := len(*spare) - 1
	if last < 0 {
		return new(T)
	}
	item := (*spare)[last]
	*spare = (*spare)[:last]
	return item
}

func keep[T any](spare *[]*T, item *T) {
	const maxSpare = 1024
	if len(*spare) < maxSpare {
		*spare = append(*spare, item)
	}
}

func (m *Matcher) rescope(f *flow.Flow, st *state) {
	reloaded := st.rules != m.rules
	st.rules, st.app, st.carried, st.client, st.stale = m.rules, f.App, f.Carried, f.Client, false
	for i := range st.sides {
		s, from := &st.sides[i], packet.Side(i)
		if s.surveyed = nil; reloaded {
			s.opened, s.named, st.passed, st.encrypted = false, false, nil, false
			s.window.Forget()
			s.scope = signature.Scope{Source: netset.Address(f.Key.IP(from)), Destination: netset.Address(f.Key.IP(from.Peer())), Proto: f.Key.Proto, IPv6: f.Key.Version == 6}
			if f.HasPorts() {
				s.scope.SourcePort, s.scope.DestinationPort = f.Key.Port[from], f.Key.Port[from.Peer()]
			}
		}
		if s.scope.ToServer, s.scope.App = from == f.Client, apps[f.App]|apps[f.Carried]; s.scope.App == 0 && st.unparsed {
			s.scope.App = signature.AppNamed("failed")
		}
		m.engine.Prepare(&s.scope)
		s.header, s.payload = m.engine.HeaderRules(&s.scope), m.engine.Groups(signature.Payload, &s.scope)
		if len(s.window.Bytes()) > 0 {
			m.look(f, st, from)
			m.found = m.engine.Rescan(&s.window, &s.payload, m.found)
		}
	}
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
	st.pending = slices.DeleteFunc(st.pending, func(p pending) bool {
		if !isDue(&p) {
			return false
		}
		due = append(due, p)
		return true
	})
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

// Wants implements reassembly.Tap.
func (m *Matcher) Wants(f *flow.Flow) bool {
	st := m.state(f)
	if f.App == flow.Unknown && !st.unparsed {
		st.unparsed = true
		m.rescope(f, st)
	}
	for i := range st.sides {
		s := &st.sides[i]
		if st.passed == nil && (!s.opened || !s.named || s.header.Lasting || !st.encrypted && !s.payload.Empty() || f.App == flow.SSH && !s.sawBanner) {
			return true
		}
	}
	m.emptyWindows(st)
	if len(st.pending)+len(st.bodies) == 0 {
		st.dns, st.hello, st.tls, st.eventsHeld = nil, nil, nil, 0
		f.Matching = (*idle)(st)
	}
	return false
}

// Held implements reassembly.Tap.
func (m *Matcher) Held(f *flow.Flow) int {
	st, awake := f.Matching.(*state)
	held := int(unsafe.Sizeof(*st))
	if !awake {
		return held
	}
	held += st.eventsHeld + st.memory.Held() + cap(st.pending)*int(unsafe.Sizeof(pending{})) + st.sides[0].window.Held() + st.sides[1].window.Held()
	for _, b := range st.bodies {
		held += b.held()
	}
	return held
}

// FlowEnd is the last call about f.
func (m *Matcher) FlowEnd(f *flow.Flow) {
	st := m.state(f)
	for from := range packet.Side(2) {
		m.evaluateStream(f, st, from, signature.Ended)
	}
	m.emptyWindows(st)
	m.handOver(f, st, func(*pending) bool { return true })
	*st = state{bodies: st.bodies[:0], sides: [2]side{{window: st.sides[0].window, possible: st.sides[0].possible}, {window: st.sides[1].window, possible: st.sides[1].possible}}}
	f.Matching = nil
	keep(&m.spareStates, st)
}
