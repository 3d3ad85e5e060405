package packet

import (
	"encoding/binary"

	"weir/reassembly/oddity"
)

// layer says what some bytes begin with: an EtherType, a link type, or one of the names below.
type layer uint32

const (
	etherIPv4      layer = 0x0800
	etherIPv6      layer = 0x86DD
	etherVLAN      layer = 0x8100
	etherBridged   layer = 0x6558
	etherPPP       layer = 0x880B
	etherMPLS      layer = 0x8847
	etherPPPoE     layer = 0x8864
	etherNSH       layer = 0x894F
	maxFrameLength       = 1500 // a smaller EtherType is a length, and LLC follows

	linkLayer layer = 1 << 16
	ethernet        = linkLayer + layer(LinkEthernet)
	// anyIP leaves the version to the IP header.
	anyIP = etherIPv4
	llc   = layer(maxFrameLength)
)

const (
	// control carries no traffic to inspect, as ARP does not.
	control layer = 2<<16 + iota
	notTunnel
	encrypted
	unknownLink
	unknownType
	// aggregate is an 802.11 A-MSDU.
	aggregate
)

var be = binary.BigEndian

// header reads as zero past its end. So a parser needs no checks of its own, as long as the
// size that it returns covers what it read.
type header []byte

func (h header) u8(at int) int {
	if at >= len(h) {
		return 0
	}
	return int(h[at])
}

func (h header) u16(at int) int         { return h.u8(at)<<8 | h.u8(at+1) }
func (h header) little16(at int) int    { return h.u8(at) | h.u8(at+1)<<8 }
func (h header) etherType(at int) layer { return layer(h.u16(at)) }
func (h header) from(at int) header     { return h[min(at, len(h)):] }

// when returns size if the flags are not zero.
func when(flags, size int) int {
	if flags == 0 {
		return 0
	}
	return size
}

// padded rounds up to a multiple of four.
func padded(size int) int { return (size + 3) &^ 3 }

// unwrap returns the IP packet under any number of headers. It returns nil, with no oddity,
// for what carries no traffic to inspect.
func (d *Decoder) unwrap(kind layer, data header, p *Packet) ([]byte, oddity.Name) {
	if kind == ethernet && len(data) >= 14 {
		kind, data = layer(be.Uint16(data[12:])), data[14:]
	}
	for {
		var size int
		switch kind {
		case etherIPv4, etherIPv6:
			return data, ""
		case etherVLAN, 0x88A8, 0x9100, 0x9200, 0x9300:
			p.addTag(uint16(data.u16(0) & 0xFFF))
			kind, size = data.etherType(2), 4
		case aggregate:
			if d.subframes != nil || len(data) == 0 {
				return nil, oddity.MalformedLink
			}
			d.subframes = data
			return nil, ""
		case control:
			return nil, ""
		case encrypted:
			return nil, oddity.LinkEncrypted
		case unknownLink:
			return nil, oddity.UnknownLink
		case unknownType:
			return nil, oddity.UnknownEtherType
		default:
			if kind >= linkLayer {
				kind, size = afterLink(Link(kind-linkLayer), data)
			} else {
				kind, size = afterEtherType(kind, data)
				p.Wrapped = true
			}
		}
		if size > len(data) {
			return nil, oddity.MalformedLink
		}
		data = data[size:]
	}
}

func (p *Packet) addTag(id uint16) {
	if p.VLAN[0] == 0 {
		p.VLAN[0] = id
	} else if p.VLAN[1] == 0 {
		p.VLAN[1] = id
	}
}

