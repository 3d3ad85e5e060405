package packet_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

var mirror, collector = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

// headers reads hexadecimal with spaces. "macs" stands for two addresses, and "wlan" for
// what follows the frame control of 802.11.
func headers(text string) []byte {
	short := strings.NewReplacer(" ", "", "macs", "020000000002020000000001", "wlan", strings.Repeat("02", 20)+"1000", "snap", "aaaa030000000800")
	data, err := hex.DecodeString(short.Replace(text))
	if err != nil {
		panic(err)
	}
	return data
}

func overIP(proto uint8, payload ...[]byte) []byte {
	return synth.IPFrame(mirror, collector, proto, slices.Concat(payload...))
}

func overUDP(from, to uint16, payload ...[]byte) []byte {
	size := 8 + len(slices.Concat(payload...))
	return overIP(packet.UDP, []byte{byte(from >> 8), byte(from), byte(to >> 8), byte(to), byte(size >> 8), byte(size), 0, 0}, slices.Concat(payload...))
}

func overVXLAN(frame []byte) []byte { return overUDP(50000, 4789, headers("08000000 00000700"), frame) }

// wrappings returns an IPv4 packet in every form that is read.
func wrappings(ip []byte) map[string]packet.Frame {
	link := func(link packet.Link, header string) packet.Frame {
		return packet.Frame{Link: link, Data: slices.Concat(headers(header), ip)}
	}
	inIP := func(proto uint8, header string) packet.Frame {
		return packet.Frame{Link: packet.LinkEthernet, Data: overIP(proto, headers(header), ip)}
	}
	inUDP := func(port uint16, header string) packet.Frame {
		return packet.Frame{Link: packet.LinkEthernet, Data: overUDP(50000, port, headers(header), ip)}
	}
	zeros := func(n int) string { return strings.Repeat("00", n) }
	size := func(more int) string { return hex.EncodeToString([]byte{0, byte(len(ip) + more)}) }
	return map[string]packet.Frame{
		"PPP":                 link(9, "ff03 0021"),
		"PPP, compressed":     link(9, "21"),
		"PPP with direction":  link(204, "01 ff03 0021"),
		"Cisco HDLC":          link(104, "0f00 0800"),
		"Frame Relay":         link(107, "1841 03cc"),
		"FDDI":                link(10, "50 macs snap"),
		"Token Ring":          link(6, "1040 macs snap"),
		"ATM":                 link(100, "snap"),
		"Juniper":             link(178, "4d474380 0003 030101 macs 0800"),
		"pflog":               link(117, "3d02"+zeros(62)),
		"enc":                 link(109, "02000000"+zeros(8)),
		"NFLOG":               link(239, "02000000 0800 0100 08000100 0500 0a00 00000000"+size(4)[2:]+"00 0900"),
		"NFLOG, big-endian":   link(239, "02000000 0008 0001 08000100"+size(4)+"0009"),
		"PKTAP":               link(258, "6c000000 01000000 01000000"+zeros(96)+"macs 0800"),
		"802.11":              link(105, "0801 wlan snap"),
		"802.11, 4 addresses": link(105, "8803 wlan 020000000004 0000 snap"),
		"802.11, decrypted":   link(105, "8841 wlan 0000 0100002000000000 snap"),
		"radiotap, padded":    link(127, "00000900 02000000 20 8801 wlan 0000 0000 snap"),
		"PPI":                 link(192, "00000800 69000000 0801 wlan snap"),
		"Prism":               link(119, "44000000 90000000"+zeros(136)+"0801 wlan snap"),
		"A-MSDU":              link(105, "8801 wlan 8000 macs"+size(8)+"snap"),

		"MPLS":               link(1, "macs 8847 00010040 00020140"),
		"pseudowire":         link(1, "macs 8847 00020140 00000000 macs 0800"),
		"pseudowire, bare":   link(1, "macs 8847 00020140 450000000002 020000000001 0800"),
		"PPPoE":              link(1, "macs 8864 11000001"+size(2)+"0021"),
		"802.1ah":            link(1, "macs 88e7 00000001 macs 0800"),
		"FabricPath":         link(1, "macs 8903 0060 macs 0800"),
		"TRILL":              link(1, "macs 22f3 0020 00010002 macs 0800"),
		"VN-Tag":             link(1, "macs 8926 80010000 0800"),
		"802.1BR":            link(1, "macs 893f 000000010000 0800"),
		"security group tag": link(1, "macs 8909 010100010005 0800"),
		"Arista":             link(1, "macs d28b 0001 0010 0000000100000002 0800"),
		"MACsec":             link(1, "macs 88e5 2000 00000001 0200000000010001 0800"),
		"NSH":                link(1, "macs 894f 0fc2 0201 000001ff"),

		"IP in IP":   inIP(4, ""),
		"AH":         inIP(51, "04040000 00000001 00000001"+zeros(12)),
		"EtherIP":    inIP(97, "3000 macs 0800"),
		"MPLS in IP": inIP(137, "00020140"),
		"GRE":        inIP(47, "b000 0800 00000000 00000007 00000001"),
		"NVGRE":      inIP(47, "2000 6558 00000700 macs 0800"),
		"PPTP":       inIP(47, "3081 880b"+size(4)+"0001 00000001 00000001 ff030021"),
		"WCCP":       inIP(47, "0000 883e 00000000"),
		"ERSPAN I":   inIP(47, "0000 88be macs 0800"),
		"ERSPAN II":  inIP(47, "1000 88be 00000001 10000001 00000000 macs 0800"),
		"ERSPAN III": inIP(47, "1000 22eb 00000001 20000001 00000000 00000001 0c00000000000000 macs 0800"),

		"VXLAN":       inUDP(4789, "08000000 00000700 macs 0800"),
		"VXLAN-GPE":   inUDP(4790, "0c000001 00000700"),
		"Geneve":      inUDP(6081, "0200 6558 00000700 01080101 00000000 macs 0800"),
		"GTP":         inUDP(2152, "30ff"+size(0)+"00000007"),
		"GTP of 5G":   inUDP(2152, "34ff"+size(8)+"00000007 00000085 01100900"),
		"GRE in UDP":  inUDP(4754, "0000 0800"),
		"MPLS in UDP": inUDP(6635, "00020140"),
		"TZSP":        inUDP(37008, "0100 0001 00 0a01c0 01 macs 0800"),
		"L2TP":        inUDP(1701, "0002 0001 0001 ff030021"),
		"CAPWAP":      inUDP(5247, "00100200 00000000 macs 0800"),
	}
}

