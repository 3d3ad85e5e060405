package reassembly

import (
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/packet"
)

// Guard decides, for an engine that stands inline, which packets go on.
type Guard interface {
	// Preview is called once for a message whose head has been read, if a packet leaves its
	// body open. Servers act on a head alone.
	Preview(f *flow.Flow, tx *http1.Transaction, from packet.Side)
	// Resumes is called when FTP or SMB begins to move a file past its start. A negative size is unknown.
	Resumes(f *flow.Flow, from packet.Side, name string, size int64)
	// AwaitsFiles reports whether a verdict on a file's content could block it.
	AwaitsFiles() bool
}

// Passage is what reassembly has to say on forwarding a packet.
type Passage struct {
	// Flow is nil if the packet was shed.
	Flow *flow.Flow
	// Refused is set if the receiver could get other bytes from the packet than were inspected.
	Refused bool
	// Redials is set if the flow is blocked, but the packet only asks for a new connection on its ports.
	Redials bool
	// MayBeLast is set if the packet may hold the last of a content whose end has not shown.
	// Then Grew is set if it added to that content, so that earlier packets did not hold the last.
	MayBeLast, Grew bool
}

// Resumes implements app.Sink.
func (s *session) Resumes(from packet.Side, name string, size int64) {
	if guard := s.engine.guard; guard != nil {
		guard.Resumes(&s.Flow, from, name, size)
	}
}

// review looks at what a packet has left open.
func (s *session) review(from packet.Side, passage *Passage) {
	guard := s.engine.guard
	listed, kept := s.engine.http.Carver.Review()
	if listed {
		s.top.Close()
		return
	}
	open := s.open.all()
	for i := range open {
		o := &open[i]
		if !o.previewed[from] && o.tx.InBody(from) {
			o.previewed[from] = true
			guard.Preview(&s.Flow, o.tx, from)
		}
		received := o.tx.Received(from)
		if o.tx.MayBeWhole(from, guard.AwaitsFiles()) {
			passage.MayBeLast, passage.Grew = true, passage.Grew || received > o.received[from]
		}
		o.received[from] = received
	}
	if s.keepsTransfer = s.keepsTransfer || kept && s.Carried == flow.FTPData; s.keepsTransfer && guard.AwaitsFiles() {
		passage.MayBeLast, passage.Grew = true, kept
	}
}

// Block hands over all that is open in a flow, and reads no more of it. It must not be called
// from within the Observer.
func (e *Engine) Block(f *flow.Flow) {
	f.Blocked = true
	if s := e.table.find(&f.Key); s != nil && &s.Flow == f {
		s.spent, s.ignored = true, true
		s.tcp.Ignore()
		s.top.Close()
		e.endBypass(s)
		e.account(s)
		e.table.touch(s, e.now)
	}
}

// misusesUrgency reports whether a segment may mark a byte as urgent, which most receivers would
// take out of what was inspected. Only protocols in which the server speaks first have a use for that.
func (s *session) misusesUrgency(p *packet.Packet) bool {
	if p.Flags&packet.URG == 0 || s.ignored {
		return false
	}
	return s.App == flow.HTTP || s.App == flow.HTTP2 || s.App == flow.Unknown && p.From == s.Client && !s.tcp.Spoke(p.From.Peer())
}

// inMessage reports whether a side may have more of a message to send.
func (s *session) inMessage(side packet.Side) bool {
	conn, isHTTP := s.top.stream.(*http1.Conn)
	return !s.ignored && s.tcp.Spoke(side) && (!isHTTP || !conn.Between(side) || s.tcp.Waiting())
}
