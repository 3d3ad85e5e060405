package synth

import (
	"net/netip"
	"slices"

	"weir/reassembly/packet"
)

// ipHeader begins an Ethernet frame, with room for size bytes of payload.
func ipHeader(src, dst netip.Addr, proto uint8, size int) []byte {
	frame := append(make([]byte, 0, 54+size), 2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1)
	if src.Is4() {
		frame = append(be.AppendUint16(append(frame, 0x08, 0x00, 0x45, 0), uint16(20+size)), 0, 0, 0, 0, 64, proto, 0, 0)
	} else {
		frame = append(be.AppendUint16(append(frame, 0x86, 0xDD, 0x60, 0, 0, 0), uint16(size)), proto, 64)
	}
	return append(append(frame, src.AsSlice()...), dst.AsSlice()...)
}

// IPFrame returns an Ethernet frame around an IPv4 or IPv6 payload.
func IPFrame(src, dst netip.Addr, proto uint8, payload []byte) []byte {
	return append(ipHeader(src, dst, proto, len(payload)), payload...)
}

// Datagram returns an Ethernet frame around a UDP payload.
func Datagram(src, dst netip.AddrPort, payload []byte) []byte {
	frame := be.AppendUint16(be.AppendUint16(ipHeader(src.Addr(), dst.Addr(), packet.UDP, 8+len(payload)), src.Port()), dst.Port())
	return append(append(be.AppendUint16(frame, uint16(8+len(payload))), 0, 0), payload...)
}

// Fragment returns an Ethernet frame with the piece of a TCP segment that begins at offset, a multiple
// of 8. more is set unless it is the last. In IPv6, a header of hop-by-hop options comes first.
func Fragment(src, dst netip.Addr, id uint16, offset int, piece []byte, more bool) []byte {
	flag := uint16(0)
	if more {
		flag = 1
	}
	if src.Is6() {
		hopByHop, header := []byte{44, 0, 1, 4, 0, 0, 0, 0}, be.AppendUint16([]byte{packet.TCP, 0}, uint16(offset)|flag)
		return IPFrame(src, dst, 0, slices.Concat(hopByHop, be.AppendUint32(header, uint32(id)), piece))
	}
	const idAt = 18
	frame := IPFrame(src, dst, packet.TCP, piece)
	be.PutUint16(frame[idAt:], id)
	be.PutUint16(frame[idAt+2:], flag<<13|uint16(offset/8))
	return frame
}
