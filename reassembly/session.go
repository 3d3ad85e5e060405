package reassembly

import (
	"unsafe"

	"weir/reassembly/flow"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/tcp"
)

// sessionOverhead includes the allocator's rounding and the slots in the index.
const sessionOverhead = int(unsafe.Sizeof(session{})) + 64

// session is a flow with all the state of its protocols. It is the handler of its TCP streams.
type session struct {
	flow.Flow
	engine *Engine
	tcp    tcp.Conn
	top    layer

	open     *openTransactions
	nextTx   uint64
	reported *reported

	listing
	kind  kind
	shape shape

	// spent is set once no parser needs the payload, and ignored once no Tap does either.
	rolesKnown, spent, ignored bool
	// keepsTransfer is set, inline, while a file that ends with the connection is kept for a detector.
	keepsTransfer bool
	// doubtsReset is set if the last reset may not have arrived, and its side may yet finish a message.
	doubtsReset bool
	// ignoredPackets counts towards a bypass.
	ignoredPackets uint8
}

func newSession(e *Engine, p *packet.Packet) *session {
	s := &session{engine: e}
	s.Flow = flow.Flow{
		Key: p.Key, Client: p.From, VLAN: p.VLAN, Port: p.Port, Tunnel: p.Tunnel, Start: p.Time, Last: p.Time,
		Rank: p.Serial<<16 | uint64(p.Index),
	}
	s.top.session, s.tcp.Inline = s, e.guard != nil
	if p.Key.Proto == packet.TCP {
		// Until a handshake or a message tells, the server is the side with the lower port.
		s.Midstream = true
		if p.Key.Port[p.From] < p.Key.Port[p.From.Peer()] {
			s.Client = p.From.Peer()
		}
	}
	return s
}

func (s *session) count(p *packet.Packet) {
	s.Packets[p.From]++
	s.Bytes[p.From] += uint64(p.Length)
	s.PayloadBytes += uint64(len(p.Payload))
	if s.spent && s.App == flow.TLS {
		s.Encrypted += uint64(len(p.Payload))
	}
	s.Last, s.Current = max(s.Last, p.Time), p.Stamp
}

// coast takes a packet that changes nothing but counts, as most of an encrypted flow's do, and
// reports whether it was one. The flow's first after each tick goes the long way.
func (s *session) coast(p *packet.Packet) bool {
	e := s.engine
	if !s.ignored || s.State != flow.Established || s.touched != e.now || e.guard != nil || !s.tcp.Coast(p) {
		return false
	}
	s.TCPFlags[p.From] |= p.Flags
	if s.count(p); e.tap != nil {
		e.tap.Packet(&s.Flow, p)
	}
	if e.bypass != nil {
		e.offerBypass(s, p)
	}
	return true
}

// add reports whether the packet may pass: its payload has been read, or is what was read before.
func (s *session) add(p *packet.Packet) (passes bool) {
	if s.Packets[p.From] == 0 {
		s.ICMPType[p.From], s.ICMPCode[p.From] = p.ICMPType, p.ICMPCode
	}
	s.count(p)
	passes = true
	switch {
	case p.Key.Proto == packet.TCP:
		passes = s.addSegment(p)
	case p.Key.Proto == packet.UDP && !s.ignored:
		s.parse(p.From, p.Payload)
	}
	switch {
	case s.tcp.Closed() || s.tcp.Reset():
		s.State = flow.Closed
	case s.Packets[p.From.Peer()] > 0:
		s.State = flow.Established
	}
	if tap := s.engine.tap; tap != nil {
		s.Current = p.Stamp
		tap.Packet(&s.Flow, p)
	}
	if tap := s.engine.tap; s.spent && !s.ignored && (tap == nil || !tap.Wants(&s.Flow)) {
		s.ignored = true
		s.tcp.Ignore()
	}
	return passes
}

