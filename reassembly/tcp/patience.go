package tcp

import (
	"math"
	"time"

	"weir/reassembly/packet"
)

// How long and how much data waits for what should come before it.
const (
	// reorderPatience is for a handshake, a silent peer, or bytes that the receiver has acknowledged.
	reorderPatience = int64(time.Second)
	// peerPatience is for the bytes that a segment acknowledges.
	peerPatience = int64(5 * time.Second)
	// retransmitPatience is for bytes that the sender may yet send again.
	retransmitPatience = int64(30 * time.Second)

	maxQueuedBytes    = 32 << 20
	maxQueuedSegments = 8192
	maxUnsyncedBytes  = 1 << 20

	forever = math.MaxInt64
)

// Waiting reports whether anything is held back. While it is, call Tick regularly.
func (c *Conn) Waiting() bool { return c.half[0].waiting() || c.half[1].waiting() }

func (h *half) waiting() bool { return h.hasFIN || !h.queue.empty() }

// first returns the sequence number and arrival time of what a waiting half holds first.
func (h *half) first() (uint32, int64) {
	if !h.queue.empty() {
		return h.queue.head().seq, h.queue.head().at
	}
	return h.fin, h.finAt
}

// Tick gives up on what has been awaited for too long.
func (c *Conn) Tick(now int64, out Handler) {
	for c.giveUpOnce(now, out) {
		c.drain(out)
	}
}

// Flush delivers all that is held, and reports bytes that were acknowledged but never seen.
func (c *Conn) Flush(out Handler) {
	c.deliverQueues(out)
	for side := range packet.Side(2) {
		h, peer := &c.half[side], &c.half[side.Peer()]
		// One more than what was seen may be a FIN.
		if lost := distance(h.next, peer.ack); !c.ignored && h.seen && !h.ended && peer.hasAck && lost > 1 && lost < window {
			out.Gap(side, int64(lost))
		}
		h.unconfirmed.forget()
	}
}

func (c *Conn) deliverQueues(out Handler) { c.Tick(forever, out) }

func (c *Conn) enforceLimits(out Handler) {
	for (c.mustGiveUp(0) || c.mustGiveUp(1)) && c.giveUpOnce(forever, out) {
		c.drain(out)
	}
}

// mustGiveUp reports whether a queue is over its limit. Inline, it refuses more instead, as long as
// the receiver is heard from.
func (c *Conn) mustGiveUp(side packet.Side) bool {
	return c.half[side].overfull() && (!c.Inline || !c.half[side.Peer()].hasAck)
}

func (h *half) overfull() bool {
	q := &h.queue
	return !q.empty() && (q.held > maxQueuedBytes || len(q.segments) > maxQueuedSegments || !h.synced && q.held > maxUnsyncedBytes)
}

// giveUpOnce removes one overdue obstacle, the one that loses least, and reports whether there was one.
func (c *Conn) giveUpOnce(now int64, out Handler) bool {
	if !c.Waiting() {
		return false
	}
	first := c.waitedLonger()
	sides := [2]packet.Side{first, first.Peer()}
	synced := false
	for side := range c.half {
		if h := &c.half[side]; h.seen && !h.synced && now-h.firstAt >= reorderPatience {
			h.synced, synced = true, true
		}
	}
	if synced {
		return true
	}
	for _, side := range sides {
		if c.half[side].waiting() && c.skipHole(side, now, out) {
			return true
		}
	}
	for _, side := range sides {
		h, patience := &c.half[side], peerPatience
		if !c.half[side.Peer()].known() {
			patience = reorderPatience
		}
		if seq, at := h.first(); h.waiting() && seq == h.next && !h.stoppedWaiting && now-at >= patience {
			h.stoppedWaiting = true
			return true
		}
	}
	return false
}

func (c *Conn) skipHole(side packet.Side, now int64, out Handler) bool {
	h, peer := &c.half[side], &c.half[side.Peer()]
	seq, at := h.first()
	size := distance(h.next, seq)
	received := peer.received(seq)
	patience := retransmitPatience
	switch {
	case received && c.Inline:
		patience = 0
	case received:
		patience = reorderPatience
	case c.Inline && peer.hasAck && now != forever:
		return false // the receiver waits for these bytes too, and they must not pass unread
	}
	if !h.synced || size <= 0 || now-at < patience {
		return false
	}
	// Data planted far ahead must not make the real stream look like a retransmission.
	if !received && !h.mayRewind {
		h.rewindTo, h.mayRewind = h.next, true
	}
	h.skipTo(seq)
	out.Gap(side, int64(size))
	return true
}
