package reassembly

import (
	"weir/reassembly/packet"
)

// Bypass keeps from the sensor the packets of flows that have nothing left to inspect, and
// counts them. It is safe for concurrent use.
type Bypass interface {
	// Add begins to bypass p's flow, in both directions, and reports whether it could.
	Add(p *packet.Packet) bool
	// Counts returns what has been bypassed of a flow since Add.
	Counts(key *packet.Key) Bypassed
	// Remove ends a bypass, and returns its last Counts.
	Remove(key *packet.Key) Bypassed
}

// Bypassed counts packets that the sensor did not see. Arrays are indexed by packet.Side.
type Bypassed struct {
	Packets, Bytes [2]uint64
	// Last is the time of the last packet, in nanoseconds since 1970, or 0.
	Last int64
}
