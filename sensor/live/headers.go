package live

import (
	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
)

const (
	ipv4Size = 20
	ipv6Size = 40
	tcpSize  = 20

	tcpSequenceAt = 4
	tcpFlagsAt    = 13
	tcpChecksumAt = 16
)

// networkOffset returns where the IP header of an Ethernet frame begins, after any VLAN tags, or 0.
func networkOffset(frame []byte) int {
	for at := addressesSize; at+2 <= len(frame); at += tagSize {
		switch be.Uint16(frame[at:]) {
		case unix.ETH_P_IP, unix.ETH_P_IPV6:
			return at + 2
		case unix.ETH_P_8021Q, unix.ETH_P_8021AD, unix.ETH_P_QINQ1:
		default:
			return 0
		}
	}
	return 0
}

// ipPacket is an IPv4 or IPv6 packet that holds at least its whole header.
type ipPacket []byte

// asIP returns nil if data is no ipPacket.
func asIP(data []byte) ipPacket {
	if len(data) < ipv4Size {
		return nil
	}
	if ip := ipPacket(data); (ip.isV4() || data[0]>>4 == 6) && ipv4Size <= ip.headerSize() && ip.headerSize() <= len(data) {
		return ip
	}
	return nil
}

func (ip ipPacket) isV4() bool { return ip[0]>>4 == 4 }

func (ip ipPacket) headerSize() int {
	if ip.isV4() {
		return int(ip[0]&0xF) * 4
	}
	return ipv6Size
}

func (ip ipPacket) payload() []byte { return ip[ip.headerSize():] }

func (ip ipPacket) protocol() uint8 {
	if ip.isV4() {
		return ip[9]
	}
	return ip[6]
}

// addresses returns the source and then the destination.
func (ip ipPacket) addresses() []byte {
	if ip.isV4() {
		return ip[12:20]
	}
	return ip[8:40]
}

// seal sets the header's length and checksum.
func (ip ipPacket) seal() {
	if !ip.isV4() {
		be.PutUint16(ip[4:], uint16(len(ip)-ipv6Size))
		return
	}
	be.PutUint16(ip[2:], uint16(len(ip)))
	setChecksum(ip[:ip.headerSize()], 10, 0)
}

// setTransportChecksum sets the checksum of the TCP or UDP segment that ends the packet.
func (ip ipPacket) setTransportChecksum(segment []byte, protocol uint8) {
	const udpChecksumAt = 6
	pseudoHeader := sum(ip.addresses()) + uint64(protocol) + uint64(len(segment))
	if protocol == packet.TCP {
		setChecksum(segment, tcpChecksumAt, pseudoHeader)
	} else if setChecksum(segment, udpChecksumAt, pseudoHeader); be.Uint16(segment[udpChecksumAt:]) == 0 {
		be.PutUint16(segment[udpChecksumAt:], 0xFFFF) // zero would mean none
	}
}

// setChecksum writes the Internet checksum (RFC 1071) of data, begun with total, into data.
func setChecksum(data []byte, at int, total uint64) {
	clear(data[at : at+2])
	for total += sum(data); total > 0xFFFF; {
		total = total>>16 + total&0xFFFF
	}
	be.PutUint16(data[at:], ^uint16(total))
}

func sum(data []byte) (total uint64) {
	for ; len(data) >= 2; data = data[2:] {
		total += uint64(be.Uint16(data))
	}
	if len(data) == 1 {
		total += uint64(data[0]) << 8
	}
	return total
}
