package capture

import (
	"encoding/binary"
	"math/bits"

	"weir/reassembly/packet"
)

// byteOrder is not binary.ByteOrder, whose calls through an interface show in the profile.
type byteOrder struct{ big bool }

func (o byteOrder) uint32(b []byte) uint32 {
	n := binary.LittleEndian.Uint32(b)
	if o.big {
		return bits.ReverseBytes32(n)
	}
	return n
}

func (o byteOrder) uint16(b []byte) uint16 {
	if o.big {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

func (o byteOrder) uint64(b []byte) uint64 {
	if o.big {
		return binary.BigEndian.Uint64(b)
	}
	return binary.LittleEndian.Uint64(b)
}

type pcap struct {
	order        byteOrder
	nanosPerUnit int64
	recordHeader int
	link         packet.Link
	begun        bool
}

func newPcap(magic []byte) (*pcap, bool) {
	for _, order := range []byteOrder{{big: false}, {big: true}} {
		switch order.uint32(magic) {
		case 0xA1B2C3D4:
			return &pcap{order: order, nanosPerUnit: 1000, recordHeader: 16}, true
		case 0xA1B23C4D:
			return &pcap{order: order, nanosPerUnit: 1, recordHeader: 16}, true
		case 0xA1B2CD34: // Kuznetzov's variant, which some routers write
			return &pcap{order: order, nanosPerUnit: 1000, recordHeader: 24}, true
		}
	}
	return nil, false
}

func (p *pcap) next(data []byte, frame *packet.Frame) (int, bool, error) {
	const fileHeader = 24
	if !p.begun {
		if p.begun = len(data) >= fileHeader; p.begun {
			p.link = packet.Link(p.order.uint32(data[20:])) // the upper bits describe the FCS
		}
		return fileHeader, false, nil
	}
	if len(data) < p.recordHeader {
		return p.recordHeader, false, nil
	}
	captured := p.order.uint32(data[8:])
	size := p.recordHeader + int(captured)
	if size > len(data) {
		return size, false, nil
	}
	// A literal would be built elsewhere and copied, which waits for its stores.
	frame.Data, frame.Link, frame.Length = data[p.recordHeader:size:size], p.link, max(captured, p.order.uint32(data[12:]))
	frame.Time = int64(p.order.uint32(data))*1e9 + int64(p.order.uint32(data[4:]))*p.nanosPerUnit
	return size, true, nil
}