// all returns every packet of a frame.
func (d *decoder) all(frame packet.Frame) (packets []packet.Packet) {
	var p packet.Packet
	for ok := d.Decode(&frame, &p); ok; ok = d.More(&p) {
		packets = append(packets, p)
	}
	return packets
}

func ethernet(data []byte) packet.Frame { return packet.Frame{Link: packet.LinkEthernet, Data: data} }

func TestEveryWrappingGivesTheInnerFlow(t *testing.T) {
	plain := tcpFrame(high4, low4, "hello")
	want, _ := newDecoder(0).decode(packet.LinkEthernet, plain)
	if want.Wrapped || want.Joined || want.Tunnel != nil || want.IPOffset != ethernetHeader || want.TTL != 64 || want.Window != 0xFFFF {
		t.Errorf("plain: %+v", want)
	}
	for name, frame := range wrappings(plain[ethernetHeader:]) {
		d := newDecoder(0)
		got := d.all(frame)
		if len(got) != 1 || got[0].Key != want.Key || got[0].From != want.From || string(got[0].Payload) != "hello" || d.odd != nil ||
			!bytes.Equal(frame.Data[got[0].IPOffset:], plain[ethernetHeader:]) || frame.Link == packet.LinkEthernet && !got[0].Wrapped {
			t.Errorf("%s: %+v, %v", name, got, d.odd)
		}
		var p packet.Packet
		if testing.AllocsPerRun(10, func() { d.Decode(&frame, &p) }) > 0 {
			t.Errorf("%s allocates", name)
		}
		for size := range len(frame.Data) {
			d.all(packet.Frame{Link: frame.Link, Data: frame.Data[:size], Length: uint32(size + size%2)})
		}
	}
}

func TestTunnelsNestToALimit(t *testing.T) {
	frame := tcpFrame(low6, high6, "hello")
	for depth := uint8(1); depth <= 9; depth++ {
		frame = overVXLAN(frame)
		d := newDecoder(0)
		p := d.all(ethernet(frame))[0]
		if depth <= 8 && (string(p.Payload) != "hello" || *p.Tunnel != packet.Tunnel{Source: mirror, Destination: collector, Proto: packet.UDP, Depth: depth}) {
			t.Errorf("depth %d: %+v", depth, p)
		}
		if slices.Contains(d.odd, oddity.TunnelDepth) != (depth == 9) {
			t.Errorf("depth %d: %v", depth, d.odd)
		}
	}
}

func TestFragmentsJoinInsideAndOutside(t *testing.T) {
	segment := tcpFrame(low4, high4, "some payload in two pieces")[ethernetHeader+20:]
	var frames [][]byte
	for id, inner := range [][]byte{synth.Fragment(low4, high4, 1, 0, segment[:24], true), synth.Fragment(low4, high4, 1, 24, segment[24:], false)} {
		datagram := overVXLAN(inner)[ethernetHeader+20:]
		frames = append(frames, synth.Fragment(mirror, collector, uint16(id), 32, datagram[32:], false), synth.Fragment(mirror, collector, uint16(id), 0, datagram[:32], true))
	}
	d := newDecoder(1 << 20)
	for i, frame := range frames {
		frame[ethernetHeader+9] = packet.UDP
		got := d.all(ethernet(frame))
		if last := i == len(frames)-1; d.Held() == last || last && (string(got[0].Payload) != "some payload in two pieces" || !got[0].Joined) {
			t.Errorf("frame %d: held %v, %+v", i, d.Held(), got)
		}
	}
}

