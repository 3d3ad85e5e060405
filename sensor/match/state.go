package match

import (
	"unsafe"

	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
	"weir/rules/signature"
	"weir/rules/signature/netset"
)

// history is what cannot be worked out again of a flow.
type history struct {
	// rules are those that have opened the flow, and passed is the one that has ended its inspection.
	rules  *Rules
	passed *signature.Rule
	memory signature.Memory
	// decoded counts the bytes of bodies that did not stand in the stream as they are.
	decoded uint64
	// unparsed is set once it is known that no protocol will be found.
	unparsed bool
	// encrypted is set once the payload is no longer inspected.
	encrypted bool
	gaveUp    signature.Surrender
}

// sideHistory is that for one direction.
type sideHistory struct {
	// streamed counts the stream's bytes.
	streamed int64
	// latest tells a packet's duplicate.
	latest fingerprint
	// opened and named are set once the rules for the first packet, and for the protocol, have run.
	opened, named        bool
	sawBanner, sawNewKey bool
}

// state is what is kept of a flow while rules may match it.
type state struct {
	history
	// If scoped is set, the sides' scopes were worked out for these, and their windows have been searched.
	app, carried flow.App
	client       packet.Side
	scoped       bool
	// blocked is the action of a rule that blocks the current packet, if isBlocked is set.
	blocked     signature.Action
	blockedFrom packet.Side
	isBlocked   bool

	pending []pending
	bodies  []*body
	sides   [2]side
	// These are the latest events. onHello holds the rules that matched on hello.
	dns     *event.DNS
	hello   *event.ClientHello
	tls     *event.TLS
	onHello []*signature.Rule
	// eventsHeld is the bytes of memory that those events take.
	eventsHeld int
}

// side is one direction of a flow.
type side struct {
	sideHistory
	// ended is set if an HTTP message has ended in the latest segment.
	ended bool
	// bodyEnded is set if the latest segment ends with a body's bytes.
	bodyEnded bool
	records   records
	header    signature.HeaderRules
	payload   signature.Groups
	window    signature.Window
	scope     signature.Scope
	// segment is the size of the stream's latest piece.
	segment int
	// onHead holds the rules that matched on the latest HTTP head, after which the flow had bitsAtHead bits.
	onHead     []*signature.Rule
	bitsAtHead int
	// possible holds the rules that the head of the message in surveyed leaves possible.
	possible []*signature.Rule
	surveyed *http1.Transaction
}

// resting is all that is kept of a flow that is idle or closed. Its type tells which, and so spares
// each of the flow's packets a read from memory that is seldom in the cache.
type resting struct {
	history
	sides [2]sideHistory
}

type (
	// No rule can match an idle flow any more.
	idle resting
	// Rules can match a closed flow only if it is sent a SYN or a payload.
	closed resting
)

func restingOf(f *flow.Flow) *resting {
	switch kept := f.Matching.(type) {
	case *idle:
		return (*resting)(kept)
	case *closed:
		return (*resting)(kept)
	}
	return nil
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
		st = m.spareStates.Take()
		if r := restingOf(f); r != nil {
			st.history, st.sides[0].sideHistory, st.sides[1].sideHistory = r.history, r.sides[0], r.sides[1]
		} else {
			st.rules = m.rules
		}
		f.Matching = st
	}
	if st.rules != m.rules {
		m.Adopt(f)
	}
	if !st.scoped || st.app != f.App || st.carried != f.Carried || st.client != f.Client {
		m.rescope(f, st)
	}
	return st
}

// Adopt implements reassembly.Tap. It drops all that would keep earlier Rules in memory.
func (m *Matcher) Adopt(f *flow.Flow) {
	adopt := func(h *history, sides ...*sideHistory) {
		h.rules, h.passed, h.encrypted = m.rules, nil, h.encrypted && !m.rules.inspectEncrypted
		for _, s := range sides {
			s.opened, s.named = false, false
		}
	}
	if r := restingOf(f); r != nil && r.rules != m.rules {
		adopt(&r.history, &r.sides[0], &r.sides[1])
	}
	st, awake := f.Matching.(*state)
	if !awake || st.rules == m.rules {
		return
	}
	adopt(&st.history, &st.sides[0].sideHistory, &st.sides[1].sideHistory)
	st.scoped, st.onHello = false, nil
	for i := range st.sides {
		s := &st.sides[i]
		s.header, s.payload, s.onHead, s.possible = signature.HeaderRules{}, signature.Groups{}, nil, nil
		s.scope.Forget()
		s.window.Forget()
	}
}

