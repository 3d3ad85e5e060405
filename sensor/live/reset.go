package live

import (
	"bytes"
	"slices"

	"weir/reassembly/packet"
)

// resets returns frames that end the TCP connection of a frame, at its destination and at its
// source. They are nil unless p is carried directly in the frame.
func resets(frame []byte, p *packet.Packet) (onward, back []byte) {
	at := networkOffset(frame)
	source, destination := p.Key.IP(p.From).AsSlice(), p.Key.IP(p.From.Peer()).AsSlice()
	if ip := asIP(frame[at:]); at == 0 || ip == nil || p.Key.Proto != packet.TCP || !bytes.Equal(ip.addresses(), slices.Concat(source, destination)) {
		return nil, nil
	}
	// A host that is still connecting heeds only a reset that acknowledges its SYN.
	next := p.Seq + uint32(len(p.Payload))
	if p.Flags&packet.SYN != 0 {
		next++
	}
	reversed := slices.Concat(frame[6:addressesSize], frame[:6], frame[addressesSize:at])
	return reset(frame[:at], &p.Key, p.From, p.Seq, p.Ack), reset(reversed, &p.Key, p.From.Peer(), p.Ack, next)
}

func reset(linkHeader []byte, key *packet.Key, from packet.Side, seq, ack uint32) []byte {
	const hops, dontFragment = 64, 0x40
	header := []byte{0x45, 0, 0, 0, 0, 0, dontFragment, 0, hops, packet.TCP, 0, 0}
	if key.Version == 6 {
		header = []byte{0x60, 0, 0, 0, 0, 0, packet.TCP, hops}
	}
	frame := slices.Concat(linkHeader, header, key.IP(from).AsSlice(), key.IP(from.Peer()).AsSlice())
	frame = be.AppendUint16(be.AppendUint16(frame, key.Port[from]), key.Port[from.Peer()])
	frame = append(be.AppendUint32(be.AppendUint32(frame, seq), ack), tcpSize/4<<4, packet.RST|packet.ACK, 0, 0, 0, 0, 0, 0)
	ip := ipPacket(frame[len(linkHeader):])
	ip.seal()
	ip.setTransportChecksum(ip.payload(), packet.TCP)
	return frame
}