func TestATunnelDoesNotHideTheOuterPayload(t *testing.T) {
	inner, secret := tcpFrame(low4, high4, "hello"), bytes.Repeat([]byte("secret.."), 10)
	teredo := tcpFrame(netip.MustParseAddr("2001:0:1::1"), high6, "hello")[ethernetHeader:]
	for name, c := range map[string]struct {
		frame    []byte
		hasInner bool
	}{
		"other traffic on the port": {frame: overUDP(50000, 4789, secret)},
		"no IP inside":              {frame: overVXLAN(slices.Concat(headers("macs 0806"), secret))},
		"a broken header inside":    {frame: overVXLAN(slices.Concat(headers("macs 0800"), secret))},
		"a lone fragment inside":    {frame: overVXLAN(synth.Fragment(low4, high4, 1, 8, secret, true))},
		"a trailer":                 {overVXLAN(slices.Concat(inner, secret)), true},
		"long options":              {overUDP(50000, 6081, headers("1400 6558 00000700"), secret, inner), true},
		"only the source port":      {overUDP(4789, 53, headers("08000000 00000700"), inner), true},
		"a service's answer":        {overUDP(53, 4789, headers("08000000 00000700"), inner), true},
		"VXLAN on another port":     {overUDP(50000, 10800, headers("08000000 00000700"), inner), true},
		"Teredo on another port":    {overUDP(50000, 40000, teredo), true},
	} {
		d := newDecoder(1 << 20)
		got := d.all(ethernet(c.frame))
		outer := got[len(got)-1]
		if outer.Key.IP(0) != mirror || outer.Wrapped || !bytes.Equal(outer.Payload, c.frame[ethernetHeader+28:]) || d.odd != nil ||
			c.hasInner != (len(got) == 2 && string(got[0].Payload) == "hello") {
			t.Errorf("%s: %+v, %v", name, got, d.odd)
		}
	}
}

func TestNoiseOnATunnelsPortMakesNoFlows(t *testing.T) {
	d, random, noise := newDecoder(1<<20), rand.NewChaCha8([32]byte{}), make([]byte, 200)
	for _, port := range []uint16{4789, 6081, 2152, 4754, 6635, 37008, 3544, 1701, 5247, 5072} {
		wrong := 0
		for range 2000 {
			_, _ = random.Read(noise)
			if got := d.all(ethernet(overUDP(50000, port, noise))); got[0].Wrapped || d.Held() || d.odd != nil {
				wrong, d.odd = wrong+1, nil
			}
		}
		if wrong > 2 {
			t.Errorf("port %d: %d packets were opened", port, wrong)
		}
	}
}

func TestAnAggregateGivesAllItsPackets(t *testing.T) {
	frame := headers("8801 wlan 8000")
	for _, payload := range []string{"first", "later"} {
		frame = slices.Concat(frame, headers("macs 0035 snap"), tcpFrame(low4, high4, payload)[ethernetHeader:], []byte{0})
	}
	if got := newDecoder(0).all(packet.Frame{Link: 105, Data: frame}); len(got) != 2 || string(got[0].Payload)+string(got[1].Payload) != "firstlater" {
		t.Errorf("%+v", got)
	}
}

func TestOnlyInnerTagsSplitFlows(t *testing.T) {
	d := &decoder{Decoder: packet.NewDecoder(0, true, nil)}
	frame := tcpFrame(low4, high4, "")
	tagged := slices.Concat(headers("macs 8100 0005"), overVXLAN(frame)[12:])
	if d.all(ethernet(tagged))[0].Key != d.all(ethernet(frame))[0].Key {
		t.Error("the tag of the tunnel is in the key")
	}
}

func FuzzWrappings(f *testing.F) {
	for _, frame := range wrappings(tcpFrame(low4, high4, "x")[ethernetHeader:]) {
		f.Add(uint16(frame.Link), frame.Data)
	}
	f.Fuzz(func(t *testing.T, link uint16, data []byte) {
		for _, p := range newDecoder(1 << 20).all(packet.Frame{Link: packet.Link(link), Data: data}) {
			if !p.Joined && data[p.IPOffset]>>4 != p.Key.Version {
				t.Errorf("no IP header at %d", p.IPOffset)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	plain := tcpFrame(low4, high4, string(make([]byte, synth.MSS)))
	for name, data := range map[string][]byte{"plain": plain, "udp": overUDP(50000, 443, plain), "vxlan": overVXLAN(plain)} {
		b.Run(name, func(b *testing.B) {
			d, frame, p := newDecoder(0), ethernet(data), new(packet.Packet)
			for b.Loop() {
				d.Decode(&frame, p)
			}
		})
	}
}
