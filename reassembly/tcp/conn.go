// Package tcp rebuilds the two byte streams of a TCP connection.
//
// Bytes that arrive in order reach the handler without a copy. Others wait in a
// queue, where the first copy of a byte wins. A segment also waits for the bytes
// that it acknowledges, so that a response never overtakes its request, and for
// its own acknowledgement if it looks like a decoy (doubt.go).
package tcp

import (
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// UnknownSize is the size of a gap that cannot be measured.
const UnknownSize = -1

// window is how far from the expected sequence number a segment is still believed.
const window = 64 << 20

// Handler receives the streams.
type Handler interface {
	// Data lends the next bytes of a side for the length of the call. stamp is that of their packet.
	Data(from packet.Side, data []byte, stamp packet.Stamp)
	// Gap says that size bytes, or UnknownSize, will not be delivered.
	Gap(from packet.Side, size int64)
	// End reports a FIN. Data may follow if the FIN was forged.
	End(from packet.Side)
	Oddity(oddity.Name)
}

// half is one direction. Sequence numbers wrap, so they are compared through distance.
type half struct {
	queue       queue
	unconfirmed unconfirmed
	// firstAt and finAt are the times of the first packet and of the FIN.
	firstAt, finAt int64
	isn            uint32
	// next is the next byte to deliver. Until synced, it is the lowest one seen.
	next uint32
	ack  uint32
	fin  uint32
	// rewindTo is where the stream stood before a skip that the receiver has not confirmed.
	rewindTo uint32
	// newISN is, inline, that of a SYN which would begin another connection. redialled says that there was one.
	newISN    uint32
	redialled bool
	strays    uint8
	// ttl is the lowest that is known to arrive.
	ttl   uint8
	marks marks

	seen, synced, hasISN, hasData, hasAck, hasFIN, ended, mayRewind bool
	// calls and answers say which part of the handshake this side sent.
	calls, answers bool
	// spoke is set once this side has sent data.
	spoke bool
	// stoppedWaiting is set when the peer's data has been awaited in vain.
	stoppedWaiting bool
}

// Conn is one connection. The zero value is ready for its first packet.
type Conn struct {
	// Inline says that the packets reach their receivers through the caller, so that none is
	// missed or overtaken, and one that could mislead can be refused (inline.go).
	Inline  bool
	rewinds uint8

	ignored bool
	// exactReset is a reset that every receiver would accept (RFC 5961).
	reset, exactReset bool
	// greeted is set if the server spoke first.
	greeted bool

	half [2]half
}

func distance(from, to uint32) int { return int(int32(to - from)) }

func near(a, b uint32) bool { d := distance(a, b); return -window < d && d < window }

// Add takes the next packet. now is the packet clock, in nanoseconds. It returns false for a
// packet whose payload was not taken as it stands.
func (c *Conn) Add(p *packet.Packet, now int64, out Handler) (taken bool) {
	h, peer := &c.half[p.From], &c.half[p.From.Peer()]
	if p.Flags&packet.RST != 0 {
		// A reset only shortens the time-out, since the receiver may not have accepted it.
		c.reset = c.reset || !h.known() || c.ignored || near(h.next, p.Seq)
		c.exactReset = c.exactReset || !h.known() || p.Seq-h.next <= 1 && c.doubts(p) == noDoubt
		return true
	}
	seg := segment{seq: p.Seq, ack: p.Ack, hasAck: p.Flags&packet.ACK != 0, ttl: p.TTL, at: now, stamp: p.Stamp, data: p.Payload}
	if !h.seen || p.Flags&packet.SYN != 0 {
		h.calibrate(p)
	}
	switch {
	case p.Flags&packet.SYN != 0:
		if c.Redials(p) {
			h.newISN, h.redialled = p.Seq, true
		}
		if !c.synchronise(p) {
			return len(p.Payload) == 0
		}
		seg.seq++
	case !seg.hasAck && h.hasAck:
		return len(p.Payload) == 0 // receivers drop it
	case !h.hasISN:
		h.guessStart(&seg, p.Flags&packet.FIN != 0)
		h.synced = h.synced || c.Inline && h.hasData
	}
	if !h.spoke && h.hasAck && seg.hasAck {
		c.greeted = c.greeted || h.calls && distance(h.ack, seg.ack) > 0 || h.answers && len(p.Payload) > 0 && seg.ack == peer.isn+1
	}
	if h.spoke = h.spoke || len(p.Payload) > 0; !h.seen {
		h.seen, h.firstAt = true, now
	}
	if seg.hasAck {
		h.acknowledge(seg.ack, peer)
	}
	fin := p.Flags&packet.FIN != 0
	if c.ignored {
		h.ended = h.ended || fin
		if distance(h.next, seg.end()) > 0 {
			h.next = seg.end()
		}
		return true
	}
	if len(seg.data) > 0 || fin {
		seg.doubt = c.doubts(p)
		h.marks, peer.marks = h.marks|spokeLast, peer.marks&^spokeLast
	}
	if p.Flags&packet.URG != 0 {
		out.Oddity(oddity.UrgentData)
		if at, ok := p.Urgent(); ok && !c.greeted && !c.Inline {
			seg = c.acceptAround(at, p.From, seg, out)
		}
	}
	taken = len(seg.data) == 0 && !fin || c.accept(p.From, &seg, fin, p.Missing, out)
	if c.Waiting() {
		if c.drain(out); c.Inline {
			c.Tick(now, out)
		}
		c.enforceLimits(out)
	}
	return taken
}

func (h *half) known() bool { return h.seen || h.synced }

func (h *half) acknowledge(ack uint32, peer *half) {
	if !h.hasAck || distance(h.ack, ack) > 0 || !near(h.ack, ack) {
		h.ack, h.hasAck = ack, true
	}
	peer.unconfirmed.confirm(distance(ack, peer.next))
	if peer.mayRewind && distance(peer.rewindTo, ack) > 0 {
		peer.mayRewind = false
	}
}

func (c *Conn) accept(from packet.Side, seg *segment, fin bool, missing uint32, out Handler) (taken bool) {
	h := &c.half[from]
	if (h.mayRewind || !near(h.next, seg.seq)) && !c.relocate(from, seg, out) {
		out.Oddity(oddity.OutOfWindow)
		return false
	}
	if h.strays = 0; c.Inline && len(seg.data) > 0 && !c.admits(from, seg, out) {
		return false
	}
	if end := seg.end() + missing; fin && !h.ended && distance(h.next, end) >= 0 {
		h.fin, h.finAt, h.hasFIN = end, seg.at, true
		h.mark(doubtedFIN, seg.doubt != noDoubt)
	}
	if old := distance(seg.seq, h.next); old > 0 {
		c.trimRetransmitted(from, seg, old, out)
	}
	if len(seg.data) == 0 {
		return true
	}
	c.reset, c.exactReset = false, false
	if h.queue.empty() && c.deliverable(from, seg) {
		c.deliver(from, seg, out)
	} else if conflict := h.queue.insert(*seg); conflict {
		out.Oddity(oddity.OverlapConflict)
		return false
	}
	return true
}

// trimRetransmitted takes off a segment's old bytes. If they contradict bytes that the receiver
// has not acknowledged, either may be a decoy, and a client's stream goes back to deliver these too.
// A file would gain nothing from that.
func (c *Conn) trimRetransmitted(from packet.Side, seg *segment, old int, out Handler) {
	h, peer := &c.half[from], &c.half[from.Peer()]
	// A keep-alive may repeat the last byte with any value.
	keepAlive := old == 1 && len(seg.data) == 1
	if back := h.unconfirmed.contradiction(seg.data, old); back > 0 && !keepAlive {
		if out.Oddity(oddity.OverlapConflict); seg.doubt == noDoubt && !h.answers {
			h.skipTo(h.next - uint32(back))
			old -= back
			out.Gap(from, UnknownSize)
		}
	} else if h.hasISN && near(h.isn, h.next) && distance(seg.end(), h.isn) > 0 {
		out.Oddity(oddity.OutOfWindow) // from before the handshake
	} else if len(seg.data) > 0 && !keepAlive && !c.Inline && h.resendsUncopied(seg, peer) {
		out.Oddity(oddity.ResentUnchecked)
	}
	h.mark(watched, h.is(watched) || len(seg.data) > 0 && !keepAlive)
	seg.seq, seg.data = h.next, seg.data[min(old, len(seg.data)):]
}

// skipTo moves the stream without delivering.
func (h *half) skipTo(seq uint32) {
	h.next = seq
	h.unconfirmed.forget()
}

// relocate moves the stream to seg if it has evidently lost track of the sender.
// It reports whether seg is then within the window.
func (c *Conn) relocate(from packet.Side, seg *segment, out Handler) bool {
	const enoughStrays = 8
	h, peer := &c.half[from], &c.half[from.Peer()]
	rewind := h.mayRewind && seg.seq == h.rewindTo && len(seg.data) > 0
	if !rewind {
		if near(h.next, seg.seq) {
			return true
		}
		h.strays++
		confirmed := peer.hasAck && near(peer.ack, seg.seq) || !peer.hasAck && h.strays >= enoughStrays
		if !confirmed {
			return false
		}
	}
	c.deliverQueues(out)
	h.skipTo(seg.seq)
	h.mayRewind = false
	out.Gap(from, UnknownSize)
	return true
}

func (c *Conn) deliverable(from packet.Side, seg *segment) bool {
	h, peer := &c.half[from], &c.half[from.Peer()]
	if !h.synced || seg.seq != h.next || seg.doubt != noDoubt && !peer.received(seg.end()) && !h.stoppedWaiting {
		return false
	}
	// If FTP waited for a side that is not mirrored, its transfers would overtake their announcements.
	if !seg.hasAck || h.stoppedWaiting || c.Inline || c.greeted && !peer.seen {
		return true
	}
	unseen := distance(peer.next, seg.ack)
	if peer.ended {
		unseen-- // a FIN takes a sequence number
	}
	return peer.synced && (unseen <= 0 || unseen >= window)
}

func (c *Conn) deliver(from packet.Side, seg *segment, out Handler) {
	h, peer := &c.half[from], &c.half[from.Peer()]
	if h.next = seg.end(); c.Inline {
		h.unconfirmed.add(seg.data, maxInFlight)
	} else if !h.answers || h.is(watched) {
		h.unconfirmed.add(seg.data, maxUnconfirmed)
	}
	if seg.doubt != noDoubt && peer.received(seg.end()) {
		h.trust(seg)
		h.unconfirmed.confirm(0)
	}
	if h.ended {
		out.Oddity(oddity.OutOfWindow) // the FIN was forged
	}
	if h.ended, peer.stoppedWaiting = false, false; !seg.urgent {
		out.Data(from, seg.data, seg.stamp)
	}
}

// drain delivers all that has become deliverable.
func (c *Conn) drain(out Handler) {
	for {
		first := c.waitedLonger()
		if !c.deliverNext(first, out) && !c.deliverNext(first.Peer(), out) {
			return
		}
	}
}

// deliverNext passes on a side's next segment or its end, and reports whether it could.
func (c *Conn) deliverNext(side packet.Side, out Handler) bool {
	h, peer := &c.half[side], &c.half[side.Peer()]
	switch {
	case !h.queue.empty() && c.deliverable(side, h.queue.head()):
		seg := h.queue.pop()
		c.deliver(side, &seg, out)
	case h.hasFIN && h.next == h.fin && h.is(doubtedFIN) && !peer.received(h.fin+1) && !h.stoppedWaiting:
		return false
	case h.hasFIN && h.synced && distance(h.next, h.fin) <= 0:
		if h.hasFIN, h.ended = false, h.next == h.fin; h.ended {
			if !c.Inline && !peer.hasAck {
				h.unconfirmed.forget()
			}
			out.End(side)
		}
	default:
		return false
	}
	return true
}

// waitedLonger returns the side whose queue begins with the earlier packet.
func (c *Conn) waitedLonger() packet.Side {
	a, b := &c.half[0].queue, &c.half[1].queue
	if a.empty() || !b.empty() && b.head().stamp.Serial < a.head().stamp.Serial {
		return 1
	}
	return 0
}

// Ignore stops reassembly. The connection's end is still noticed. A handler may call it.
func (c *Conn) Ignore() {
	c.ignored = true
	for side := range c.half {
		h := &c.half[side]
		h.unconfirmed.forget()
		h.queue, h.ended, h.hasFIN = queue{}, h.ended || h.hasFIN, false
	}
}

// Coast is Add for an ignored connection, if the packet is only data or an acknowledgement. It reports whether it was.
func (c *Conn) Coast(p *packet.Packet) bool {
	h := &c.half[p.From]
	if p.Flags&^packet.PSH != packet.ACK || !h.spoke || !h.synced {
		return false
	}
	h.next += uint32(max(distance(h.next, p.Seq+uint32(len(p.Payload))), 0))
	return true
}

// Resume undoes Ignore. The streams are taken up at their next data.
func (c *Conn) Resume() { *c = Conn{Inline: c.Inline} }

// Closed reports whether both streams have ended.
func (c *Conn) Closed() bool { return c.half[0].ended && c.half[1].ended }

// Reset reports whether there was a reset, with no data after it.
func (c *Conn) Reset() bool { return c.reset }

// ExactReset reports whether that reset was one that every receiver would accept.
func (c *Conn) ExactReset() bool { return c.exactReset }

// SawStart reports whether a side's stream is known from its first byte.
func (c *Conn) SawStart(side packet.Side) bool { return c.half[side].hasISN }

// Spoke reports whether a side has sent data.
func (c *Conn) Spoke(side packet.Side) bool { return c.half[side].spoke }

// Held returns the bytes of memory that copies of data take.
func (c *Conn) Held() int { return c.half[0].held() + c.half[1].held() }

// Unused returns how much of Held is empty room in recycled buffers.
func (c *Conn) Unused() int { return c.half[0].unconfirmed.unused() + c.half[1].unconfirmed.unused() }

func (h *half) held() int {
	if h.queue.empty() {
		return h.unconfirmed.held()
	}
	return h.queue.held + h.unconfirmed.held()
}
