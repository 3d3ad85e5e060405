package flow_test

import (
	"encoding/binary"
	"net/netip"
	"testing"

	"weir/reassembly/flow"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

// The expected values are those that tshark 4.0 computes for the same packets.
func TestCommunityID(t *testing.T) {
	transport := func(first, second uint16) []byte {
		header := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, first), second)
		return append(header, 0, 20, 0, 0, 0, 0, 0, 0, 5<<4, packet.SYN, 0, 0, 0, 0, 0, 0)
	}
	decoder := packet.NewDecoder(0, false, func(oddity.Name) {})
	for _, c := range []struct {
		src, dst      string
		proto         uint8
		first, second uint16
		want          string
	}{
		{"10.0.0.9", "10.0.0.1", packet.TCP, 40000, 80, "1:d5bCfgDUXsZNssBGaxPejrTzkcQ="},
		{"10.0.0.1", "10.0.0.9", packet.TCP, 80, 40000, "1:d5bCfgDUXsZNssBGaxPejrTzkcQ="},
		{"2001:db8::9", "2001:db8::1", packet.UDP, 5353, 53, "1:r3u8yAz0RvRoi6O2Yb0z1pFX7ao="},
		{"10.0.0.9", "10.0.0.1", packet.ICMP, 8 << 8, 0, "1:Oc8V53+VyAtwe+q2dsNIaKJNtI0="},
		{"10.0.0.1", "10.0.0.9", packet.ICMP, 0, 0, "1:Oc8V53+VyAtwe+q2dsNIaKJNtI0="},
		{"10.0.0.9", "10.0.0.1", packet.ICMP, 3<<8 | 1, 0, "1:FutSOBs/xBc7wkuFbYH/sZyfZw8="},
		{"2001:db8::9", "2001:db8::1", packet.ICMPv6, 128 << 8, 0, "1:hQiq3bYCRxwGBxMh6mQ6xHiSIzk="},
		{"10.0.0.9", "10.0.0.1", 50, 1, 2, "1:mKX0upfPo00jIItl9Znl9KNoR5s="},
	} {
		var p packet.Packet
		frame := synth.IPFrame(netip.MustParseAddr(c.src), netip.MustParseAddr(c.dst), c.proto, transport(c.first, c.second))
		decoder.Decode(&packet.Frame{Link: packet.LinkEthernet, Data: frame}, &p)
		if f := (flow.Flow{Key: p.Key}); string(f.CommunityID()) != c.want {
			t.Errorf("%+v: got %s", c, f.CommunityID())
		}
	}
}
