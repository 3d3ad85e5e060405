package packet

import (
	"bytes"

	"slices"

	"weir/reassembly/oddity"
)

// authentication is the header of IPsec that leaves its payload readable.
const authentication = 51

// Decoder turns frames into packets. It is not safe for concurrent use.
//
// A wrong checksum rejects nothing, since offloading leaves them in ordinary captures. Those of SYNs are counted.
type Decoder struct {
	vlanInKey bool
	fragments fragmentTable
	report    func(oddity.Name)

	// The rest is about the latest frame.
	snapped, held bool
	// end is the frame's capacity, by which a part of it tells its offset.
	end int
	// spare counts the bytes that followed the latest IP packet.
	spare int
	// more holds the packets that More has yet to give, and subframes those of an 802.11 aggregate.
	more      []Packet
	given     uint16
	subframes []byte

	tunnels tunnelCache
}

// NewDecoder returns a decoder that holds at most fragmentBytes of fragments.
func NewDecoder(fragmentBytes int, vlanInKey bool, report func(oddity.Name)) *Decoder {
	return &Decoder{vlanInKey: vlanInKey, fragments: newFragmentTable(fragmentBytes, report), report: report}
}

// Decode fills p and reports whether the frame gave a packet of some flow. If so, ask More
// for others. Only fragments and a tunnel's first packet cause allocation.
func (d *Decoder) Decode(frame *Frame, p *Packet) bool {
	*p = Packet{Length: frame.Length, Stamp: Stamp{Time: frame.Time}, Port: frame.Port}
	d.snapped, d.held, d.end = int(frame.Length) > len(frame.Data), false, cap(frame.Data)
	d.more, d.given, d.subframes, d.fragments.earlier = d.more[:0], 0, nil, nil

	ok := d.decodeOutermost(linkLayer+layer(frame.Link), frame.Data, p)
	if d.subframes != nil {
		d.decodeSubframes(frame, p.Joined)
		return ok || d.More(p)
	}
	return ok
}

// More gives the next of the latest frame's further packets, which few frames have: a tunnel's
// own packet, if the one inside does not account for it, and the parts of an 802.11 aggregate.
func (d *Decoder) More(p *Packet) bool {
	if len(d.more) == 0 {
		return false
	}
	*p = d.more[0]
	d.more, d.given = slices.Delete(d.more, 0, 1), d.given+1
	p.Index = d.given
	return true
}

// Held reports whether the latest frame was, or carried, a fragment that completed no datagram.
func (d *Decoder) Held() bool { return d.held }

// Withhold keeps a copy of the latest frame, which must be Held, until its datagram is whole. It
// reports whether it did: a repeat is not kept, and an overlap gives the whole datagram up.
func (d *Decoder) Withhold(frame *Frame) bool { return d.fragments.withhold(frame) }

// Withheld returns the earlier frames of the datagram that the latest frame completed.
func (d *Decoder) Withheld() []Frame { return d.fragments.earlier }

func (d *Decoder) decodeOutermost(first layer, data []byte, p *Packet) bool {
	ok, odd := d.decodePacket(first, data, p)
	if ok && p.Key.Proto != TCP {
		odd = d.openTunnels(p)
	}
	switch {
	case d.snapped && (odd == "" || isMalformed(odd)):
		d.report(oddity.SnapLength)
	case odd != "":
		d.report(odd)
	}
	return ok
}

func isMalformed(odd oddity.Name) bool {
	return odd == oddity.MalformedLink || odd == oddity.MalformedIP || odd == oddity.MalformedHeader
}

// decodePacket decodes as far as the first transport header.
func (d *Decoder) decodePacket(first layer, data []byte, p *Packet) (ok bool, odd oddity.Name) {
	if data, odd = d.unwrap(first, data, p); data == nil {
		return false, odd
	}
	if d.vlanInKey {
		p.Key.VLAN = p.VLAN
	}
	p.IPOffset = uint32(d.end - cap(data))
	if data, odd = d.stripIP(data, p); data == nil {
		return false, odd
	}
	if !d.snapped {
		p.Missing = 0 // the IP header's length is just wrong
	}
	odd = decodeTransport(data, p)
	if p.Flags&(SYN|FIN|RST) != 0 && p.verifyControl() {
		d.report(oddity.BadChecksum)
	}
	return odd == "", odd
}