func (s *session) addSegment(p *packet.Packet) (passes bool) {
	s.TCPFlags[p.From] |= p.Flags
	if p.Flags&packet.SYN != 0 {
		s.noteHandshake(p)
	}
	if s.tcp.Inline && s.misusesUrgency(p) {
		s.Oddity(oddity.UrgentData)
		return false
	}
	passes = s.tcp.Add(p, s.engine.now, s)
	if p.Flags&packet.RST != 0 && s.tcp.Reset() {
		s.doubtsReset = (s.tcp.Inline || !s.tcp.ExactReset()) && s.inMessage(p.From)
		s.interrupt()
	}
	return passes
}

func (s *session) interrupt() {
	for _, o := range s.open.all() {
		o.tx.Interrupted()
	}
}

func (s *session) noteHandshake(p *packet.Packet) {
	if s.rolesKnown {
		return
	}
	s.Client, s.rolesKnown, s.Midstream = p.From, true, false
	if p.Flags&packet.ACK != 0 {
		s.Client = p.From.Peer()
	}
}

// timeoutClass differs from State where ending the flow early could split a request, or
// let the rest of a blocked one through.
func (s *session) timeoutClass() flow.State {
	switch {
	case s.Key.Proto != packet.TCP:
		return s.State
	case s.Blocked:
		return flow.Established
	case s.tcp.Closed() && s.top.Waiting():
		return flow.New
	case s.tcp.Closed():
		return flow.Closed
	case s.tcp.Reset() && !s.doubtsReset || s.State == flow.New && s.PayloadBytes == 0:
		return flow.New
	case s.open != nil:
		return busy
	}
	return flow.Established
}

// finished reports whether ending the flow now would lose nothing.
func (s *session) finished() bool {
	return s.State == flow.Closed && !s.tcp.Waiting() && !s.doubtsReset
}

// footprint returns what the flow holds, and notes its shape.
func (s *session) footprint() int {
	held := s.tcp.Held() + s.top.Held()
	resting := held < restingBytes || s.open != nil && !s.inMessage(0) && !s.inMessage(1)
	if tap := s.engine.tap; tap != nil {
		held += tap.Held(&s.Flow)
	}
	// Recycled buffers are as large as other flows made them, which must not group this one with a flood.
	unused := s.tcp.Unused()
	if open := s.open.all(); len(open) > 0 {
		unused += open[len(open)-1].tx.Unused()
	}
	s.shape = shapeOf(max(held-unused, 0), resting)
	return sessionOverhead + held
}

func (s *session) close() {
	s.tcp.Flush(s)
	s.top.Close()
}

func (s *session) parse(from packet.Side, data []byte) {
	if s.spent {
		return
	}
	if s.top.Data(from, data); s.top.Done() && !s.unanswered(from) {
		s.spent = true
		s.top.Close()
	}
}

// unanswered reports whether a side's peer is seen, but has said nothing. Then the protocol
// was told by bytes that the peer may never have accepted.
func (s *session) unanswered(side packet.Side) bool {
	return s.Key.Proto == packet.TCP && s.Packets[side.Peer()] > 0 && !s.tcp.Spoke(side.Peer())
}

func (s *session) Data(from packet.Side, data []byte, stamp packet.Stamp) {
	s.Current = stamp
	if tap := s.engine.tap; tap != nil {
		tap.Stream(&s.Flow, from, data)
	}
	s.parse(from, data)
}

func (s *session) Gap(from packet.Side, size int64) {
	s.Gaps[from] = true
	s.Oddity(oddity.Gap)
	// If the opening was a decoy, the protocol is told anew. An announced transfer was not told by its content.
	decoy := size == tcp.UnknownSize && s.unanswered(from) && s.reported.has(oddity.OverlapConflict)
	if decoy && s.App != flow.HTTP && s.App != flow.FTPData {
		s.top.Close()
		s.App, s.Carried = flow.Unknown, flow.Unknown
	}
	if s.top.Gap(from, size); s.engine.tap != nil {
		s.engine.tap.Stream(&s.Flow, from, nil)
	}
}

func (s *session) End(from packet.Side) {
	if s.top.End(from); s.tcp.Closed() && !s.top.Waiting() {
		s.top.Close()
	}
}
