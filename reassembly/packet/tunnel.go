package packet

import "weir/reassembly/oddity"

const (
	maxTunnels = 8
	// maxPadding is what Ethernet may add to an IP packet: padding and a checksum.
	maxPadding = 26 + 4
	// maxOptions is more than the tunnel headers of the cloud mirrors take.
	maxOptions = 64

	firstUnprivileged = 1024
)

// openTunnels replaces p by the innermost packet that can be decoded. So what only looks
// like a tunnel stays a packet of the outer flow.
func (d *Decoder) openTunnels(p *Packet) oddity.Name {
	var outside Tunnel
	for keptOuter := false; ; {
		first, size, certain := afterTunnel(p)
		if first == notTunnel || size > len(p.Payload) {
			return ""
		}
		if outside.Depth == maxTunnels {
			return oddity.TunnelDepth
		}
		data := p.Payload[size:]
		inner := Packet{Length: uint32(len(data)) + p.Missing, Stamp: p.Stamp, Port: p.Port, Wrapped: true, Joined: p.Joined}
		if ok, odd := d.decodePacket(first, data, &inner); !ok {
			if p.Key.Proto == UDP && odd != oddity.LinkEncrypted {
				return ""
			}
			return odd
		}
		// The outer payload is inspected too where it could hold something of its own.
		if !keptOuter && (!certain || size > maxOptions || d.spare > maxPadding) {
			d.more, keptOuter = append(d.more, *p), true
		}
		if outside.Depth++; outside.Depth == 1 {
			outside.Source, outside.Destination, outside.Proto = p.Key.IP(p.From), p.Key.IP(p.From.Peer()), p.Key.Proto
		}
		inner.Tunnel = d.tunnels.share(&outside)
		*p = inner
	}
}

// tunnelCache lets the packets of a tunnel share one description.
type tunnelCache [1024]*Tunnel

func (c *tunnelCache) share(t *Tunnel) *Tunnel {
	key := Key{Addr: [2][16]byte{t.Source.As16(), t.Destination.As16()}, Port: [2]uint16{uint16(t.Proto), uint16(t.Depth)}}
	slot := &c[key.Shard(len(c))]
	if *slot == nil || **slot != *t {
		*slot = new(*t)
	}
	return *slot
}

// afterTunnel returns the size of the tunnel header in p's payload, and what follows it.
// certain is false if the receiver may well take the payload for something else.
func afterTunnel(p *Packet) (next layer, size int, certain bool) {
	const ipInIP, ipv6InIP, gre, etherIP, mplsInIP, ethernetInIP = 4, 41, 47, 97, 137, 143
	h := header(p.Payload)
	switch p.Key.Proto {
	case ipInIP, ipv6InIP:
		return anyIP, 0, true
	case gre:
		next, size = afterGRE(h)
		return next, size, true
	case etherIP:
		return ethernet, 2, true
	case mplsInIP:
		return etherMPLS, 0, true
	case ethernetInIP:
		return ethernet, 0, true
	case UDP:
		if next, size = afterPort(p.Key.Port[p.From.Peer()], h); next != notTunnel {
			// It could be a service's answer to a client that chose the tunnel's port.
			return next, size, p.Key.Port[p.From] >= firstUnprivileged
		}
		if next, size = afterPort(p.Key.Port[p.From], h); next == notTunnel {
			next, size = afterAnyPort(h)
		}
		return next, size, false
	}
	return notTunnel, 0, false
}

func afterPort(port uint16, h header) (next layer, size int) {
	switch port {
	case 4789, 4790, 8472:
		return afterVXLAN(h)
	case 6081:
		if h.u8(0)>>6 == 0 { // Geneve
			return h.etherType(2), 8 + h.u8(0)*4
		}
	case 2152:
		return afterGTP(h)
	case 4754:
		return afterGRE(h)
	case 6635:
		if isLabelled(h) {
			return etherMPLS, 0
		}
	case 37008:
		return afterTZSP(h)
	case 3544:
		return afterTeredo(h)
	case 1701:
		return afterL2TP(h)
	case 5247:
		return afterCAPWAP(h)
	case 5072:
		if h.u8(3) == 4 || h.u8(3) == 41 { // AYIYA
			return anyIP, 8 + 1<<(h.u8(0)>>4) + h.u8(1)>>4*4
		}
	}
	return notTunnel, 0
}

// afterAnyPort knows the two tunnels that are common on other ports, and unmistakable.
func afterAnyPort(h header) (next layer, size int) {
	switch {
	case len(h) < 40:
	case string(h[:4]) == "\x08\x00\x00\x00" && h[7] == 0 && beginsEthernet(h[8:]):
		return ethernet, 8
	case hasTeredoAddress(h) && fillsWithIP(h):
		return anyIP, 0
	}
	return notTunnel, 0
}

