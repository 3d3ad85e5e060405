// Package app is the contract between a flow and the parser of its application protocol.
package app

import (
	"net/netip"

	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/spool"
)

// Stream parses one conversation. What it reports does not depend on how a TCP stream is cut up.
type Stream interface {
	// Data lends the next bytes of a side, or one datagram, for the length of the call.
	Data(from packet.Side, data []byte)
	// Gap says that size bytes of a side are missing. A negative size is unknown.
	Gap(from packet.Side, size int64)
	// End says that a side has closed its stream.
	End(from packet.Side)
	// Close is the last call. It hands over all that is open, as incomplete.
	Close()
	// Done reports whether nothing that follows could be inspected.
	Done() bool
	// Held returns the bytes of memory in use. It is called for every packet.
	Held() int
}

// Waiter is a Stream that may hold data which it cannot read yet. While it is Waiting, it is closed
// only when its flow times out.
type Waiter interface{ Waiting() bool }

// Waiting reports whether s, which may be nil, is a Waiter that waits.
func Waiting(s Stream) bool {
	w, ok := s.(Waiter)
	return ok && w.Waiting()
}

// Sink receives what a Stream finds.
type Sink interface {
	// Flow is the flow being read. Its Current is the packet that brought the bytes.
	Flow() *flow.Flow
	Event(from packet.Side, e event.Event)
	Oddity(oddity.Name)

	// OpenFile begins a file that from sends. It must be passed to CloseFile.
	OpenFile(from packet.Side) *carve.Writer
	// CloseFile hands a file over. incomplete is why it is not whole, or empty. carrier is
	// logged with it, and may be nil.
	CloseFile(from packet.Side, w *carve.Writer, name string, incomplete oddity.Name, carrier event.Event)
	// Resumes says that a transfer begins past the start of its file, whose size is negative if unknown.
	Resumes(from packet.Side, name string, size int64)
	// Disk is where a spool.Buffer puts what is too large for memory.
	Disk() spool.Disk

	// Inner begins a conversation inside this one, whose protocol is told by its content:
	// decrypted data, or what follows STARTTLS. The caller passes all its own calls on to it.
	Inner() Stream

	// Expect announces a related flow, which another goroutine may own.
	Expect(Expectation)
	// InOrder runs change alone, and in packet order among all goroutines. State that
	// related flows share is touched only in it. It is slow: call it for a transfer, not a packet.
	InOrder(change func())
}

// MaxOpening is how much is kept of a conversation while its protocol is not known.
const MaxOpening = 4096

// Opening is how a conversation of an unknown protocol began.
type Opening struct {
	Flow *flow.Flow
	// Bytes holds each side's first bytes so far, or its first datagram. Unless FromStart
	// is set, they begin with some segment from the middle.
	Bytes     [2][]byte
	FromStart bool
	// Client is a guess if the flow is midstream or UDP.
	Client packet.Side
}

// Protocol is an application protocol that is told by its content.
type Protocol struct {
	App flow.App
	// Transport is packet.TCP or packet.UDP.
	Transport uint8
	// Recognise is asked again whenever the opening has grown, for nearly every flow,
	// so it must refuse quickly. It says which side is the client.
	Recognise func(*Opening) (client packet.Side, ok bool)
	// Open returns a Stream, which is given the conversation from its first byte.
	Open func(client packet.Side, out Sink) Stream
}

// Expectation is a flow that another has announced. It is met once, and lapses after some minutes.
type Expectation struct {
	Transport uint8
	// Known is the end that was announced. The other has the address Peer, or any if that is
	// zero, and any port.
	Known netip.AddrPort
	Peer  netip.Addr
	App   flow.App
	// Open is called within InOrder, on the goroutine of the new flow. known is Known's side in it.
	Open func(known packet.Side, out Sink) Stream
}
