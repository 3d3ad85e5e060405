package match

import (
	"io"
	"slices"
	"unsafe"

	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/rules/signature"
)

// A body's window slides when it is full, and keeps a quarter.
const bodyWindow = 64 << 10

// hitOn returns the template of a hit on a message's head.
func hitOn(tx *http1.Transaction, from packet.Side) pending {
	if from == tx.Client {
		return pending{waits: requestEnd}
	}
	return pending{}
}

// Head implements reassembly.Tap.
func (m *Matcher) Head(f *flow.Flow, from packet.Side, tx *http1.Transaction) {
	st := m.state(f)
	st.sides[from].ended, st.sides[from].surveyed, m.view.head.tx = false, nil, nil
	m.evaluateStream(f, st, from, signature.Leading)
	if s := m.enterMessage(f, st, from, tx); s != nil {
		m.engine.InspectHead(signature.Head, m.survey(s), &s.window, nil)
		s.onHead, s.bitsAtHead = append(s.onHead[:0], m.engine.Hits...), st.memory.Len()
		m.collect(hitOn(tx, from))
	}
}

// body is the content of a message or a file while it is being read.
type body struct {
	matcher *Matcher
	flow    *flow.Flow
	state   *state
	tx      *http1.Transaction
	from    packet.Side
	// isMessage is set unless the content is only a part of its message, or has none.
	isMessage bool
	// evaluatedAt is the packet time at which all certain rules were last evaluated.
	evaluatedAt int64
	// The latest unbroken bytes of the body's size stood together in the stream, and ended at its offset streamEnd.
	size, unbroken, streamEnd int64
	// A request's body is read twice: as that, and as a file.
	readings []reading
	storage  [2]reading
}

type reading struct {
	groups signature.Groups
	window signature.Window
	waits  awaited
}

func (b *body) held() int {
	return int(unsafe.Sizeof(*b)) + b.storage[0].window.Held() + b.storage[1].window.Held()
}

// Content implements reassembly.Tap.
func (m *Matcher) Content(f *flow.Flow, from packet.Side, tx *http1.Transaction) io.WriteCloser {
	if tx == nil || from != tx.Client {
		return m.open(f, from, tx, tx != nil, signature.Content)
	}
	const form = "multipart/form-data"
	if kind := subject.Lookup(tx.Request.Headers, "content-type"); (&subject.Header{Name: kind[:min(len(kind), len(form))]}).Is(form) {
		return m.open(f, from, tx, true, signature.Body)
	}
	return m.open(f, from, tx, true, signature.Body, signature.Content)
}

// Part implements reassembly.Tap.
func (m *Matcher) Part(f *flow.Flow, from packet.Side, tx *http1.Transaction) io.WriteCloser {
	return m.open(f, from, tx, false, signature.Content)
}

func (m *Matcher) open(f *flow.Flow, from packet.Side, tx *http1.Transaction, isMessage bool, phases ...signature.Phase) io.WriteCloser {
	st := m.state(f)
	s := m.enterMessage(f, st, from, tx)
	if s == nil {
		return nil
	}
	b := m.spareBodies.Take()
	b.matcher, b.flow, b.tx, b.from, b.isMessage, b.evaluatedAt, b.readings = m, f, tx, from, isMessage, f.Current.Time, b.storage[:0]
	b.state, b.size, b.unbroken, b.streamEnd = st, 0, 0, 0
	for _, phase := range phases {
		r := &b.storage[len(b.readings)]
		if r.groups, r.waits = m.engine.Groups(phase, &s.scope), fileEnd; phase == signature.Body {
			r.waits = requestEnd
		}
		if m.engine.Begin(&r.window, &r.groups, m.survey(s)) {
			b.readings = b.readings[:len(b.readings)+1]
		}
	}
	st.bodies = append(st.bodies, b)
	return b
}

// enter turns the engine to the body. After a reload, the body stays with the rules that it began with.
func (b *body) enter() (inspected bool) {
	m, st := b.matcher, b.state
	m.look(b.flow, st, b.from)
	m.view.tx = b.tx
	return st.passed == nil
}

func (b *body) evaluate(r *reading, how signature.Thoroughness) {
	b.matcher.engine.Evaluate(&r.window, &r.groups, how)
	b.matcher.collect(pending{waits: r.waits, body: b})
}

