package match

import (
	"bytes"

	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/packet"
	"weir/rules/signature"
)

const (
	// A stream's window slides when it is full, and keeps a quarter. HTTP's takes in more of a message.
	streamWindow, httpWindow = 8 << 10, 32 << 10
	// smallWindow is cheap enough to evaluate for every packet.
	smallWindow = 2560
)

// Stream implements reassembly.Tap.
func (m *Matcher) Stream(f *flow.Flow, from packet.Side, data []byte) {
	st := m.state(f)
	s := &st.sides[from]
	m.segment, m.shared = nil, false
	if s.streamed += int64(len(data)); st.encrypted || st.passed != nil {
		return
	}
	if m.bringer != f.Current.Serial {
		m.bringer, m.streamed, m.found = f.Current.Serial, 0, m.found[:0]
	}
	m.streamed += len(data)
	m.evaluateStream(f, st, from.Peer(), signature.Ended)
	switch {
	case data == nil:
		m.evaluateStream(f, st, from, signature.Paused)
		s.window.Skip()
		s.records = records{}
		return
	case m.isEncrypted(f, st, s, data):
		m.evaluateStream(f, st, from, signature.Ended)
		st.encrypted = true
		m.emptyWindows(st)
		return
	case s.ended && beginsMessage(data) && (from != f.Client || s.endsWithMessage()):
		m.engine.Reset(&s.window)
	}
	s.ended, s.bodyEnded, s.segment = false, false, len(data)
	size := streamWindow
	if f.App == flow.HTTP {
		size = httpWindow
	}
	if len(s.window.Bytes())+len(data) > size && len(s.window.Bytes()) > size/2 {
		m.evaluateStream(f, st, from, signature.Paused)
		s.window.Slide(size / 4)
	}
	if m.enter(f, st, from) == nil {
		return
	}
	if m.segment, m.shared = data, s.payload.HasBodies; f.App == flow.Unknown && st.sides[0].streamed+st.sides[1].streamed == int64(len(data)) {
		// A flow's first bytes mostly tell its protocol, which brings other rules.
		m.engine.Keep(&s.window, data)
		st.scoped = false
	} else {
		m.found = m.engine.Append(&s.window, &s.payload, data, m.found)
	}
}

// endsWithMessage is false if the next message may have begun in the segment that ended the last.
func (s *side) endsWithMessage() bool {
	return s.bodyEnded || bytes.HasSuffix(s.window.Bytes(), []byte("\n\r\n")) || bytes.HasSuffix(s.window.Bytes(), []byte("\n\n"))
}

// beginsMessage reports whether data begins with a method or an HTTP version.
func beginsMessage(data []byte) bool {
	for i, c := range data {
		if c < 'A' || c > 'Z' {
			return i >= len("GET") && (c == ' ' || c == '/')
		}
	}
	return false
}

func (m *Matcher) evaluateStream(f *flow.Flow, st *state, from packet.Side, how signature.Thoroughness) {
	if s := &st.sides[from]; s.window.Unevaluated() > 0 && m.enter(f, st, from) != nil {
		m.engine.Evaluate(&s.window, &s.payload, how)
		m.collect(pending{})
	}
}

// endMessage settles the stream at the end of an HTTP/1 message. It keeps the latest segment,
// in which the next may have begun.
func (m *Matcher) endMessage(f *flow.Flow, st *state, from packet.Side) {
	if s := &st.sides[from]; !s.ended && f.App == flow.HTTP {
		m.evaluateStream(f, st, from, signature.Ended)
		s.ended = true
		m.engine.Shrink(&s.window, s.segment)
	}
}

// fingerprint is the same for a packet and its duplicate.
type fingerprint struct {
	seq, ack, size uint32
	flags          uint8
}

// Packet implements reassembly.Tap.
func (m *Matcher) Packet(f *flow.Flow, p *packet.Packet) {
	m.segment, m.shared = nil, false
	switch f.Matching.(type) {
	case *idle:
		return
	case *closed:
		if len(p.Payload) == 0 && p.Flags&packet.SYN == 0 {
			return
		}
	}
	st := m.state(f)
	if s := &st.sides[p.From]; !s.opened || !s.named && s.scope.App != 0 || !s.header.Empty() || !st.encrypted && (len(p.Payload) > 0 || p.Key.Proto != packet.TCP || p.Flags&^packet.ACK != 0) {
		m.inspectPacket(f, st, p)
	}
	if blocks := st.isBlocked; blocks || len(st.pending) > 0 {
		m.handOver(f, st, func(hit *pending) bool {
			return hit.waits == packetEnd || !hit.isProvisional() && (blocks || p.Time-hit.stamp.Time > patience)
		})
	}
	if st.isOver(f) {
		f.Matching = (*closed)(m.rest(st))
	}
}

