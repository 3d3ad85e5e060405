package packet

import (
	"bytes"

	"weir/reassembly/oddity"
)

// Decoder turns frames into packets. It is not safe for concurrent use.
//
// Checksums are not verified: offloading leaves them wrong in ordinary captures.
type Decoder struct {
	vlanInKey bool
	fragments fragmentTable
	report    func(oddity.Name)
}

// NewDecoder returns a decoder that holds at most fragmentBytes of fragments.
func NewDecoder(fragmentBytes int, vlanInKey bool, report func(oddity.Name)) *Decoder {
	return &Decoder{vlanInKey: vlanInKey, fragments: newFragmentTable(fragmentBytes, report), report: report}
}

// Decode fills p and reports whether the frame gave a packet of some flow.
// Only fragments cause allocation.
func (d *Decoder) Decode(frame *Frame, p *Packet) bool {
	*p = Packet{Length: frame.Length, Stamp: Stamp{Time: frame.Time}}
	snapped := int(frame.Length) > len(frame.Data)

	data, odd := stripLink(frame.Link, frame.Data, p)
	if d.vlanInKey {
		p.Key.VLAN = p.VLAN
	}
	if data != nil {
		data, odd = d.stripIP(data, p)
	}
	if !snapped {
		p.Missing = 0 // the IP header's length is just wrong
	}
	if data != nil {
		odd = decodeTransport(data, p)
	}
	switch {
	case snapped && odd != oddity.UnknownLink && odd != oddity.UnknownEtherType && odd != oddity.Tunnelled:
		d.report(oddity.SnapLength)
	case odd != "":
		d.report(odd)
	}
	return data != nil && (odd == "" || odd == oddity.Tunnelled)
}

// Flush gives up on the datagrams that still lack fragments.
func (d *Decoder) Flush() { d.fragments.clear() }

func (d *Decoder) stripIP(data []byte, p *Packet) ([]byte, oddity.Name) {
	switch {
	case len(data) >= 20 && data[0]>>4 == 4:
		return d.stripIPv4(data, p)
	case len(data) >= 40 && data[0]>>4 == 6:
		return d.stripIPv6(data, p)
	}
	return nil, oddity.MalformedIP
}

func (d *Decoder) stripIPv4(data []byte, p *Packet) ([]byte, oddity.Name) {
	header, total := int(data[0]&0xF)*4, int(be.Uint16(data[2:]))
	// Segmentation offload leaves the length 0.
	if total == 0 || total > len(data) {
		p.Missing, total = uint32(max(total-len(data), 0)), len(data)
	}
	if header < 20 || header > total {
		return nil, oddity.MalformedIP
	}
	p.Key.Version, p.Key.Proto = 4, data[9]
	copy(p.Key.Addr[0][12:], data[12:16])
	copy(p.Key.Addr[1][12:], data[16:20])

	const moreFragments, offsetMask = 0x2000, 0x1FFF
	if field := be.Uint16(data[6:]); field&(moreFragments|offsetMask) != 0 {
		piece := fragment{offset: int(field&offsetMask) * 8, data: data[header:total]}
		return d.fragments.add(p, uint32(be.Uint16(data[4:])), piece, field&moreFragments == 0), ""
	}
	return data[header:total], ""
}

func (d *Decoder) stripIPv6(data []byte, p *Packet) ([]byte, oddity.Name) {
	const hopByHop, routing, fragmentHeader, authentication, destination = 0, 43, 44, 51, 60
	p.Key.Version, p.Key.Proto = 6, data[6]
	p.Key.Addr = [2][16]byte{[16]byte(data[8:24]), [16]byte(data[24:40])}
	// Offload and jumbograms leave the length 0.
	if length := int(be.Uint16(data[4:])); length != 0 && 40+length < len(data) {
		data = data[:40+length]
	} else if length != 0 {
		p.Missing = uint32(40 + length - len(data))
	}
	data = data[40:]

	for joined := false; ; {
		kind := p.Key.Proto
		if kind != hopByHop && kind != routing && kind != fragmentHeader && kind != authentication && kind != destination {
			return data, ""
		}
		if len(data) < 8 {
			return nil, oddity.MalformedIP
		}
		p.Key.Proto = data[0]
		size := int(data[1])*8 + 8
		switch kind {
		case authentication:
			size = int(data[1])*4 + 8
		case fragmentHeader:
			size = 8
			// A fragment that is first and last stands alone (RFC 6946).
			if field := be.Uint16(data[2:]); field&^6 != 0 {
				if joined {
					return nil, oddity.FragmentInvalid
				}
				piece := fragment{offset: int(field &^ 7), data: data[8:]}
				if data = d.fragments.add(p, be.Uint32(data[4:]), piece, field&1 == 0); data == nil {
					return nil, ""
				}
				joined, size = true, 0
			}
		}
		if size > len(data) {
			return nil, oddity.MalformedIP
		}
		data = data[size:]
	}
}

