package reassembly

import (
	"slices"
	"unsafe"

	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/reassembly/tcp"
)

// sessionOverhead includes the entry in the table.
const sessionOverhead = int(unsafe.Sizeof(session{})) + 128

// session is a flow with all the state of its protocols. It is their handler.
type session struct {
	flow.Flow
	engine *Engine
	tcp    tcp.Conn
	http   *http1.Conn

	// opening collects each side's first bytes, which tell the protocol.
	opening     [2][openingLength]byte
	openingSize [2]uint8
	rolesKnown  bool
	reported    []oddity.Name

	links              [2]links
	touched, watchedAt int64
	held               int
}

func newSession(e *Engine, p *packet.Packet) *session {
	s := &session{engine: e}
	s.Flow = flow.Flow{Key: p.Key, Client: p.From, VLAN: p.VLAN, Start: p.Time, Last: p.Time, FirstSerial: p.Serial}
	if p.Key.Proto == packet.TCP {
		// Until a handshake or a message tells, the server is the side with the lower port.
		s.Midstream = true
		if p.Key.Port[p.From] < p.Key.Port[p.From.Peer()] {
			s.Client = p.From.Peer()
		}
	}
	return s
}

func (s *session) add(p *packet.Packet) {
	if s.Packets[p.From] == 0 {
		s.ICMPType[p.From], s.ICMPCode[p.From] = p.ICMPType, p.ICMPCode
	}
	s.Packets[p.From]++
	s.Bytes[p.From] += uint64(p.Length)
	s.PayloadBytes += uint64(len(p.Payload))
	s.Last, s.Current = max(s.Last, p.Time), p.Stamp
	if p.Key.Proto == packet.TCP {
		s.TCPFlags[p.From] |= p.Flags
		if p.Flags&packet.SYN != 0 {
			s.noteHandshake(p)
		}
		s.tcp.Add(p, s.engine.now, s)
	}
	switch {
	case s.tcp.Closed() || s.tcp.Reset():
		s.State = flow.Closed
	case s.Packets[p.From.Peer()] > 0:
		s.State = flow.Established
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

// timeoutClass differs from State where ending the flow early could split a request.
func (s *session) timeoutClass() flow.State {
	switch {
	case s.Key.Proto != packet.TCP:
		return s.State
	case s.tcp.Closed():
		return flow.Closed
	case s.tcp.Reset() || s.State == flow.New && s.PayloadBytes == 0:
		return flow.New
	}
	return flow.Established
}

// finished reports whether ending the flow now would lose nothing.
func (s *session) finished() bool { return s.State == flow.Closed && !s.tcp.Waiting() }

func (s *session) footprint() int {
	held := sessionOverhead + s.tcp.Held()
	if s.http != nil {
		held += s.http.Held()
	}
	return held
}

func (s *session) close() {
	s.tcp.Flush(s)
	s.closeHTTP()
}

func (s *session) closeHTTP() {
	if s.http != nil {
		s.http.Close()
		s.http = nil
	}
}

// ignore stops inspecting the payload.
func (s *session) ignore() {
	s.tcp.Ignore()
	s.closeHTTP()
}

func (s *session) Data(from packet.Side, data []byte, stamp packet.Stamp) {
	s.Current = stamp
	if s.App == flow.Unknown && s.openingSize[from] < openingLength {
		s.openingSize[from] += uint8(copy(s.opening[from][s.openingSize[from]:], data))
		if s.App = identify(s.opening[from][:s.openingSize[from]]); s.App != flow.Unknown {
			s.ignore()
			return
		}
	}
	if s.http == nil {
		s.http = s.engine.http.NewConn(s.App == flow.Unknown && s.tcp.SawStart(from) && s.Gaps == [2]bool{}, s)
	}
	s.http.Data(from, data)
	if s.App == flow.Unknown && s.http.Found() {
		s.App = flow.HTTP
	}
	if s.http.Done() {
		s.ignore()
	}
}

func (s *session) Gap(from packet.Side, size int64) {
	s.Gaps[from] = true
	if s.Oddity(oddity.Gap); s.http != nil {
		s.http.Gap(from, size)
	}
}

func (s *session) End(from packet.Side) {
	if s.http != nil {
		s.http.End(from)
	}
	if s.tcp.Closed() {
		s.closeHTTP()
	}
}

func (s *session) Oddity(name oddity.Name) {
	first := !slices.Contains(s.reported, name)
	if first {
		s.reported = append(s.reported, name)
	}
	s.engine.observer.Oddity(&s.Flow, name, first)
}

func (s *session) Request(tx *http1.Transaction) {
	s.noteHTTP(tx)
	s.engine.observer.Request(&s.Flow, tx)
}

func (s *session) File(tx *http1.Transaction, from packet.Side, file *subject.File) {
	s.noteHTTP(tx)
	s.engine.observer.File(&s.Flow, tx, from, file)
}

func (s *session) Transaction(tx *http1.Transaction) {
	s.noteHTTP(tx)
	s.engine.observer.Transaction(&s.Flow, tx)
}

func (s *session) noteHTTP(tx *http1.Transaction) {
	if s.App = flow.HTTP; !s.rolesKnown {
		s.Client, s.rolesKnown = tx.Client, true
	}
}
