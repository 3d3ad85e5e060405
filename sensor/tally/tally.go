// Package tally counts what a run saw.
package tally

import (
	"weir/reassembly/flow"
	"weir/reassembly/packet"
)

// Counter indexes Counts.
type Counter int

// The counters.
const (
	Packets Counter = iota
	Bytes
	IPv4Packets
	IPv6Packets
	TCPPackets
	UDPPackets

	Flows
	TCPFlows
	UDPFlows
	HTTPFlows
	TLSFlows
	MidstreamFlows
	OneSidedFlows

	// Payload bytes, by what they were found to be.
	HTTPBytes
	HTTP2Bytes
	TLSBytes
	OtherBytes

	Transactions
	Files
	Alerts
	SuppressedAlerts
	counters
)

// Tally holds counts. The zero value is ready. It is not safe for concurrent use.
type Tally struct {
	Counts [counters]uint64
	// Oddities counts, by stable name, what was malformed or not inspected.
	Oddities map[string]uint64
	// First and Last are the earliest and latest packet times, in nanoseconds since 1970.
	First, Last int64
}

// Packet counts a frame.
func (t *Tally) Packet(frame *packet.Frame) {
	if t.Counts[Packets] == 0 || frame.Time < t.First {
		t.First = frame.Time
	}
	t.Last = max(t.Last, frame.Time)
	t.Counts[Packets]++
	t.Counts[Bytes] += uint64(frame.Length)
}

// Flow counts a flow that has ended.
func (t *Tally) Flow(f *flow.Flow) {
	count := func(counter Counter, n uint64, applies bool) {
		if applies {
			t.Counts[counter] += n
		}
	}
	packets, tcp, udp := f.Packets[0]+f.Packets[1], f.Key.Proto == packet.TCP, f.Key.Proto == packet.UDP
	count(IPv4Packets, packets, f.Key.Version == 4)
	count(IPv6Packets, packets, f.Key.Version == 6)
	count(TCPPackets, packets, tcp)
	count(UDPPackets, packets, udp)
	count(Flows, 1, true)
	count(TCPFlows, 1, tcp)
	count(UDPFlows, 1, udp)
	count(HTTPFlows, 1, f.App == flow.HTTP)
	count(TLSFlows, 1, f.App == flow.TLS)
	count(MidstreamFlows, 1, f.Midstream && f.PayloadBytes > 0)
	count(OneSidedFlows, 1, tcp && f.PayloadBytes > 0 && min(f.Packets[0], f.Packets[1]) == 0)
	t.Counts[[flow.Apps]Counter{flow.Unknown: OtherBytes, flow.HTTP: HTTPBytes, flow.HTTP2: HTTP2Bytes, flow.TLS: TLSBytes}[f.App]] += f.PayloadBytes
}

// Oddity counts n occurrences of a name.
func (t *Tally) Oddity(name string, n uint64) {
	if t.Oddities == nil {
		t.Oddities = map[string]uint64{}
	}
	t.Oddities[name] += n
}

// Add takes in other's counts, but not its times.
func (t *Tally) Add(other *Tally) {
	for counter, n := range other.Counts {
		t.Counts[counter] += n
	}
	for name, n := range other.Oddities {
		t.Oddity(name, n)
	}
}
