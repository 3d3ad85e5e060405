package reassembly

import (
	"io"

	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/packet"
)

// Tap sees the bytes that pass through an Engine, which are lent for the length of a call.
type Tap interface {
	// Packet is called for each packet, after all else that it causes.
	Packet(f *flow.Flow, p *packet.Packet)
	// Stream is called with a TCP stream's next bytes, before their protocol's parser has
	// them. data is nil for a gap.
	Stream(f *flow.Flow, from packet.Side, data []byte)
	// Content returns where to write the decoded body of an HTTP message, or a file of another
	// protocol, for which tx is nil. It may return nil. The writer is closed before the
	// Observer hears of the request or file.
	Content(f *flow.Flow, from packet.Side, tx *http1.Transaction) io.WriteCloser
	// Part is Content for a file within a multipart request.
	Part(f *flow.Flow, from packet.Side, tx *http1.Transaction) io.WriteCloser
	// Head is called when a request's head, or a final response's, has been read.
	Head(f *flow.Flow, from packet.Side, tx *http1.Transaction)
	// Adopt is called with each open flow when the Tap takes the place of another.
	Adopt(f *flow.Flow)
	// Anticipate says that a packet with size bytes of payload is probably a few packets away.
	Anticipate(f *flow.Flow, from packet.Side, size int)
	// Held returns the bytes of memory that the Tap keeps for a flow.
	Held(f *flow.Flow) int
	// Wants reports whether the stream of a flow whose parser is done must still be rebuilt.
	Wants(f *flow.Flow) bool
}
