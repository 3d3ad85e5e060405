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
	start, copied := seg.seq, h.next-uint32(h.unconfirmed.size)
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