// locate notes that data follows, and returns where it stands in the stream.
func (b *body) locate(data []byte) signature.Source {
	st := b.state
	s := &st.sides[b.from]
	segment, end := b.matcher.segment, s.streamed
	endsSegment := len(segment) >= len(data) && &segment[len(segment)-1] == &data[len(data)-1]
	if s.bodyEnded = s.bodyEnded || endsSegment; !endsSegment || b.streamEnd+int64(len(data)) != end {
		b.unbroken = 0
	}
	covered := min(b.unbroken, int64(len(s.window.Bytes())-len(data))) >= min(b.size, signature.Lookback)
	if b.size += int64(len(data)); !endsSegment {
		st.decoded += uint64(len(data))
		return signature.Source{}
	}
	b.unbroken, b.streamEnd = b.unbroken+int64(len(data)), end
	if !b.matcher.shared {
		return signature.Source{Stream: &s.window}
	}
	return signature.Source{Stream: &s.window, Found: b.matcher.found, Searched: covered}
}

func (b *body) Write(data []byte) (int, error) {
	if len(data) == 0 || !b.enter() {
		return len(data), nil
	}
	how, source := signature.Urgent, b.locate(data)
	if now := b.flow.Current.Time; now-b.evaluatedAt > patience {
		how, b.evaluatedAt = signature.Certain, now
	}
	for i := range b.readings {
		r := &b.readings[i]
		for piece := data; len(piece) > 0; {
			if len(r.window.Bytes()) == bodyWindow {
				b.evaluate(r, signature.Paused)
				r.window.Slide(bodyWindow / 4)
			}
			size := min(len(piece), bodyWindow-len(r.window.Bytes()))
			source.Back = len(piece)
			b.matcher.engine.AppendBody(&r.window, &r.groups, piece[:size], &source)
			piece = piece[size:]
		}
		b.evaluate(r, how)
	}
	return len(data), nil
}

func (b *body) Close() error {
	m, st := b.matcher, b.state
	isCurrent := b.isMessage && st.rules == m.rules && b.flow.Matching == any(st)
	if isCurrent {
		m.evaluateStream(b.flow, st, b.from, signature.Leading)
	}
	for i := range b.readings {
		r := &b.readings[i]
		if len(r.window.Bytes()) > 0 && b.enter() {
			b.evaluate(r, signature.Ended)
		}
		m.engine.Reset(&r.window)
	}
	if isCurrent {
		b.revisitHead(st)
	}
	for i := range st.pending {
		if st.pending[i].body == b {
			st.pending[i].body = nil
		}
	}
	st.bodies = slices.DeleteFunc(st.bodies, func(other *body) bool { return other == b })
	b.flow, b.state, b.tx = nil, nil, nil
	m.spareBodies.Give(b)
	return nil
}

// revisitHead evaluates the rules on the head that the body may have made true: those that read
// the raw stream too and, as a short message is one piece to Suricata, those that read its bits.
func (b *body) revisitHead(st *state) {
	m := b.matcher
	s := m.enterMessage(b.flow, st, b.from, b.tx)
	if s == nil {
		return
	}
	phase := signature.Message
	if st.memory.Len() > s.bitsAtHead && b.size <= smallWindow {
		phase = signature.Head
	}
	m.engine.InspectHead(phase, m.survey(s), &s.window, s.onHead)
	m.collect(hitOn(b.tx, b.from))
}

// Request returns the hits on a complete request.
func (m *Matcher) Request(f *flow.Flow, tx *http1.Transaction) []Hit {
	st := m.state(f)
	m.endMessage(f, st, tx.Client)
	return st.hitsFor(requestEnd, tx, tx.Client)
}

// File returns the hits on a file. tx is nil unless HTTP carried it.
func (m *Matcher) File(f *flow.Flow, tx *http1.Transaction, from packet.Side, file *subject.File) (hits []Hit) {
	st := m.state(f)
	s := m.enterMessage(f, st, from, tx)
	early := st.hitsFor(fileEnd, tx, from)
	if s == nil {
		return slices.DeleteFunc(early, func(h Hit) bool { return h.Rule.AwaitsFile() && h.Rule != st.passed })
	}
	m.engine.File, m.view.file = file, file
	for _, hit := range early {
		if hit.Rule.AwaitsFile() {
			m.engine.Confirm(hit.Rule)
		} else {
			hits = append(hits, hit)
		}
	}
	groups := m.engine.Groups(signature.File, &s.scope)
	m.engine.Inspect(&groups, nil)
	m.collect(pending{waits: thisFile})
	m.engine.File, m.view.file = nil, nil
	return append(hits, st.hitsFor(thisFile, tx, from)...)
}

// Transaction is the last call about tx.
func (m *Matcher) Transaction(f *flow.Flow, tx *http1.Transaction) {
	st := m.state(f)
	if tx.Status != 0 {
		m.endMessage(f, st, tx.Client.Peer())
	}
	m.handOver(f, st, func(p *pending) bool { return p.tx == tx })
	m.view.head.tx, st.sides[0].surveyed, st.sides[1].surveyed = nil, nil, nil
}
