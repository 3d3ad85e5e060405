package packet

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// tcpHeader is the fixed part of a TCP header whose options follow it in memory. A pointer to it
// takes a third of a slice, in a Packet that is copied for every frame.
type tcpHeader [20]byte

func (h *tcpHeader) withOptions() []byte { return unsafe.Slice(&h[0], int(h[12]>>4)*4) }
func (h *tcpHeader) checksum() uint16    { return be.Uint16(h[16:]) }

// Damaged reports whether a TCP segment that was captured whole has a wrong checksum. It reads
// the payload. A receiver discards such a segment, unless offloading made it look so only here.
func (p *Packet) Damaged() bool {
	if p.verified || p.header == nil || p.Missing > 0 {
		return false
	}
	header := p.header.withOptions()
	// The sum may be taken in either byte order, and its terms in any order (RFC 1071).
	total := bits.ReverseBytes64(TCP + uint64(len(header)+len(p.Payload)))
	total = sum(sum(sum(sum(total, p.Key.Addr[0][:]), p.Key.Addr[1][:]), header), p.Payload)
	return total%0xFFFF != 0
}

// verifyControl checks a segment that begins or ends a connection while its header is in the
// processor's cache. It reports whether that is a SYN with a wrong checksum, other than none at all.
func (p *Packet) verifyControl() (badSYN bool) {
	if p.Flags&SYN == 0 && len(p.Payload) > 0 {
		return false
	}
	p.verified = !p.Damaged()
	return !p.verified && p.Flags&SYN != 0 && p.header.checksum() != 0
}

// Urgent returns the offset in a TCP segment's payload of the byte that it marks as urgent, if it has that byte.
func (p *Packet) Urgent() (at int, ok bool) {
	if p.header == nil || p.Flags&URG == 0 {
		return 0, false
	}
	at = int(be.Uint16(p.header[18:])) - 1
	return at, 0 <= at && at < len(p.Payload)
}

// sum adds data to a one's complement sum.
func sum(total uint64, data []byte) uint64 {
	le := binary.LittleEndian
	var carry, carries uint64
	for ; len(data) >= 64; data = data[64:] {
		total, carry = bits.Add64(total, le.Uint64(data), 0)
		total, carry = bits.Add64(total, le.Uint64(data[8:]), carry)
		total, carry = bits.Add64(total, le.Uint64(data[16:]), carry)
		total, carry = bits.Add64(total, le.Uint64(data[24:]), carry)
		total, carry = bits.Add64(total, le.Uint64(data[32:]), carry)
		total, carry = bits.Add64(total, le.Uint64(data[40:]), carry)
		total, carry = bits.Add64(total, le.Uint64(data[48:]), carry)
		total, carry = bits.Add64(total, le.Uint64(data[56:]), carry)
		carries += carry
	}
	for ; len(data) >= 4; data = data[4:] {
		carries += uint64(le.Uint32(data))
	}
	for i, c := range data {
		carries += uint64(c) << (8 * i)
	}
	total, carry = bits.Add64(total, carries, 0)
	return total + carry
}
