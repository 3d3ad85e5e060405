package live

import (
	"slices"

	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
)

const offloadSize = len(packet.Frame{}.Offload)

// offload is a struct virtio_net_hdr: the checksum and segmenting that a frame still needs.
type offload [offloadSize]byte

// The offsets of its fields.
const (
	offloadFlagsAt   = 0
	offloadKindAt    = 1
	offloadHeadersAt = 2
	offloadSegmentAt = 4
	offloadSumFromAt = 6
)

func (o *offload) field(at int) int { return int(native.Uint16(o[at:])) }

// shift accounts for bytes put into the link header.
func (o *offload) shift(n int) {
	for _, at := range []int{offloadHeadersAt, offloadSumFromAt} {
		if offset := o.field(at); offset != 0 {
			native.PutUint16(o[at:], uint16(offset+n))
		}
	}
}

// splitTunnelled cuts up a frame in which the kernel has joined the TCP segments of a tunnel.
// The offload header cannot describe a tunnel, so the kernel would refuse to send it whole.
// For any other frame, it returns nil.
func splitTunnelled(frame []byte, o offload) (segments [][]byte) {
	kind := o[offloadKindAt] &^ unix.VIRTIO_NET_HDR_GSO_ECN
	if kind != unix.VIRTIO_NET_HDR_GSO_TCPV4 && kind != unix.VIRTIO_NET_HDR_GSO_TCPV6 || o[offloadFlagsAt]&unix.VIRTIO_NET_HDR_F_NEEDS_CSUM == 0 {
		return nil
	}
	outerAt, tcpAt, size := networkOffset(frame), o.field(offloadSumFromAt), o.field(offloadSegmentAt)
	outer := asIP(frame[outerAt:])
	if outerAt == 0 || outer == nil || outer.protocol() == packet.TCP || size == 0 || tcpAt+tcpSize > len(frame) {
		return nil
	}
	innerAt := innerOffset(frame, outerAt+outer.headerSize(), tcpAt)
	dataAt := tcpAt + int(frame[tcpAt+12]>>4)*4
	if innerAt == 0 || dataAt < tcpAt+tcpSize || dataAt > len(frame) {
		return nil
	}
	for data := range slices.Chunk(frame[dataAt:], size) {
		segment, before := slices.Concat(frame[:dataAt], data), len(segments)*size
		tcp := segment[tcpAt:]
		be.PutUint32(tcp[tcpSequenceAt:], be.Uint32(tcp[tcpSequenceAt:])+uint32(before))
		if before > 0 {
			tcp[tcpFlagsAt] &^= packet.CWR
		}
		if dataAt+before+len(data) < len(frame) {
			tcp[tcpFlagsAt] &^= packet.FIN | packet.PSH
		}
		inner := ipPacket(segment[innerAt:])
		inner.sealSegment(len(segments))
		inner.setTransportChecksum(tcp, packet.TCP)
		outer = segment[outerAt:]
		outer.sealTunnel()
		outer.sealSegment(len(segments))
		segments = append(segments, segment)
	}
	return segments
}

// innerOffset finds, from an offset on, the IP header that ends at tcpAt and spans the rest of the frame. It returns 0 for none.
func innerOffset(frame []byte, from, tcpAt int) int {
	const longestHeader = 60
	for at := tcpAt - ipv4Size; at >= max(from, tcpAt-longestHeader); at -= 4 {
		ip := asIP(frame[at:])
		if ip == nil || at+ip.headerSize() != tcpAt || ip.protocol() != packet.TCP {
			continue
		}
		if ip.isV4() && int(be.Uint16(ip[2:])) == len(ip) || !ip.isV4() && int(be.Uint16(ip[4:])) == len(ip.payload()) {
			return at
		}
	}
	return 0
}

// sealSegment seals the nth packet that was cut from one.
func (ip ipPacket) sealSegment(n int) {
	if ip.isV4() {
		be.PutUint16(ip[4:], be.Uint16(ip[4:])+uint16(n))
	}
	ip.seal()
}

// sealTunnel sets the length and checksum, where it has them, of the tunnel's header that follows ip's.
func (ip ipPacket) sealTunnel() {
	const greHasChecksum = 0x80
	switch tunnel := ip.payload(); ip.protocol() {
	case packet.UDP:
		if be.PutUint16(tunnel[4:], uint16(len(tunnel))); be.Uint16(tunnel[6:]) != 0 {
			ip.setTransportChecksum(tunnel, packet.UDP)
		}
	case unix.IPPROTO_GRE:
		if tunnel[0]&greHasChecksum != 0 {
			setChecksum(tunnel, 4, 0)
		}
	}
}
