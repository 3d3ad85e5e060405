package live

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

func tagged(frame []byte, protocol, tag uint16) []byte {
	return slices.Concat(frame[:addressesSize], be.AppendUint16(be.AppendUint16(nil, protocol), tag), frame[addressesSize:])
}

func ipv6Conn() *synth.Conn {
	return &synth.Conn{Ends: [2]netip.AddrPort{netip.MustParseAddrPort("[2001:db8::1]:4000"), netip.MustParseAddrPort("[2001:db8::2]:80")}}
}

func tryDecode(frame []byte) (*packet.Packet, bool) {
	var p packet.Packet
	return &p, packet.NewDecoder(1<<20, false, func(oddity.Name) {}).Decode(&packet.Frame{Data: frame, Link: packet.LinkEthernet, Length: uint32(len(frame))}, &p)
}

func decode(t *testing.T, frame []byte) *packet.Packet {
	t.Helper()
	p, ok := tryDecode(frame)
	if !ok {
		t.Fatalf("cannot decode %x", frame)
	}
	return p
}

// checkSums verifies the checksums of a packet that ends in a TCP or UDP segment.
func checkSums(t *testing.T, ip ipPacket) {
	t.Helper()
	pseudoHeader := sum(ip.addresses()) + uint64(ip.protocol()) + uint64(len(ip.payload()))
	if ip.isV4() && sum(ip[:ip.headerSize()])%0xFFFF != 0 || (pseudoHeader+sum(ip.payload()))%0xFFFF != 0 {
		t.Errorf("bad checksum in %.80x", []byte(ip))
	}
}

// inVXLAN wraps a frame, and marks the UDP checksum as in use.
func inVXLAN(frame []byte) []byte {
	header := append(be.AppendUint16([]byte{0x12, 0x34, 0x12, 0xB5}, uint16(16+len(frame))), 1, 1, 8, 0, 0, 0, 0, 0, 1, 0)
	return synth.IPFrame(netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2"), packet.UDP, append(header, frame...))
}

func joined(tcpAt, segmentSize int) (o offload) {
	o[offloadFlagsAt], o[offloadKindAt] = unix.VIRTIO_NET_HDR_F_NEEDS_CSUM, unix.VIRTIO_NET_HDR_GSO_TCPV4
	native.PutUint16(o[offloadSegmentAt:], uint16(segmentSize))
	native.PutUint16(o[offloadSumFromAt:], uint16(tcpAt))
	return o
}

func TestResetsGoToBothEnds(t *testing.T) {
	for _, c := range []*synth.Conn{synth.NewConn(1), ipv6Conn()} {
		frame := tagged(c.Segment(synth.Server, packet.ACK, []byte("tail")), unix.ETH_P_8021Q, 5)
		p := decode(t, frame)
		onward, back := resets(frame, p)
		to, from := decode(t, onward), decode(t, back)
		if to.Key != p.Key || to.From != p.From || to.Seq != p.Seq || to.Flags&packet.RST == 0 || to.VLAN[0] != 5 || !bytes.Equal(onward[:6], frame[:6]) {
			t.Errorf("onward: %+v", to)
		}
		if from.Key != p.Key || from.From == p.From || from.Seq != p.Ack || from.Ack != p.Seq+4 || from.VLAN[0] != 5 || !bytes.Equal(back[:6], frame[6:12]) {
			t.Errorf("back: %+v", from)
		}
		checkSums(t, onward[ethernetSize+tagSize:])
		checkSums(t, back[ethernetSize+tagSize:])
		if onward, _ := resets(inVXLAN(frame), p); onward != nil {
			t.Error("a reset left its tunnel")
		}
	}
}

func TestJoinedSegmentsOfATunnelAreCutUp(t *testing.T) {
	data := bytes.Repeat([]byte("0123456"), 501)
	for _, c := range []*synth.Conn{synth.NewConn(1), ipv6Conn()} {
		first := c.Next[synth.Client]
		inner := c.Segment(synth.Client, packet.ACK|packet.FIN, data)
		if splitTunnelled(inner, joined(len(inner)-len(data)-tcpSize, 1000)) != nil {
			t.Error("a frame that the kernel can cut was cut")
		}
		frame := inVXLAN(inner)
		var got []byte
		segments := splitTunnelled(frame, joined(len(frame)-len(data)-tcpSize, 1000))
		for i, segment := range segments {
			p := decode(t, segment)
			if p.Seq != first+uint32(len(got)) || (p.Flags&packet.FIN != 0) != (i == 3) {
				t.Errorf("segment %d: sequence number %d, flags %#x", i, p.Seq, p.Flags)
			}
			got = append(got, p.Payload...)
			checkSums(t, segment[ethernetSize:])
			checkSums(t, segment[len(frame)-len(inner)+ethernetSize:])
		}
		if len(segments) != 4 || !bytes.Equal(got, data) {
			t.Errorf("%d segments with %d bytes", len(segments), len(got))
		}
	}
}

func FuzzRewrite(f *testing.F) {
	plain := synth.NewConn(1).Segment(synth.Client, packet.ACK, make([]byte, 30))
	f.Add(plain, uint16(34), uint16(10))
	f.Add(inVXLAN(plain), uint16(84), uint16(10))
	f.Add(inVXLAN(ipv6Conn().Segment(synth.Client, packet.SYN, make([]byte, 30))), uint16(104), uint16(7))
	f.Fuzz(func(t *testing.T, frame []byte, tcpAt, size uint16) {
		before := bytes.Clone(frame)
		splitTunnelled(frame, joined(int(tcpAt), int(size)))
		if p, ok := tryDecode(frame); ok {
			resets(frame, p)
		}
		if !bytes.Equal(frame, before) {
			t.Error("the frame was changed")
		}
	})
}

func BenchmarkSplitTunnelled(b *testing.B) {
	frame := inVXLAN(synth.NewConn(1).Segment(synth.Client, packet.ACK, make([]byte, 60000)))
	b.SetBytes(int64(len(frame)))
	for b.Loop() {
		splitTunnelled(frame, joined(84, 1398))
	}
}
