package packet_test

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

var (
	low4, high4 = netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	low6, high6 = netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2")
)

const ethernetHeader = 14

type decoder struct {
	*packet.Decoder
	odd []oddity.Name
}

func newDecoder(limit int) *decoder {
	d := &decoder{}
	d.Decoder = packet.NewDecoder(limit, false, func(name oddity.Name) { d.odd = append(d.odd, name) })
	return d
}

func (d *decoder) decode(link packet.Link, data []byte) (p packet.Packet, ok bool) {
	ok = d.Decode(&packet.Frame{Data: data, Link: link, Length: uint32(len(data))}, &p)
	return p, ok
}

func tcpFrame(src, dst netip.Addr, payload string) []byte {
	c := synth.Conn{Ends: [2]netip.AddrPort{netip.AddrPortFrom(src, 40000), netip.AddrPortFrom(dst, 80)}, Next: [2]uint32{7, 9}}
	return c.Segment(synth.Client, packet.ACK, []byte(payload))
}

func TestEveryLinkTypeGivesTheSamePacket(t *testing.T) {
	for _, ends := range [][2]netip.Addr{{high4, low4}, {high6, low6}} {
		frame := tcpFrame(ends[0], ends[1], "hello")
		macs, etherType, ip := frame[:12], frame[12:14], frame[14:]
		for name, c := range map[string]struct {
			link packet.Link
			data []byte
			vlan [2]uint16
		}{
			"ethernet with padding": {link: packet.LinkEthernet, data: slices.Concat(frame, make([]byte, 9))},
			"two tags":              {packet.LinkEthernet, slices.Concat(macs, []byte{0x88, 0xA8, 0xE0, 5, 0x81, 0, 0, 6}, etherType, ip), [2]uint16{5, 6}},
			"snap":                  {link: packet.LinkEthernet, data: slices.Concat(macs, []byte{0, 90, 0xAA, 0xAA, 3, 0, 0, 0}, etherType, ip)},
			"cooked":                {link: packet.LinkCooked, data: slices.Concat(make([]byte, 14), etherType, ip)},
			"cooked 2":              {link: packet.LinkCooked2, data: slices.Concat(etherType, make([]byte, 18), ip)},
			"raw":                   {link: packet.LinkRaw, data: ip},
			"loopback":              {link: packet.LinkNull, data: slices.Concat([]byte{30, 0, 0, 0}, ip)},
		} {
			d := newDecoder(1 << 20)
			p, ok := d.decode(c.link, c.data)
			if !ok || string(p.Payload) != "hello" || p.From != 1 || p.Key.IP(p.From) != ends[0] || p.Key.Port != [2]uint16{80, 40000} ||
				p.Seq != 7 || p.Ack != 9 || p.VLAN != c.vlan || p.Key.VLAN != [2]uint16{} || d.odd != nil {
				t.Errorf("%s from %s: %+v, %v", name, ends[0], p, d.odd)
			}
			in := packet.Frame{Data: c.data, Link: c.link}
			if allocations := testing.AllocsPerRun(10, func() { d.Decode(&in, &p) }); allocations > 0 {
				t.Errorf("%s allocates", name)
			}
		}
	}
}

func TestOffloadedFrameWithNoLength(t *testing.T) {
	frame := tcpFrame(low4, high4, string(make([]byte, 70000)))
	frame[ethernetHeader+2], frame[ethernetHeader+3] = 0, 0
	if p, _ := newDecoder(0).decode(packet.LinkEthernet, frame); len(p.Payload) != 70000 {
		t.Errorf("payload of %d bytes", len(p.Payload))
	}
}

func TestSnapLengthMayCutTCPOptions(t *testing.T) {
	frame := tcpFrame(low4, high4, "option bytesdata")
	frame[ethernetHeader+20+12] = 8 << 4
	var p packet.Packet
	if !newDecoder(0).Decode(&packet.Frame{Link: packet.LinkEthernet, Data: frame[:54], Length: uint32(len(frame))}, &p) || p.Missing != 4 || len(p.Payload) != 0 {
		t.Errorf("%+v", p)
	}
}

func TestWhatCannotBeDecodedIsNamed(t *testing.T) {
	frame := tcpFrame(low4, high4, "")
	for want, in := range map[oddity.Name]packet.Frame{
		oddity.UnknownLink:      {Link: 147, Data: frame},
		oddity.MalformedLink:    {Link: packet.LinkEthernet, Data: frame[:13]},
		oddity.MalformedIP:      {Link: packet.LinkEthernet, Data: frame[:30]},
		oddity.MalformedHeader:  {Link: packet.LinkEthernet, Data: frame[:50]},
		oddity.SnapLength:       {Link: packet.LinkEthernet, Data: frame[:50], Length: 54},
		oddity.UnknownEtherType: {Link: packet.LinkEthernet, Data: slices.Concat(frame[:12], []byte{0x88, 0xB5}, frame[14:])},
		oddity.LinkEncrypted:    {Link: packet.LinkEthernet, Data: slices.Concat(frame[:12], []byte{0x88, 0xE5, 0x2C}, frame[14:])},
	} {
		d := newDecoder(0)
		if d.Decode(&in, new(packet.Packet)) || !slices.Equal(d.odd, []oddity.Name{want}) {
			t.Errorf("got %v, want %s", d.odd, want)
		}
	}
}

func TestFragmentsJoinInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 200 {
		src, dst, header := low4, high4, ethernetHeader+20
		if round%2 == 1 {
			src, dst, header = low6, high6, ethernetHeader+40
		}
		payload := bytes.Repeat([]byte{byte(round), 1, 2, 3, 4}, 20+random.IntN(500))
		segment := tcpFrame(src, dst, string(payload))[header:]
		var frames [][]byte
		for start := 0; start < len(segment); {
			end := min(start+16+8*random.IntN(10), len(segment))
			from := max(start-8*random.IntN(2), 0) // some overlap
			frames, start = append(frames, synth.Fragment(src, dst, 9, from, segment[from:end], end < len(segment))), end
		}
		random.Shuffle(len(frames), func(i, j int) { frames[i], frames[j] = frames[j], frames[i] })
		d := newDecoder(1 << 20)
		for i, frame := range slices.Insert(frames, 0, frames[0]) {
			if p, ok := d.decode(packet.LinkEthernet, frame); ok != (i == len(frames)) || ok && !bytes.Equal(p.Payload, payload) {
				t.Fatalf("round %d, fragment %d of %d: %v, %d bytes", round, i, len(frames), ok, len(p.Payload))
			}
		}
	}
}

func TestALastFragmentMayBeUnderEightBytes(t *testing.T) {
	segment := tcpFrame(low4, high4, "hello")[ethernetHeader+20:]
	d := newDecoder(1 << 20)
	d.decode(packet.LinkEthernet, synth.Fragment(low4, high4, 1, 0, segment[:24], true))
	if p, _ := d.decode(packet.LinkEthernet, synth.Fragment(low4, high4, 1, 24, segment[24:], false)); string(p.Payload) != "hello" || d.odd != nil {
		t.Errorf("%q, %v", p.Payload, d.odd)
	}
}

func TestFirstFragmentWinsAnOverlap(t *testing.T) {
	segment := tcpFrame(low4, high4, "....first...last")[ethernetHeader+20:]
	d := newDecoder(1 << 20)
	d.decode(packet.LinkEthernet, synth.Fragment(low4, high4, 1, 0, segment[:32], true))
	p, _ := d.decode(packet.LinkEthernet, synth.Fragment(low4, high4, 1, 24, []byte("SECOND!!last"), false))
	if string(p.Payload) != "....first...last" || !slices.Equal(d.odd, []oddity.Name{oddity.FragmentOverlap}) {
		t.Errorf("%q, %v", p.Payload, d.odd)
	}
}

func TestFragmentsAreBoundedInMemoryAndTime(t *testing.T) {
	d := newDecoder(100_000)
	for id := range uint16(1000) {
		d.decode(packet.LinkEthernet, synth.Fragment(low4, high4, id, 0, make([]byte, 1000), true))
	}
	if len(d.odd) < 1000-100_000/1500 {
		t.Errorf("only %d datagrams were given up", len(d.odd))
	}
	d.Decode(&packet.Frame{Link: packet.LinkEthernet, Data: synth.Fragment(low4, high4, 0, 0, make([]byte, 8), true), Time: int64(time.Minute)}, new(packet.Packet))
	if len(d.odd) != 1000 {
		t.Errorf("%d datagrams were given up after the time-out", len(d.odd))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(uint16(packet.LinkEthernet), tcpFrame(low4, high4, "x"), tcpFrame(low6, high6, "x"))
	for _, ends := range [][2]netip.Addr{{low4, high4}, {low6, high6}} {
		f.Add(uint16(packet.LinkEthernet), synth.Fragment(ends[0], ends[1], 1, 0, make([]byte, 16), true), synth.Fragment(ends[0], ends[1], 1, 16, make([]byte, 9), false))
	}
	f.Fuzz(func(t *testing.T, link uint16, first, second []byte) {
		d := newDecoder(1 << 20)
		for _, data := range [][]byte{first, second} {
			if p, ok := d.decode(packet.Link(link), data); ok && len(p.Payload) >= len(first)+len(second) {
				t.Errorf("a payload of %d bytes came from nowhere", len(p.Payload))
			}
		}
	})
}
