package tcp

import (
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	// maxInFlight is how much of a stream is kept to compare its retransmissions with. It is
	// more than Linux lets a sender have unacknowledged.
	maxInFlight = 8 << 20
	maxRewinds  = 8
)

// admits reports whether, after a segment with data, the receiver could hold only bytes that
// are delivered here too.
func (c *Conn) admits(from packet.Side, seg *segment, out Handler) bool {
	h := &c.half[from]
	old := distance(seg.seq, h.next)
	switch {
	case h.ended && old < len(seg.data):
		// The FIN ended the message here, but may never have been accepted.
		out.Oddity(oddity.OutOfWindow)
		return false
	case old < 0:
		return !h.overfull()
	case h.unconfirmed.contradiction(seg.data, old) > 0:
		out.Oddity(oddity.OverlapConflict)
		return false
	}
	return c.rewindToUnread(from, seg, out)
}

// rewindToUnread takes the stream back if seg has bytes from before the copy that the receiver
// may still want, as after a midstream start. It reports whether seg can then be read.
func (c *Conn) rewindToUnread(from packet.Side, seg *segment, out Handler) bool {
	h, peer := &c.half[from], &c.half[from.Peer()]
	start, copied := seg.seq, h.next-uint32(len(h.unconfirmed.bytes()))
	if peer.hasAck && distance(start, peer.ack) > 0 {
		start = peer.ack
	}
	if distance(start, copied) <= 0 || distance(start, seg.end()) <= 0 {
		return true
	}
	if h.ended || c.rewinds == maxRewinds {
		out.Oddity(oddity.OutOfWindow)
		return false
	}
	c.rewinds++
	h.queue.insert(segment{seq: copied, at: seg.at, stamp: seg.stamp, data: h.unconfirmed.bytes()})
	h.skipTo(start)
	out.Gap(from, UnknownSize)
	return true
}

// Redials reports whether, inline, p asks for another connection on the same ports. Only the
// other end's answer shows that it has given this one up.
func (c *Conn) Redials(p *packet.Packet) bool {
	h := &c.half[p.From]
	return c.Inline && p.Flags&(packet.SYN|packet.ACK|packet.RST) == packet.SYN && h.seen && (!h.hasISN || p.Seq != h.isn)
}

// peerHasMovedOn reports whether the receiver of p, too, has shown that the connection is over. The
// sender's word is not enough: a reset or a SYN that the receiver discards would let it send one
// half of a message to this connection and the other to the next.
func (c *Conn) peerHasMovedOn(p *packet.Packet) bool {
	h, peer := &c.half[p.From], &c.half[p.From.Peer()]
	if c.Redials(p) {
		return h.calls && peer.ended
	}
	return p.Flags&(packet.SYN|packet.RST) == 0 && len(p.Payload) > 0 && !near(h.next, p.Seq) && peer.hasAck && near(peer.ack, p.Seq)
}
