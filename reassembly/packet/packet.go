// Package packet decodes frames down to the transport layer, opens tunnels and joins IP fragments.
package packet

import (
	"encoding/binary"
	"net/netip"
)

// IP protocol numbers.
const (
	ICMP   = 1
	TCP    = 6
	UDP    = 17
	ICMPv6 = 58
	SCTP   = 132
)

// TCP flags.
const (
	FIN = 1 << iota
	SYN
	RST
	PSH
	ACK
	URG
	ECE
	CWR
)

// Frame is a packet as captured.
type Frame struct {
	Data []byte
	Link Link
	// Length is the length on the wire, which exceeds len(Data) under a snap length.
	Length uint32
	// Time is in nanoseconds since 1970.
	Time int64
	// Port says which of the sensor's interfaces the frame came in on.
	Port uint8
	// Offload is the virtio_net_hdr that the kernel needs to send the frame on. It is set only inline.
	Offload [10]byte
}

// Side is one of a flow's two ends: an index into Key's arrays.
type Side uint8

// Peer returns the other side.
func (s Side) Peer() Side { return s ^ 1 }

// Key identifies a flow, and is the same for both directions.
type Key struct {
	// Addr holds an IPv4 address in its last four bytes.
	Addr [2][16]byte
	// Port holds, for ICMP, the message types that Community ID pairs up.
	Port [2]uint16
	// VLAN is zero unless VLANs separate flows.
	VLAN [2]uint16
	// Way is zero unless the sensor stands inline. Then it is the port of side 0, so that packets
	// from the wrong port, be they forged or crossing a second time, make a flow of their own.
	Way     uint16
	Proto   uint8
	Version uint8
}

// IP returns a side's address.
func (k *Key) IP(side Side) netip.Addr {
	if k.Version == 4 {
		return netip.AddrFrom4([4]byte(k.Addr[side][12:]))
	}
	return netip.AddrFrom16(k.Addr[side])
}

// Is reports whether two keys are equal. It spares the call that == makes for so large a struct.
func (k *Key) Is(other *Key) bool {
	return k.Addr[0] == other.Addr[0] && k.Addr[1] == other.Addr[1] && k.Port == other.Port && k.VLAN == other.VLAN &&
		k.Way == other.Way && k.Proto == other.Proto && k.Version == other.Version
}

// Shard spreads flows evenly over n shards.
func (k *Key) Shard(n int) int { return int((k.Hash() >> 32) * uint64(n) >> 32) }

// Hash mixes addresses and ports into its upper half. Traffic can choose its value.
func (k *Key) Hash() uint64 {
	const spread = 0x9E3779B97F4A7C15
	h := uint64(k.Port[0])<<16 | uint64(k.Port[1])
	if k.Version == 4 {
		h = (h<<32 ^ uint64(be.Uint32(k.Addr[0][12:]))) * spread
		return (h ^ h>>32 ^ uint64(be.Uint32(k.Addr[1][12:]))) * spread
	}
	for side := range k.Addr {
		h = (h ^ binary.BigEndian.Uint64(k.Addr[side][:8])) * spread
		h = (h ^ binary.BigEndian.Uint64(k.Addr[side][8:])) * spread
	}
	return h
}

// Stamp says when a packet came.
type Stamp struct {
	// Time is in nanoseconds since 1970.
	Time int64
	// Serial numbers the packets of a run from 1.
	Serial uint64
}

// Tunnel describes the outside of a tunnel. It never changes, and may be kept.
type Tunnel struct {
	Source, Destination netip.Addr
	Proto               uint8
	// Depth counts the IP headers around the inner packet.
	Depth uint8
}

// Packet is a decoded IP packet: the innermost, if it came through a tunnel.
type Packet struct {
	Key  Key
	From Side
	// Flags, Seq and Ack are valid for TCP.
	Flags    uint8
	Seq, Ack uint32
	// VLAN holds the two outermost tags, or zero.
	VLAN [2]uint16
	// ICMPType and ICMPCode are valid for ICMP and ICMPv6.
	ICMPType, ICMPCode uint8
	// TTL is also IPv6's hop limit.
	TTL uint8
	// Port is the frame's.
	Port uint8
	// Length is that of the frame on the wire, or of what a tunnel carried.
	Length uint32
	// Missing counts the payload bytes that a snap length cut off.
	Missing uint32
	// ID is valid for IPv4, and Window for TCP.
	ID, Window uint16
	// IPOffset is where in the frame the packet's IP header begins. It is not valid if Joined is set.
	IPOffset uint32
	// Wrapped is set if more than a link header and VLAN tags precede the IP header.
	Wrapped bool
	// Joined is set if the packet, or one around it, came in fragments.
	Joined bool
	// verified is set if the TCP checksum is known to be right.
	verified bool
	// Index counts the packets of one frame from 0.
	Index uint16
	// Tunnel is the outermost IP packet around this one, or nil.
	Tunnel *Tunnel
	Stamp
	// Payload points into the frame.
	Payload []byte
	// header is set for TCP, unless a snap length has cut it.
	header *tcpHeader
}