func hasTeredoAddress(h header) bool {
	const prefix = "\x20\x01\x00\x00"
	return len(h) >= 40 && h[0]>>4 == 6 && (string(h[8:12]) == prefix || string(h[24:28]) == prefix)
}

// isLabelled asks for a packet under the labels, since any bytes would pass for those.
func isLabelled(h header) bool {
	for len(h) > 0 && h.u8(2)&1 == 0 {
		h = h.from(4)
	}
	return fillsWithIP(h.from(4)) || beginsEthernet(h.from(4)) || beginsEthernet(h.from(8))
}

func afterGRE(h header) (next layer, size int) {
	const checksum, routing, key, sequence, acknowledgement, version = 0x8000, 0x4000, 0x2000, 0x1000, 0x80, 0x07
	flags := h.u16(0)
	if flags&version > 1 {
		return notTunnel, 0
	}
	size = 4 + when(flags&(checksum|routing), 4) + when(flags&key, 4) + when(flags&sequence, 4) + when(flags&version, when(flags&acknowledgement, 4))
	for more := flags&routing != 0; more; {
		length := h.u8(size + 3)
		size, more = size+4+length, length != 0
	}
	if size == len(h) {
		return control, size // a keep-alive, or PPTP's acknowledgement
	}
	switch next = h.etherType(2); {
	case next == 0x88BE:
		// ERSPAN I has no header, and only the lack of a sequence number tells it from II.
		return ethernet, size + when(flags&sequence, 8)
	case next == 0x22EB:
		const isIP, hasSubheader = 2, 1
		bits := h.u16(size + 10)
		if size += 12 + when(bits&hasSubheader, 8); bits>>10&0x1F == isIP {
			return anyIP, size
		}
		return ethernet, size
	case next == 0x883E: // WCCP, whose version 2 adds a header
		if h.u8(size)>>4 != 4 {
			size += 4
		}
		return anyIP, size
	case 0x8200 <= next && next <= 0x8370 && next&0xF == 0: // Aruba's access points
		return wifi, size
	}
	return next, size
}

func afterVXLAN(h header) (next layer, size int) {
	const hasNetwork, hasProtocol = 0x08, 0x04
	switch {
	case h.u8(0)&hasProtocol != 0 && h.u16(1) == 0:
		return afterNextProtocol(h.u8(3)), 8
	case h.u8(0)&hasNetwork != 0:
		return ethernet, 8
	}
	return notTunnel, 0
}

func afterGTP(h header) (next layer, size int) {
	const versionAndType, version1, hasOptions, hasExtension, userData = 0xF0, 0x30, 0x07, 0x04, 0xFF
	if h.u8(0)&versionAndType != version1 || h.u8(1) != userData {
		return notTunnel, 0
	}
	size = 8 + when(h.u8(0)&hasOptions, 4)
	for h.u8(0)&hasExtension != 0 && h.u8(size-1) != 0 {
		if h.u8(size) == 0 {
			return notTunnel, 0
		}
		size += h.u8(size) * 4
	}
	if rest := h.from(size); !fillsWithIP(rest) && beginsEthernet(rest) {
		return ethernet, size
	}
	return anyIP, size
}

func afterTZSP(h header) (next layer, size int) {
	const padding, end, forTransmit = 0, 1, 1
	switch h.u16(2) {
	case 1:
		next = ethernet
	case 18:
		next = wifi
	}
	if h.u8(0) != 1 || h.u8(1) > forTransmit || next == 0 {
		return notTunnel, 0
	}
	for size = 4; size < len(h) && h[size] != end; size++ {
		if h[size] != padding {
			size += 1 + h.u8(size+1)
		}
	}
	return next, size + 1
}

func afterTeredo(h header) (next layer, size int) {
	const origin, authenticator = 0, 1
	if h.u16(0) == authenticator {
		size = 13 + h.u8(2) + h.u8(3)
	}
	if h.u16(size) == origin {
		size += 8
	}
	if !fillsWithIP(h.from(size)) && !hasTeredoAddress(h.from(size)) {
		return notTunnel, 0
	}
	return anyIP, size
}

func afterL2TP(h header) (next layer, size int) {
	const typeAndVersion, dataOfVersion2, hasLength, hasSequence, hasOffset = 0x800F, 2, 0x4000, 0x0800, 0x0200
	flags := h.u16(0)
	if flags&typeAndVersion != dataOfVersion2 {
		return notTunnel, 0
	}
	size = 6 + when(flags&hasLength, 2) + when(flags&hasSequence, 4)
	return etherPPP, size + when(flags&hasOffset, 2+h.u16(size))
}

func afterCAPWAP(h header) (next layer, size int) {
	const native, fragmentOrKeepAlive = 0x01, 0x88
	size = h.u8(1) >> 3 * 4
	switch {
	case h.u8(0) != 0 || size < 8 || h.u8(3)&fragmentOrKeepAlive != 0:
		return notTunnel, 0
	case h.u8(2)&native != 0:
		return wifi, size
	}
	return ethernet, size
}
