package packet

// Link is a link type of the pcap formats.
type Link uint16

// The link types that other packages name.
const (
	LinkNull     Link = 0
	LinkEthernet Link = 1
	LinkRaw      Link = 101
	LinkLoop     Link = 108
	LinkCooked   Link = 113
	LinkIPv4     Link = 228
	LinkIPv6     Link = 229
	LinkCooked2  Link = 276
)

const (
	linkTokenRing   Link = 6
	linkSLIP        Link = 8
	linkPPP         Link = 9
	linkFDDI        Link = 10
	linkPPPSerial   Link = 50
	linkPPPoE       Link = 51
	linkATM         Link = 100
	linkCiscoHDLC   Link = 104
	linkWiFi        Link = 105
	linkATMLinux    Link = 106
	linkFrameRelay  Link = 107
	linkIPsec       Link = 109
	linkPflog       Link = 117
	linkPrism       Link = 119
	linkRadiotap    Link = 127
	linkAVS         Link = 163
	linkJuniper     Link = 178
	linkPPI         Link = 192
	linkPPPDirected Link = 204
	linkMPLS        Link = 219
	linkSolaris     Link = 226
	linkNFLOG       Link = 239
	linkNetAnalyzer Link = 240
	linkPktap       Link = 258
	linkPreamble    Link = 274

	// Some systems write their own numbers.
	linkRawBSD     Link = 12
	linkRawOpenBSD Link = 14
	linkPktapApple Link = 149

	wifi = linkLayer + layer(linkWiFi)
)

// afterLink returns the size of a link header, and what follows it. A header that can lead
// to another of its kind is never empty, so that unwrapping ends.
func afterLink(link Link, h header) (next layer, size int) {
	switch link {
	case LinkEthernet:
		return h.etherType(12), 14
	case LinkCooked:
		return afterCooked(h.u16(2), h.etherType(14)), 16
	case LinkCooked2:
		return afterCooked(h.u16(8), h.etherType(0)), 20
	case LinkRaw, LinkIPv4, LinkIPv6, linkRawBSD, linkRawOpenBSD:
		return anyIP, 0
	case LinkNull, LinkLoop:
		// The family's number and byte order differ between systems; the IP version does not.
		return anyIP, 4
	case linkIPsec:
		return anyIP, 12
	case linkSLIP:
		return anyIP, 16
	case linkSolaris:
		return anyIP, 24
	case linkPflog:
		return anyIP, padded(h.u8(0))
	case linkNFLOG:
		return afterNFLOG(h)
	case linkPPP, linkPPPSerial, linkCiscoHDLC:
		return afterSerial(h)
	case linkPPPDirected:
		return etherPPP, 1
	case linkPPPoE:
		return etherPPPoE, 0
	case linkFrameRelay:
		return afterFrameRelay(h)
	case linkMPLS:
		return etherMPLS, 0
	case linkATM, linkATMLinux:
		return llc, 0
	case linkFDDI:
		return llc, 13
	case linkTokenRing:
		return llc, 14 + when(h.u8(8)&0x80, h.u8(14)&0x1F)
	case linkNetAnalyzer:
		return ethernet, 4
	case linkPreamble:
		return ethernet, 8
	case linkJuniper:
		return afterJuniper(h)
	case linkPPI:
		return linkLayer + layer(h.little16(4)), max(h.little16(2), 8)
	case linkPktap, linkPktapApple:
		return linkLayer + layer(h.little16(8)), max(h.little16(0), 12)
	case linkRadiotap:
		return wifi, h.little16(2)
	case linkPrism, linkAVS:
		// Both have a length of 32 bits there, below 256, in either byte order.
		return wifi, h.u8(4) | h.u8(7)
	case linkWiFi:
		return afterWiFi(h)
	}
	return unknownLink, 0
}

func afterCooked(device int, protocol layer) layer {
	const radiotapDevice, allProtocols = 803, 3
	switch {
	case device == radiotapDevice:
		return linkLayer + layer(linkRadiotap)
	case device == 1 && protocol == allProtocols:
		return ethernet
	}
	return protocol
}

// afterSerial tells Cisco's HDLC from PPP by the address, since captures confuse the two.
func afterSerial(h header) (next layer, size int) {
	if h.u8(0)&0x7F == 0x0F {
		return h.etherType(2), 4
	}
	return etherPPP, 0
}

// afterFrameRelay knows RFC 2427 and Cisco's form.
func afterFrameRelay(h header) (next layer, size int) {
	switch {
	case h.u8(2) != 3:
		return h.etherType(2), 4
	case h.u8(3) == 0xCC || h.u8(3) == 0x8E:
		return anyIP, 4
	case h.u16(3) == 0x80:
		return h.etherType(8), 10
	}
	return control, 4
}

func afterJuniper(h header) (next layer, size int) {
	const hasExtensions, noLinkHeader = 0x80, 0x02
	size = 4 + when(h.u8(3)&hasExtensions, 2+h.u16(4))
	if h.u8(3)&noLinkHeader != 0 {
		return anyIP, size + 4
	}
	return ethernet, size
}

// afterNFLOG finds the payload among attributes, which are in the byte order of the host
// that captured them. No attribute's type is 0 or over 255, which tells that order.
func afterNFLOG(h header) (next layer, size int) {
	const payload = 9
	for size = 4; size+4 <= len(h); {
		length, kind := h.little16(size), h.u8(size+2)
		if h.u8(6) == 0 {
			length, kind = h.u16(size), h.u8(size+3)
		}
		if kind == payload {
			return anyIP, size + 4
		}
		size += padded(max(length, 4))
	}
	return control, 0
}
