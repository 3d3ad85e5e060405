package packet_test

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"testing"

	"weir/reassembly/packet"
)

func TestOnlyTheRightChecksumIsNotDamaged(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for size := range 300 {
		ends, addresses, header := [2]netip.Addr{high4, low4}, ethernetHeader+12, ethernetHeader+20
		if size%3 == 0 {
			ends, addresses, header = [2]netip.Addr{low6, high6}, ethernetHeader+8, ethernetHeader+40
		}
		payload := make([]byte, size)
		_, _ = random.Read(payload)
		frame := tcpFrame(ends[0], ends[1], string(payload))
		sum := packet.TCP + len(frame) - header
		for i, c := range frame[addresses:] {
			sum += int(c) << (8 - i%2*8)
		}
		for _, off := range []uint16{0, 1, 0x100} {
			binary.BigEndian.PutUint16(frame[header+16:], uint16(0xFFFF-sum%0xFFFF)^off)
			if p, _ := newDecoder(0).decode(packet.LinkEthernet, frame); p.Damaged() != (off != 0) {
				t.Fatalf("%d bytes, with a checksum that is off by %#x: damaged is %v", size, off, p.Damaged())
			}
		}
	}
}
