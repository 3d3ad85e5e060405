package tcp

import "weir/reassembly/packet"

// synchronise takes the starting points from a SYN, unless it belongs to another connection.
func (c *Conn) synchronise(p *packet.Packet) bool {
	h, peer := &c.half[p.From], &c.half[p.From.Peer()]
	if !h.fits(p.Seq) {
		return false
	}
	h.start(p.Seq)
	if h.answers = p.Flags&packet.ACK != 0; !h.answers {
		h.calls = true
	}
	// Of two SYNs, the answer tells which one arrived.
	if h.answers && !h.seen && peer.calls && !peer.spoke && !c.Inline {
		peer.hasISN, peer.next = false, p.Ack
	}
	if p.Flags&packet.ACK != 0 && peer.fits(p.Ack-1) {
		peer.start(p.Ack - 1)
	}
	return true
}

// fits reports whether isn could be this half's initial sequence number.
func (h *half) fits(isn uint32) bool {
	if h.hasISN {
		return h.isn == isn
	}
	return !h.known() || near(isn, h.next) && distance(isn+1, h.next) >= 0
}

func (h *half) start(isn uint32) {
	if delivering := h.synced && h.hasData; !h.hasISN && !delivering {
		h.next = isn + 1
	}
	h.isn, h.hasISN, h.synced = isn, true, true
}

// guessStart makes a stream without a handshake begin at its lowest data. Empty segments
// count only until there is some, because a keep-alive is numbered one too low.
func (h *half) guessStart(seg *segment, fin bool) {
	isData := len(seg.data) > 0 || fin
	switch {
	case !h.hasData && isData:
		h.next, h.hasData, h.synced, h.firstAt = seg.seq, true, false, seg.at
	case !h.hasData || isData && !h.synced && near(h.next, seg.seq) && distance(h.next, seg.seq) < 0:
		h.next = seg.seq
	}
}

// Supersedes reports whether p begins another connection on the same ports.
func (c *Conn) Supersedes(p *packet.Packet) bool {
	h, peer := &c.half[p.From], &c.half[p.From.Peer()]
	over := c.Closed() || c.exactReset
	if c.Inline && peer.redialled && p.Flags&(packet.SYN|packet.ACK|packet.RST) == packet.SYN|packet.ACK && p.Ack == peer.newISN+1 {
		return true
	}
	if c.Inline && peer.seen && (h.spoke || peer.spoke) {
		return over && c.peerHasMovedOn(p)
	}
	switch p.Flags & (packet.SYN | packet.ACK | packet.RST) {
	case packet.SYN:
		// A stray SYN must not unhook a live connection, so there the server's answer decides.
		return !h.fits(p.Seq) && (over || !peer.seen)
	case packet.SYN | packet.ACK:
		return !h.fits(p.Seq) && (over || !h.calls && !peer.answers)
	case packet.ACK:
		return over && len(p.Payload) > 0 && h.known() && !near(h.next, p.Seq)
	}
	return false
}
