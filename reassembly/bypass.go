package reassembly

import (
	"weir/reassembly/flow"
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

// bypassAfter spares short flows the cost of a bypass, which is that of several packets.
const bypassAfter = 6

// offerBypass hands a flow to the kernel once it has nothing left to inspect.
func (e *Engine) offerBypass(s *session, p *packet.Packet) {
	if s.ignoredPackets > bypassAfter || s.Blocked || s.Unjudged > 0 || p.Wrapped || p.Joined {
		return
	}
	// Inline, a flow that only one end speaks in may be forged, and the kernel would take it for the real one.
	if s.tcp.Inline && s.State == flow.New {
		return
	}
	if s.ignoredPackets++; s.ignoredPackets > bypassAfter && s.State != flow.Closed && e.bypass.Add(p) {
		s.Bypassed, s.ignoredPackets = true, inKernel
	}
}

// busyInKernel reports whether a flow has had packets during its bypass, and ends that. Its next packets begin another.
func (e *Engine) busyInKernel(s *session) bool {
	before := s.BypassedPackets
	e.endBypass(s)
	return s.BypassedPackets > before && s.State != flow.Closed
}

// endBypass adds what the kernel has counted to the flow.
func (e *Engine) endBypass(s *session) {
	if s.ignoredPackets != inKernel {
		return
	}
	counts := e.bypass.Remove(&s.Key)
	for side := range s.Packets {
		s.Packets[side], s.BypassedPackets = s.Packets[side]+counts.Packets[side], s.BypassedPackets+counts.Packets[side]
		s.Bytes[side], s.BypassedBytes = s.Bytes[side]+counts.Bytes[side], s.BypassedBytes+counts.Bytes[side]
		if s.App == flow.TLS {
			s.Encrypted += counts.Bytes[side]
		}
	}
	s.Last, s.ignoredPackets = max(s.Last, counts.Last), 0
}

// inKernel stands in a session's ignoredPackets during a bypass.
const inKernel = 0xFF
