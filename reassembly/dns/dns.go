// Package dns reads DNS over UDP and TCP.
package dns

import (
	"encoding/binary"
	"slices"

	"weir/reassembly/app"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/packet"
)

const (
	port       = 53
	headerSize = 12
	// lengthSize precedes each message over TCP.
	lengthSize = 2
)

var be = binary.BigEndian

// The protocols.
var (
	UDP = app.Protocol{App: flow.DNS, Transport: packet.UDP, Recognise: recogniseUDP, Open: openUDP}
	TCP = app.Protocol{App: flow.DNS, Transport: packet.TCP, Recognise: recogniseTCP, Open: openTCP}
)

// lookalikes are the ports of NetBIOS, mDNS and LLMNR, whose local names are not those of the DNS.
var lookalikes = []uint16{137, 5353, 5355}

func recogniseUDP(o *app.Opening) (client packet.Side, ok bool) {
	ports := o.Flow.Key.Port
	for side, message := range o.Bytes {
		// Whatever goes to a server is read, or a few broken queries could hide the rest.
		if ports[side^1] == port && ports[side] != port && len(message) > 0 {
			return packet.Side(side), true
		}
		if ports[side] == port && len(message) >= headerSize && isPlausible(message, len(message)) ||
			!slices.Contains(lookalikes, ports[0]) && !slices.Contains(lookalikes, ports[1]) && isUnmistakable(message) {
			return clientOf(packet.Side(side), message), true
		}
	}
	return 0, false
}

func recogniseTCP(o *app.Opening) (client packet.Side, ok bool) {
	for side, start := range o.Bytes {
		if !beginsMessage(start) {
			continue
		}
		size, message := int(be.Uint16(start)), start[lengthSize:]
		if o.FromStart && usesPort(o.Flow) || size <= len(message) && isUnmistakable(message[:size]) {
			return clientOf(packet.Side(side), message), true
		}
	}
	return 0, false
}

func usesPort(f *flow.Flow) bool { return f.Key.Port[0] == port || f.Key.Port[1] == port }

func clientOf(sender packet.Side, header []byte) packet.Side {
	if header[2]&0x80 != 0 {
		return sender.Peer()
	}
	return sender
}

func beginsMessage(stream []byte) bool {
	return len(stream) >= lengthSize+headerSize && isPlausible(stream[lengthSize:], int(be.Uint16(stream)))
}

// isPlausible reports whether a header's counts fit a message of some size.
func isPlausible(header []byte, size int) bool {
	const leastQuestion, leastRecord, mostQuestions = 5, 11, 16
	questions := int(be.Uint16(header[4:]))
	records := int(be.Uint16(header[6:])) + int(be.Uint16(header[8:])) + int(be.Uint16(header[10:]))
	return questions <= mostQuestions && headerSize+questions*leastQuestion+records*leastRecord <= size
}

// isUnmistakable takes a standard query or response, with one question about the Internet.
func isUnmistakable(message []byte) bool {
	const opcodeBits, internet = 0x78, 1
	if len(message) < headerSize || message[2]&opcodeBits != 0 || be.Uint16(message[4:]) != 1 || !isPlausible(message, len(message)) {
		return false
	}
	var d event.DNS
	if parse(message, &d) != "" || len(d.Questions[0].Name) == 0 {
		return false
	}
	classAt := headerSize + len(d.Questions[0].Name) + 4
	return classAt+2 <= len(message) && be.Uint16(message[classAt:]) == internet
}

// reporter hands over the messages of one flow.
type reporter struct {
	out  app.Sink
	next uint64
}

func (r *reporter) report(from packet.Side, message []byte) {
	d := &event.DNS{Tx: r.next}
	if odd := parse(message, d); odd != "" {
		if r.out.Oddity(odd); len(d.Questions)+len(d.Answers) == 0 {
			return
		}
	}
	if r.next++; d.IsResponse() || len(d.Questions) <= 1 {
		r.out.Event(from, d)
		return
	}
	// The log has room for one question in a query.
	for i := range d.Questions {
		single := *d
		single.Questions = d.Questions[i : i+1]
		r.out.Event(from, &single)
	}
}

type datagrams struct{ reporter }

func openUDP(_ packet.Side, out app.Sink) app.Stream { return &datagrams{reporter{out: out}} }

func (d *datagrams) Data(from packet.Side, data []byte) { d.report(from, data) }
func (*datagrams) Gap(packet.Side, int64)               {}
func (*datagrams) End(packet.Side)                      {}
func (*datagrams) Close()                               {}
func (*datagrams) Done() bool                           { return false }
func (*datagrams) Held() int                            { return 32 }
