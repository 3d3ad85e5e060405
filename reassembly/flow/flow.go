// Package flow describes a flow as it is logged.
package flow

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"weir/reassembly/packet"
)

// App is what a flow's payload was found to be.
type App uint8

// The application protocols that are told apart.
const (
	Unknown App = iota
	HTTP
	HTTP2
	TLS
	DNS
	FTP
	FTPData
	TFTP
	SMTP
	IMAP
	POP3
	SMB
	SSH
	Apps = iota
)

// String returns EVE's name for the protocol.
func (a App) String() string { return appNames[a] }

var appNames = [Apps]string{"failed", "http", "http2", "tls", "dns", "ftp", "ftp-data", "tftp", "smtp", "imap", "pop3", "smb", "ssh"}

// State is how far a flow has come.
type State uint8

// A flow is New until both sides have spoken.
const (
	New State = iota
	Established
	Closed
)

// String returns EVE's name for the state.
func (s State) String() string { return [...]string{"new", "established", "closed"}[s] }

// Reason is why a flow ended.
type Reason uint8

// The reasons why a flow ends.
const (
	Timeout Reason = iota + 1
	Forced
	Reused
	Shutdown
)

// String returns EVE's name for the reason.
func (r Reason) String() string {
	return [...]string{Timeout: "timeout", Forced: "forced", Reused: "tcp_reuse", Shutdown: "shutdown"}[r]
}

// Flow is the record of one flow. Arrays are indexed by packet.Side.
type Flow struct {
	Key    packet.Key
	Client packet.Side
	// App is the flow's protocol, and Carried the innermost one, which differs inside TLS.
	App, Carried App
	State        State
	// Midstream is set for a TCP flow whose handshake was not seen.
	Midstream bool
	// Gaps says which sides lost stream data.
	Gaps     [2]bool
	TCPFlags [2]uint8
	// ICMPType and ICMPCode are those of each side's first packet.
	ICMPType, ICMPCode [2]uint8
	VLAN               [2]uint16
	// Port and Tunnel are those of the first packet.
	Port   uint8
	Tunnel *packet.Tunnel
	// Start and Last are packet times, in nanoseconds since 1970.
	Start, Last int64
	// Rank orders flows by their first packets. It is that packet's serial and, in the low 16
	// bits, its index in the frame.
	Rank uint64
	// Current is the packet being read, which is an earlier one while held data is delivered.
	Current        packet.Stamp
	Packets, Bytes [2]uint64
	PayloadBytes   uint64
	// Encrypted and Decrypted count the protected TLS bytes that were passed over, and opened.
	Encrypted, Decrypted uint64
	// Packets and Bytes include these once the flow has ended.
	BypassedPackets, BypassedBytes uint64
	// Bypassed is set if the kernel has counted the flow's packets. Blocked is set if an inline
	// sensor drops them, and Rejected if it also resets both ends.
	Bypassed, Blocked, Rejected bool
	// Reason is 0 until the flow ends.
	Reason      Reason
	communityID [30]byte

	// Reassembly leaves these to its observer. Unjudged counts what still awaits a verdict.
	Alerted  bool
	Unjudged int32
	// Matching is the state of the flow's signatures.
	Matching any
	// Metered is what has been counted towards the use of its hosts.
	Metered Totals

	id uint64
}

// Totals are a flow's counts, indexed by packet.Side.
type Totals struct{ Packets, Bytes [2]uint64 }

// ID returns a number that depends only on the flow's first packet. It has 51
// bits, so that JavaScript keeps it exact.
func (f *Flow) ID() uint64 {
	if f.id == 0 {
		seed := binary.BigEndian.AppendUint64(f.appendTuple(make([]byte, 0, 64)), uint64(f.Start))
		f.id = max(xxh3.HashSeed(seed, f.Rank>>16)>>13, 1)
	}
	return f.id
}

// CommunityID returns the flow's Community ID, version 1 with seed 0.
func (f *Flow) CommunityID() []byte {
	if f.communityID[0] == 0 {
		sum := sha1.Sum(f.appendTuple(make([]byte, 2, 64)))
		base64.StdEncoding.Encode(f.communityID[copy(f.communityID[:], "1:"):], sum[:])
	}
	return f.communityID[:]
}

func (f *Flow) appendTuple(b []byte) []byte {
	k := &f.Key
	skip := 0
	if k.Version == 4 {
		skip = 12
	}
	b = append(append(b, k.Addr[0][skip:]...), k.Addr[1][skip:]...)
	b = append(b, k.Proto, 0)
	if f.HasPorts() || f.IsICMP() {
		b = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(b, k.Port[0]), k.Port[1])
	}
	return b
}

// HasPorts reports whether the flow's protocol has ports.
func (f *Flow) HasPorts() bool {
	return f.Key.Proto == packet.TCP || f.Key.Proto == packet.UDP || f.Key.Proto == packet.SCTP
}

// IsICMP reports whether the flow is ICMP or ICMPv6.
func (f *Flow) IsICMP() bool { return f.Key.Proto == packet.ICMP || f.Key.Proto == packet.ICMPv6 }