func decodeTransport(data []byte, p *Packet) (odd oddity.Name) {
	const ipInIP, ipv6InIP, gre = 4, 41, 47
	switch p.Key.Proto {
	case TCP:
		if len(data) < 20 {
			return oddity.MalformedHeader
		}
		header := int(data[12]>>4) * 4
		if header < 20 || header > len(data)+int(p.Missing) {
			return oddity.MalformedHeader
		}
		if header > len(data) {
			p.Missing, header = p.Missing-uint32(header-len(data)), len(data)
		}
		p.Key.Port = [2]uint16{be.Uint16(data), be.Uint16(data[2:])}
		p.Seq, p.Ack, p.Flags, p.Payload = be.Uint32(data[4:]), be.Uint32(data[8:]), data[13], data[header:]
	case UDP, SCTP:
		if len(data) < 8 {
			return oddity.MalformedHeader
		}
		p.Key.Port, p.Payload = [2]uint16{be.Uint16(data), be.Uint16(data[2:])}, data[8:]
		if isTunnelPort(p.Key.Port[1]) {
			odd = oddity.Tunnelled
		}
	case ICMP, ICMPv6:
		if len(data) < 4 {
			return oddity.MalformedHeader
		}
		p.ICMPType, p.ICMPCode, p.Payload = data[0], data[1], data[4:]
		answer, paired := icmpCounterpart(p.Key.Proto, p.ICMPType)
		if !paired {
			p.Key.Port = [2]uint16{uint16(p.ICMPType), uint16(p.ICMPCode)}
			return "" // one-way, so the sender stays first
		}
		p.Key.Port = [2]uint16{uint16(p.ICMPType), uint16(answer)}
	case ipInIP, ipv6InIP, gre:
		p.Payload, odd = data, oddity.Tunnelled
	default:
		p.Payload = data
	}
	p.putLowerEndFirst()
	return odd
}

// isTunnelPort knows GTP-U, Teredo, GRE in UDP, VXLAN, Geneve and TZSP.
func isTunnelPort(port uint16) bool {
	switch port {
	case 2152, 3544, 4754, 4789, 8472, 6081, 37008:
		return true
	}
	return false
}

// The requests and replies that Community ID treats as one flow.
var (
	icmpPairs   = [][2]uint8{{8, 0}, {13, 14}, {15, 16}, {10, 9}, {17, 18}}
	icmpv6Pairs = [][2]uint8{{128, 129}, {130, 131}, {133, 134}, {135, 136}, {139, 140}, {144, 145}}
)

func icmpCounterpart(proto, kind uint8) (uint8, bool) {
	pairs := icmpPairs
	if proto == ICMPv6 {
		pairs = icmpv6Pairs
	}
	for _, pair := range pairs {
		if kind == pair[0] || kind == pair[1] {
			return pair[0] ^ pair[1] ^ kind, true
		}
	}
	return 0, false
}

func (p *Packet) putLowerEndFirst() {
	k := &p.Key
	if order := bytes.Compare(k.Addr[0][:], k.Addr[1][:]); order > 0 || order == 0 && k.Port[0] > k.Port[1] {
		k.Addr[0], k.Addr[1] = k.Addr[1], k.Addr[0]
		k.Port[0], k.Port[1] = k.Port[1], k.Port[0]
		p.From = 1
	}
}