// anticipated is a packet whose flow's state is being fetched.
type anticipated struct {
	state *state
	from  packet.Side
	size  int
}

// Anticipate implements reassembly.Tap. It fetches the state and, two calls later, what that points to.
func (m *Matcher) Anticipate(f *flow.Flow, from packet.Side, size int) {
	st, awake := f.Matching.(*state)
	if awake {
		prefetch.Value(st)
	}
	next := m.coming[0]
	if m.coming = [...]anticipated{m.coming[1], {st, from, size}}; next.state == nil || next.size == 0 {
		return
	}
	if s := &next.state.sides[next.from]; !s.ended {
		prefetch.Capacity(s.window.Room(next.size))
	}
	if len(next.state.bodies) > 0 {
		prefetch.Value(next.state.bodies[0])
	}
}

func (m *Matcher) rescope(f *flow.Flow, st *state) {
	st.app, st.carried, st.client, st.scoped = f.App, f.Carried, f.Client, true
	for from := range packet.Side(2) {
		s := &st.sides[from]
		scope := &s.scope
		scope.Source, scope.Destination, scope.Proto, scope.IPv6 = netset.Address(f.Key.IP(from)), netset.Address(f.Key.IP(from.Peer())), f.Key.Proto, f.Key.Version == 6
		if f.HasPorts() {
			scope.SourcePort, scope.DestinationPort = f.Key.Port[from], f.Key.Port[from.Peer()]
		}
		if scope.ToServer, scope.App = from == f.Client, apps[f.App]|apps[f.Carried]; scope.App == 0 && st.unparsed {
			scope.App = signature.AppNamed("failed")
		}
		m.engine.Prepare(scope)
		s.header, s.payload, s.surveyed = m.engine.HeaderRules(scope), m.engine.Groups(signature.Payload, scope), nil
		if len(s.window.Bytes()) > 0 {
			m.look(f, st, from)
			m.found = m.engine.Rescan(&s.window, &s.payload, m.found)
		}
	}
}

// Wants implements reassembly.Tap.
func (m *Matcher) Wants(f *flow.Flow) bool {
	if _, isClosed := f.Matching.(*closed); isClosed {
		return false
	}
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
	if m.emptyWindows(st); len(st.pending)+len(st.bodies) == 0 {
		f.Matching = (*idle)(m.rest(st))
	}
	return false
}

// isOver reports whether both streams have ended, and all that came in them is settled.
func (st *state) isOver(f *flow.Flow) bool {
	if f.State != flow.Closed || (f.TCPFlags[0]|f.TCPFlags[1])&packet.RST != 0 || len(st.pending)+len(st.bodies) > 0 {
		return false
	}
	for i := range st.sides {
		if s := &st.sides[i]; !s.opened || !s.named && s.streamed+st.sides[1-i].streamed > 0 || s.header.Lasting || s.window.Unevaluated() > 0 {
			return false
		}
	}
	return true
}

// rest frees a state, and returns what must be kept of it.
func (m *Matcher) rest(st *state) *resting {
	r := &resting{st.history, [2]sideHistory{st.sides[0].sideHistory, st.sides[1].sideHistory}}
	m.free(st)
	return r
}

func (m *Matcher) free(st *state) {
	m.emptyWindows(st)
	emptied := func(s *side) side { return side{window: s.window, possible: s.possible} }
	*st = state{bodies: st.bodies[:0], sides: [2]side{emptied(&st.sides[0]), emptied(&st.sides[1])}}
	m.spareStates.Give(st)
}

func (m *Matcher) emptyWindows(st *state) {
	m.engine.Reset(&st.sides[0].window)
	m.engine.Reset(&st.sides[1].window)
}

// Held implements reassembly.Tap.
func (m *Matcher) Held(f *flow.Flow) int {
	st, awake := f.Matching.(*state)
	if !awake {
		return int(unsafe.Sizeof(resting{}))
	}
	held := int(unsafe.Sizeof(*st)) + st.eventsHeld + st.memory.Held() + cap(st.pending)*int(unsafe.Sizeof(pending{})) + st.sides[0].window.Held() + st.sides[1].window.Held()
	for _, b := range st.bodies {
		held += b.held()
	}
	return held
}

// FlowEnd is the last call about f.
func (m *Matcher) FlowEnd(f *flow.Flow) {
	if _, awake := f.Matching.(*state); awake {
		st := m.state(f)
		for from := range packet.Side(2) {
			m.evaluateStream(f, st, from, signature.Ended)
		}
		m.handOver(f, st, func(*pending) bool { return true })
		m.free(st)
	}
	f.Matching = nil
}
