package capture

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"weir/reassembly/packet"
)

const (
	sectionMagic = "\x0A\x0D\x0D\x0A"

	blockInterface      = 1
	blockObsoletePacket = 2
	blockSimplePacket   = 3
	blockEnhancedPacket = 6
	blockSecrets        = 10

	secretsOfTLS = 0x544C534B

	optionResolution = 9
	optionTimeOffset = 14

	maxInterfaces = 1 << 16
)

var errShortBlock = errors.New("a block is too short for its content")

type pcapngInterface struct {
	link           packet.Link
	snapLength     uint32
	unitsPerSecond uint64
	offsetSeconds  int64
}

type pcapng struct {
	order      byteOrder
	interfaces []pcapngInterface
	// lastTime stands in for the time that a simple packet block lacks.
	lastTime int64
	// secrets takes the text of a key log.
	secrets func([]byte)
}

func (p *pcapng) next(data []byte, frame *packet.Frame) (size int, isFrame bool, err error) {
	const framing = 12
	if len(data) < framing {
		return framing, false, nil
	}
	if string(data[:4]) == sectionMagic {
		mark := string(data[8:12])
		if mark != "\x1A\x2B\x3C\x4D" && mark != "\x4D\x3C\x2B\x1A" {
			return 0, false, errors.New("a section has no byte-order mark")
		}
		p.order, p.interfaces = byteOrder{big: mark[0] == 0x1A}, nil
	}
	if size = int(p.order.uint32(data[4:])); size < framing {
		return 0, false, errShortBlock
	}
	if size > len(data) {
		return size, false, nil
	}
	if int(p.order.uint32(data[size-4:])) != size {
		return 0, false, errors.New("a block's two lengths differ")
	}
	body := data[8 : size-4]
	switch kind := p.order.uint32(data); kind {
	case blockInterface:
		err = p.addInterface(body)
	case blockEnhancedPacket, blockObsoletePacket:
		isFrame, err = true, p.readPacket(kind, body, frame)
	case blockSimplePacket:
		isFrame, err = true, p.readSimplePacket(body, frame)
	case blockSecrets:
		if len(body) >= 8 && p.order.uint32(body) == secretsOfTLS {
			p.secrets(body[8:min(8+int(p.order.uint32(body[4:])), len(body))])
		}
	}
	return size, isFrame, err
}

func (p *pcapng) addInterface(body []byte) error {
	if len(body) < 8 {
		return errShortBlock
	}
	if len(p.interfaces) == maxInterfaces {
		return fmt.Errorf("a section has more than %d interfaces", maxInterfaces)
	}
	added := pcapngInterface{link: packet.Link(p.order.uint16(body)), snapLength: p.order.uint32(body[4:]), unitsPerSecond: 1e6}
	for options := body[8:]; len(options) >= 4; {
		code, length := p.order.uint16(options), int(p.order.uint16(options[2:]))
		if code == 0 || 4+length > len(options) {
			break
		}
		switch value := options[4 : 4+length]; {
		case code == optionResolution && length == 1 && value[0]&0x80 != 0:
			added.unitsPerSecond = 1 << min(value[0]&0x7F, 63)
		case code == optionResolution && length == 1:
			added.unitsPerSecond = uint64(math.Pow10(int(min(value[0], 18))))
		case code == optionTimeOffset && length == 8:
			added.offsetSeconds = int64(p.order.uint64(value))
		}
		options = options[min(4+(length+3)&^3, len(options)):]
	}
	p.interfaces = append(p.interfaces, added)
	return nil
}

func (p *pcapng) readPacket(kind uint32, body []byte, frame *packet.Frame) error {
	const header = 20
	if len(body) < header {
		return errShortBlock
	}
	id, captured := p.order.uint32(body), p.order.uint32(body[12:])
	if kind == blockObsoletePacket {
		id = uint32(p.order.uint16(body))
	}
	if int(id) >= len(p.interfaces) {
		return fmt.Errorf("a packet names interface %d, which is not described", id)
	}
	end := header + int(captured)
	if end > len(body) {
		return errShortBlock
	}
	source := &p.interfaces[id]
	p.lastTime = source.nanoseconds(uint64(p.order.uint32(body[4:]))<<32 | uint64(p.order.uint32(body[8:])))
	*frame = packet.Frame{Data: body[header:end:end], Link: source.link, Length: max(captured, p.order.uint32(body[16:])), Time: p.lastTime}
	return nil
}

func (p *pcapng) readSimplePacket(body []byte, frame *packet.Frame) error {
	if len(body) < 4 {
		return errShortBlock
	}
	if len(p.interfaces) == 0 {
		return errors.New("a packet precedes its interface")
	}
	source, length := &p.interfaces[0], p.order.uint32(body)
	end := min(4+int(length), len(body))
	if source.snapLength != 0 {
		end = min(end, 4+int(source.snapLength))
	}
	*frame = packet.Frame{Data: body[4:end:end], Link: source.link, Length: length, Time: p.lastTime}
	return nil
}

// nanoseconds converts a timestamp, and keeps it within the years that classic pcap can hold.
func (i *pcapngInterface) nanoseconds(units uint64) int64 {
	const latest = math.MaxUint32
	high, low := bits.Mul64(units%i.unitsPerSecond, 1e9)
	nanos, _ := bits.Div64(high, low, i.unitsPerSecond)
	seconds := int64(min(units/i.unitsPerSecond, latest)) + max(min(i.offsetSeconds, latest), -latest)
	return max(min(seconds, latest), 0)*1e9 + int64(nanos)
}