func (d *Decoder) join(p *Packet, id uint32, piece fragment, last bool) []byte {
	whole := d.fragments.add(p, id, piece, last)
	p.Joined, d.held = true, d.held || whole == nil
	return whole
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
	p.Key.Version, p.Key.Proto, p.TTL, p.ID, d.spare = 4, data[9], data[8], be.Uint16(data[4:]), len(data)-total
	copy(p.Key.Addr[0][12:], data[12:16])
	copy(p.Key.Addr[1][12:], data[16:20])

	const moreFragments, offsetMask = 0x2000, 0x1FFF
	if field := be.Uint16(data[6:]); field&(moreFragments|offsetMask) != 0 {
		piece := fragment{offset: int(field&offsetMask) * 8, data: data[header:total]}
		data = d.join(p, uint32(p.ID), piece, field&moreFragments == 0)
	} else {
		data = data[header:total]
	}
	if p.Key.Proto == authentication && len(data) >= 8 {
		size := int(data[1])*4 + 8
		if size > len(data) {
			return nil, oddity.MalformedIP
		}
		p.Key.Proto, data = data[0], data[size:]
	}
	return data, ""
}

func (d *Decoder) stripIPv6(data []byte, p *Packet) ([]byte, oddity.Name) {
	const hopByHop, routing, fragmentHeader, destination = 0, 43, 44, 60
	p.Key.Version, p.Key.Proto, p.TTL, d.spare = 6, data[6], data[7], 0
	p.Key.Addr = [2][16]byte{[16]byte(data[8:24]), [16]byte(data[24:40])}
	// Offload and jumbograms leave the length 0.
	if length := int(be.Uint16(data[4:])); length != 0 && 40+length < len(data) {
		data, d.spare = data[:40+length], len(data)-40-length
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
				if data = d.join(p, be.Uint32(data[4:]), piece, field&1 == 0); data == nil {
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

func decodeTransport(data []byte, p *Packet) oddity.Name {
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
		} else {
			p.header = (*tcpHeader)(data)
		}
		p.Key.Port = [2]uint16{be.Uint16(data), be.Uint16(data[2:])}
		p.Seq, p.Ack, p.Flags, p.Payload = be.Uint32(data[4:]), be.Uint32(data[8:]), data[13], data[header:]
		p.Window = be.Uint16(data[14:])
	case UDP, SCTP:
		if len(data) < 8 {
			return oddity.MalformedHeader
		}
		p.Key.Port, p.Payload = [2]uint16{be.Uint16(data), be.Uint16(data[2:])}, data[8:]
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
	default:
		p.Payload = data
	}
	p.putLowerEndFirst()
	return ""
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

// putLowerEndFirst reads IPv4 addresses four bytes at a time, as they were written: a load waits
// long for a narrower store.
func (p *Packet) putLowerEndFirst() {
	k := &p.Key
	if k.Version == 4 {
		a, b := (*[4]byte)(k.Addr[0][12:]), (*[4]byte)(k.Addr[1][12:])
		if first, second := be.Uint32(a[:]), be.Uint32(b[:]); first < second || first == second && k.Port[0] <= k.Port[1] {
			return
		}
		*a, *b = *b, *a
	} else {
		if order := bytes.Compare(k.Addr[0][:], k.Addr[1][:]); order < 0 || order == 0 && k.Port[0] <= k.Port[1] {
			return
		}
		k.Addr[0], k.Addr[1] = k.Addr[1], k.Addr[0]
	}
	k.Port[0], k.Port[1], p.From = k.Port[1], k.Port[0], 1
}