func afterEtherType(kind layer, h header) (next layer, size int) {
	switch kind {
	case etherBridged:
		return ethernet, 0
	case etherMPLS, 0x8848:
		return afterMPLS(h)
	case etherPPPoE:
		return etherPPP, 6
	case etherPPP:
		return afterPPP(h)
	case 0x88E7: // 802.1ah
		return ethernet, 4
	case 0x8903: // FabricPath
		return ethernet, 2
	case 0x22F3: // TRILL
		return ethernet, 6 + h.u16(0)>>6&0x1F*4
	case 0x8926, 0x892F: // VN-Tag, HSR
		return h.etherType(4), 6
	case 0x893F, 0x8909: // 802.1BR, Cisco's security group tag
		return h.etherType(6), 8
	case 0xD28B: // Arista's time stamp, of 64 or 48 bits
		size = 12 - when(h.u16(2)&0x20, 2)
		return h.etherType(size), size + 2
	case 0x88E5:
		return afterMACsec(h)
	case etherNSH:
		return afterNextProtocol(h.u8(3)), max(h.u8(1)&0x3F*4, 8)
	// ARP, RARP, wake-on-LAN, flow control, LACP, PPPoE discovery, EAPOL, LLDP, PTP, CFM, loop test
	case 0x0806, 0x8035, 0x0842, 0x8808, 0x8809, 0x8863, 0x888E, 0x88CC, 0x88F7, 0x8902, 0x9000:
		return control, 0
	}
	switch {
	case kind > maxFrameLength:
		return unknownType, 0
	case isSNAP(h):
		return h.etherType(6), 8
	}
	return control, 0
}

// isSNAP knows the two organisation codes that an EtherType follows.
func isSNAP(h header) bool {
	return len(h) >= 8 && string(h[:5]) == "\xAA\xAA\x03\x00\x00" && (h[5] == 0 || h[5] == 0xF8)
}

// afterNextProtocol knows the numbers that NSH and VXLAN-GPE share.
func afterNextProtocol(number int) layer {
	if known := [...]layer{etherIPv4, etherIPv6, ethernet, etherNSH, etherMPLS}; 1 <= number && number <= len(known) {
		return known[number-1]
	}
	return unknownType
}

// afterMPLS must guess, since labels do not say what they carry, and an Ethernet address
// may begin like an IP header or a control word (RFC 4928).
func afterMPLS(h header) (next layer, size int) {
	if h.u8(2)&1 == 0 {
		return etherMPLS, 4
	}
	h = h.from(4)
	version := h.u8(0) >> 4
	switch {
	case fillsWithIP(h):
		return anyIP, 4
	case version == 0 && beginsEthernet(h.from(4)):
		return ethernet, 8
	case beginsEthernet(h):
		return ethernet, 4
	case version == 4 || version == 6:
		return anyIP, 4
	case version <= 1:
		return control, 4
	}
	return ethernet, 4
}

// fillsWithIP reports whether h is an IP packet of just its length.
func fillsWithIP(h header) bool {
	return h.u8(0)>>4 == 4 && h.u16(2) == len(h) || h.u8(0)>>4 == 6 && 40+h.u16(4) == len(h)
}

// beginsEthernet is strict enough that IP addresses in the place of the EtherType do not pass.
func beginsEthernet(h header) bool {
	at := 12
	for h.etherType(at) == etherVLAN || h.etherType(at) == 0x88A8 {
		at += 4
	}
	kind, rest := h.etherType(at), h.from(at+2)
	return kind == etherIPv4 && rest.u8(0) == 0x45 && rest.u16(2) >= 20 || kind == etherIPv6 && rest.u8(0)>>4 == 6 ||
		kind == etherPPPoE && rest.u16(0) == 0x1100
}

func afterPPP(h header) (next layer, size int) {
	if h.u16(0) == 0xFF03 {
		size = 2
	}
	protocol := h.u8(size)
	if size++; protocol&1 == 0 { // an odd byte is a compressed field
		protocol, size = h.u16(size-1), size+1
	}
	switch {
	case protocol == 0x21 || protocol == 0x57:
		return anyIP, size
	case protocol == 0x281 || protocol == 0x283:
		return etherMPLS, size
	case protocol == 0x31: // bridging
		return ethernet, size + 2
	case protocol == 0xFD || protocol == 0x53: // MPPE, and other encryption or compression
		return encrypted, size
	case protocol >= 0x8000:
		return control, size
	}
	return unknownType, size
}

func afterMACsec(h header) (next layer, size int) {
	const hasChannel, changed = 0x20, 0x0C
	if h.u8(0)&changed != 0 {
		return encrypted, 0
	}
	size = 6 + when(h.u8(0)&hasChannel, 8)
	return h.etherType(size), size + 2
}