func (m *Matcher) inspectPacket(f *flow.Flow, st *state, p *packet.Packet) {
	s := m.enter(f, st, p.From)
	if s == nil {
		return
	}
	payload, rules := payloadOf(p), signature.PacketRules{Groups: &s.payload}
	if p.Key.Proto == packet.TCP {
		this := fingerprint{p.Seq, p.Ack, uint32(len(payload)), p.Flags}
		streamed := m.bringer == p.Serial && m.streamed == len(payload)
		if this == s.latest && len(payload) > 0 && !streamed {
			return
		}
		if s.latest, rules.Window = this, &s.window; streamed {
			rules.Groups, rules.Found = nil, m.found
		}
	}
	if st.encrypted || len(payload) == 0 {
		rules.Groups, rules.Found = nil, nil
	}
	m.view.packet = p
	if m.engine.InspectPacket(payload, &s.header, &rules); m.collect(pending{}) || p.Key.Proto != packet.TCP {
		return
	}
	if f.App == flow.SSH && !s.sawBanner {
		m.inspectBanner(s)
	}
	held, fresh := len(s.window.Bytes()), s.window.Unevaluated()
	switch {
	case p.Flags&(packet.FIN|packet.RST) != 0, p.Flags&packet.PSH != 0 && (held <= smallWindow || fresh >= held/4):
		m.evaluateStream(f, st, p.From, signature.Ended)
	case len(payload) > 0:
		m.evaluateStream(f, st, p.From, signature.Urgent)
	}
}

// payloadOf leaves out the rest of an ICMP header.
func payloadOf(p *packet.Packet) []byte {
	if p.Key.Proto == packet.ICMP || p.Key.Proto == packet.ICMPv6 {
		return p.Payload[min(len(p.Payload), icmpRest):]
	}
	return p.Payload
}

func (m *Matcher) inspectBanner(s *side) {
	_, _, complete := banner(s.window.Bytes())
	if s.sawBanner = complete || s.streamed > streamWindow; complete {
		groups := m.engine.Groups(signature.Event, &s.scope)
		m.engine.Inspect(&groups, nil)
		m.collect(pending{})
	}
}

// banner finds the line of an SSH stream that reads SSH-protocol-software.
func banner(stream []byte) (protocol, software []byte, ok bool) {
	for line := range bytes.Lines(stream) {
		if rest, found := bytes.CutPrefix(line, []byte("SSH-")); found && line[len(line)-1] == '\n' {
			protocol, software, _ = bytes.Cut(bytes.TrimRight(rest, "\r\n"), []byte("-"))
			return protocol, software, true
		}
	}
	return nil, nil, false
}

// Event inspects a message of a protocol other than HTTP.
func (m *Matcher) Event(f *flow.Flow, from packet.Side, e event.Event) {
	st := m.state(f)
	switch e := e.(type) {
	case *event.DNS:
		st.dns = e
		m.inspectEvent(f, st, from, e, nil)
	case *event.ClientHello:
		st.hello = e
		st.onHello = m.inspectEvent(f, st, from, e, nil)
	case *event.TLS:
		if st.tls = e; e.Version != 0 || e.Certificate != nil {
			m.inspectEvent(f, st, from.Peer(), e, nil)
		}
		if e.State&event.SawClientKeyExchange != 0 {
			m.inspectEvent(f, st, from, e, st.onHello)
		}
	}
	st.dns, st.eventsHeld = nil, tlsSize(st.hello, st.tls)
}

// tlsSize returns the bytes in the buffers of a handshake.
func tlsSize(hello *event.ClientHello, answer *event.TLS) (size int) {
	for b := signature.SNI; b <= signature.CertFingerprint; b++ {
		size += len(tlsBuffer(hello, answer, b, 0))
	}
	for n := 1; tlsBuffer(nil, answer, signature.Certificates, n) != nil; n++ {
		size += len(answer.Certificate.Chain[n])
	}
	return size
}

// inspectEvent returns the rules that matched.
func (m *Matcher) inspectEvent(f *flow.Flow, st *state, from packet.Side, e event.Event, done []*signature.Rule) (matched []*signature.Rule) {
	m.evaluateStream(f, st, from, signature.Leading)
	if s := m.enter(f, st, from); s != nil {
		groups := m.engine.Groups(signature.Event, &s.scope)
		m.engine.Inspect(&groups, done)
		matched = append(matched, m.engine.Hits...)
		m.collect(pending{event: e})
	}
	return matched
}
