package packet

import (
	"encoding/binary"

	"weir/reassembly/oddity"
)

// Link is a link type of the pcap formats.
type Link uint16

// The link types that are decoded.
const (
	LinkNull     Link = 0
	LinkEthernet Link = 1
	LinkRaw      Link = 101
	LinkLoop     Link = 108
	LinkCooked   Link = 113
	LinkIPv4     Link = 228
	LinkIPv6     Link = 229
	LinkCooked2  Link = 276

	// Some systems write their own numbers for raw IP.
	linkRawBSD     Link = 12
	linkRawOpenBSD Link = 14
)

const (
	etherIPv4 = 0x0800
	etherIPv6 = 0x86DD
)

var be = binary.BigEndian

// stripLink returns the IP packet in a frame. It returns nil, with no oddity,
// for what carries no traffic to inspect, such as ARP.
func stripLink(link Link, data []byte, p *Packet) ([]byte, oddity.Name) {
	var typeAt, size int
	switch link {
	case LinkEthernet:
		typeAt, size = 12, 14
	case LinkCooked:
		typeAt, size = 14, 16
	case LinkCooked2:
		typeAt, size = 0, 20
	case LinkRaw, LinkIPv4, LinkIPv6, linkRawBSD, linkRawOpenBSD:
		return data, ""
	case LinkNull, LinkLoop:
		// The family's number and byte order differ between systems; the IP version does not.
		if len(data) < 4 {
			return nil, oddity.MalformedLink
		}
		return data[4:], ""
	default:
		return nil, oddity.UnknownLink
	}
	if len(data) < size {
		return nil, oddity.MalformedLink
	}
	return stripTags(be.Uint16(data[typeAt:]), data[size:], p)
}

func stripTags(etherType uint16, data []byte, p *Packet) ([]byte, oddity.Name) {
	const maxFrameLength = 1500
	for tags := 0; ; {
		switch {
		case etherType == etherIPv4 || etherType == etherIPv6:
			return data, ""
		case etherType == 0x8100 || etherType == 0x88A8 || etherType == 0x9100:
			if len(data) < 4 {
				return nil, oddity.MalformedLink
			}
			if id := be.Uint16(data) & 0xFFF; id != 0 && tags < len(p.VLAN) {
				p.VLAN[tags] = id
				tags++
			}
			etherType, data = be.Uint16(data[2:]), data[4:]
		case etherType <= maxFrameLength && len(data) >= 8 && string(data[:6]) == "\xAA\xAA\x03\x00\x00\x00":
			etherType, data = be.Uint16(data[6:]), data[8:] // LLC/SNAP
		case isTunnelEtherType(etherType):
			return nil, oddity.Tunnelled
		case etherType <= maxFrameLength || isControlEtherType(etherType):
			return nil, ""
		default:
			return nil, oddity.UnknownEtherType
		}
	}
}

// isControlEtherType knows ARP, RARP, wake-on-LAN, flow control, LACP, PPPoE discovery,
// EAPOL, LLDP, PTP, CFM and the loop test.
func isControlEtherType(etherType uint16) bool {
	switch etherType {
	case 0x0806, 0x8035, 0x0842, 0x8808, 0x8809, 0x8863, 0x888E, 0x88CC, 0x88F7, 0x8902, 0x9000:
		return true
	}
	return false
}

// isTunnelEtherType knows MPLS, PPPoE, 802.1ah, MACsec, FabricPath, VN-Tag, 802.1BR, NSH and TRILL.
func isTunnelEtherType(etherType uint16) bool {
	switch etherType {
	case 0x8847, 0x8848, 0x8864, 0x88E7, 0x88E5, 0x8903, 0x8926, 0x893F, 0x894F, 0x22F3:
		return true
	}
	return false
}
