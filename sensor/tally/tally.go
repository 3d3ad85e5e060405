// Package tally counts what a run saw.
package tally

import (
	"time"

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
	DNSOverTCP
	MidstreamFlows
	OneSidedFlows

	// The protected bytes of TLS.
	EncryptedBytes
	DecryptedBytes

	Transactions
	Files
	Alerts
	// SuppressedAlerts are repeats of a model's alert, and ThresholdAlerts those that a rule's threshold or a suppression kept out.
	SuppressedAlerts
	ThresholdAlerts
	// FalseAlarms are the alerts that an analyst's suppression kept out.
	FalseAlarms

	// Of live runs.
	KernelPackets
	KernelDrops
	BypassedFlows
	BypassedPackets
	BypassedBytes
	// These three are the present state, not a sum over time.
	ActiveFlows
	FlowMemory
	WaitingRounds

	// Of inline runs. The first three count frames.
	Forwarded
	Dropped
	Held
	BlockedFlows
	counters
)

// Tally holds counts. The zero value is ready. It is not safe for concurrent use.
type Tally struct {
	Counts [counters]uint64
	// AppFlows and AppBytes count ended flows and their payload, by protocol.
	AppFlows, AppBytes [flow.Apps]uint64
	// Oddities counts, by stable name, what was malformed or not inspected.
	Oddities map[string]uint64
	// First and Last are the earliest and latest packet times, in nanoseconds since 1970.
	// In a live run they are the start and the present.
	First, Last int64
	// ClockSet is how far the clock of a live run was set between them.
	ClockSet     time.Duration
	Live, Inline bool
}

// Elapsed is the time that passed from First to Last.
func (t *Tally) Elapsed() time.Duration { return time.Duration(t.Last-t.First) - t.ClockSet }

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
	count(DNSOverTCP, 1, tcp && f.App == flow.DNS)
	count(EncryptedBytes, f.Encrypted, true)
	count(DecryptedBytes, f.Decrypted, true)
	count(BypassedFlows, 1, f.Bypassed)
	count(BypassedPackets, f.BypassedPackets, true)
	count(BypassedBytes, f.BypassedBytes, true)
	count(MidstreamFlows, 1, f.Midstream && f.PayloadBytes > 0)
	count(OneSidedFlows, 1, tcp && f.PayloadBytes > 0 && min(f.Packets[0], f.Packets[1]) == 0)
	t.AppFlows[f.App]++
	t.AppBytes[f.App] += f.PayloadBytes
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
	for app := range other.AppFlows {
		t.AppFlows[app] += other.AppFlows[app]
		t.AppBytes[app] += other.AppBytes[app]
	}
	for name, n := range other.Oddities {
		t.Oddity(name, n)
	}
}
