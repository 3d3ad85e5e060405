package tcp

import "weir/reassembly/packet"

// doubt is why a segment may never reach its receiver's application (Ptacek and Newsham, 1998).
// Offloading and a change of route look the same, so such a segment is not dropped. It waits for its
// acknowledgement, and meanwhile gives way to any segment that is not in doubt.
type doubt uint8

const (
	noDoubt doubt = iota
	// badChecksum is for a side whose SYN had a right one.
	badChecksum
	// shortTTL is lower than any that has been acknowledged.
	shortTTL
	// replaced is for a segment that has given way, in whole or in part.
	replaced
)

const (
	// maxUnmerged is the largest payload on Ethernet. More was merged by offloading, which spoils the checksum.
	maxUnmerged = 1460
	// leastBulk is the least payload of the full segments that make up downloads.
	leastBulk = 1200
)

// marks are what a half knows about decoys. They share a byte, since a million flows must fit in memory.
type marks uint8

const (
	checksummed marks = 1 << iota
	// spokeLast is set from a side's data to its peer's.
	spokeLast
	// watched is set once a side has repeated itself. From then on all its data is verified and copied,
	// which would cost a tenth of the speed if it were done for every download.
	watched
	// doubtedFIN is set while the FIN waits for its acknowledgement.
	doubtedFIN
)

func (h *half) is(m marks) bool { return h.marks&m != 0 }

func (h *half) mark(m marks, on bool) {
	if h.marks &^= m; on {
		h.marks |= m
	}
}

// calibrate takes what a side's sound packets look like from its SYN, or else from its first packet.
func (h *half) calibrate(p *packet.Packet) {
	h.ttl = max(h.ttl, p.TTL)
	h.mark(checksummed, h.is(checksummed) || p.Flags&packet.SYN != 0 && !p.Damaged())
	h.mark(watched, h.seen)
}

// doubts says why p may be a decoy. Ordinary traffic is spared the checksum: a server's data, full
// segments, and the first of a turn. A decoy among those shows when it is contradicted.
func (c *Conn) doubts(p *packet.Packet) doubt {
	h, size := &c.half[p.From], len(p.Payload)
	switch {
	case c.Inline || !c.half[p.From.Peer()].hasAck:
		return noDoubt
	case p.TTL < h.ttl:
		return shortTTL
	}
	unusual := size == 0 || size < leastBulk && h.is(spokeLast) && !h.answers || h.is(watched) && size <= maxUnmerged ||
		p.Joined || p.Flags&packet.URG != 0
	if unusual && h.is(checksummed) && p.Damaged() {
		return badChecksum
	}
	return noDoubt
}

// resendsUncopied reports whether seg repeats bytes that the receiver may still want, and of which there is no copy.
func (h *half) resendsUncopied(seg *segment, peer *half) bool {
	copied := h.next - uint32(len(h.unconfirmed.bytes()))
	return peer.hasAck && distance(seg.seq, copied) > 0 && !peer.received(copied) && !peer.received(seg.end())
}

// received reports whether the bytes before a sequence number have been acknowledged.
func (h *half) received(end uint32) bool { return h.hasAck && distance(end, h.ack) >= 0 }

// trust learns from a doubted segment that the receiver has taken after all.
func (h *half) trust(seg *segment) {
	switch seg.doubt {
	case badChecksum:
		h.mark(checksummed, false)
	case shortTTL:
		h.ttl = min(h.ttl, seg.ttl)
	}
}

// acceptAround takes a segment whose byte at an offset is urgent, and so not given to the receiver's
// application. Only protocols in which the server speaks first ask for it.
func (c *Conn) acceptAround(at int, from packet.Side, seg segment, out Handler) (rest segment) {
	before, urgent, rest := seg, seg, seg
	before.data = seg.data[:at]
	urgent.seq, urgent.data, urgent.urgent = before.end(), seg.data[at:at+1], true
	rest.seq, rest.data = urgent.end(), seg.data[at+1:]
	c.accept(from, &before, false, 0, out)
	c.accept(from, &urgent, false, 0, out)
	return rest
}
