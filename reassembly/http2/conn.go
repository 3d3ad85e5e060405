// Package http2 rebuilds the transactions of an HTTP/2 connection (RFC 9113).
package http2

import (
	"maps"
	"slices"

	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// maxStreams is several times what servers allow at once.
const maxStreams = 1024

type stream struct {
	*http1.Framed
	held int
}

// Conn is one connection. It implements app.Stream.
type Conn struct {
	parser *http1.Parser
	out    http1.Handler
	client packet.Side
	sides  [2]reader

	streams     map[uint32]*stream
	streamsHeld int
	// highest holds the last stream that was opened, by the parity of its number.
	highest [2]uint32
	// incomplete is set if the frame that opened a stream may have been missed.
	incomplete bool
}

// Upgrade is the HTTP/1 request that stream 1 answers.
type Upgrade struct{ Method, Target, Host string }

// NewConn begins a connection. upgrade may be nil.
func NewConn(parser *http1.Parser, client packet.Side, fromStart bool, upgrade *Upgrade, out http1.Handler) *Conn {
	c := &Conn{parser: parser, out: out, client: client, streams: map[uint32]*stream{}, incomplete: !fromStart}
	for side := range packet.Side(2) {
		c.sides[side] = reader{conn: c, side: side, lost: !fromStart}
		c.sides[side].fields.reset(fromStart)
	}
	if upgrade != nil {
		s := c.open(1)
		s.Answers(client, upgrade.Method, upgrade.Target, upgrade.Host)
	}
	return c
}

// Data takes the next bytes of a side.
func (c *Conn) Data(from packet.Side, data []byte) { c.sides[from].feed(data) }

// Gap says that bytes of a side are missing.
func (c *Conn) Gap(from packet.Side, size int64) { c.sides[from].gap(size) }

// End ends what a side has left open.
func (c *Conn) End(from packet.Side) {
	c.sides[from].endFields()
	for _, id := range c.inOrder() {
		c.streams[id].End(from, oddity.FileCutShort)
		c.update(id)
	}
}

// Close ends every stream.
func (c *Conn) Close() {
	c.sides[c.client].endFields()
	c.sides[c.client.Peer()].endFields()
	for _, id := range c.inOrder() {
		c.cut(id)
	}
}

// Done is false, since any stream may yet be opened.
func (*Conn) Done() bool { return false }

// Held returns the bytes of memory in use.
func (c *Conn) Held() int {
	const overhead = 1024
	return overhead + c.streamsHeld + c.sides[0].fields.held() + c.sides[1].fields.held()
}

func (c *Conn) inOrder() []uint32 { return slices.Sorted(maps.Keys(c.streams)) }

func (c *Conn) open(id uint32) *stream {
	if len(c.streams) == maxStreams {
		c.out.Oddity(oddity.TooManyRequests)
		// Several go at once, to spread the cost of sorting.
		for _, old := range c.inOrder()[:maxStreams/8] {
			c.cut(old)
		}
	}
	s := &stream{Framed: c.parser.NewFramed(c.client, c.out)}
	c.streams[id] = s
	return s
}

// find returns the stream of a frame, or nil if it has been closed. opens is set for a
// frame that holds a request.
func (c *Conn) find(id uint32, opens bool) *stream {
	if s := c.streams[id]; s != nil || id == 0 {
		return s
	}
	highest := &c.highest[id%2]
	switch {
	case opens:
		*highest = max(*highest, id)
		return c.open(id)
	case id <= *highest && !c.incomplete:
		return nil
	}
	c.out.Oddity(oddity.NoRequest)
	s := c.open(id)
	s.End(c.client, "")
	return s
}

// update accounts for a stream, and forgets it when it is done.
func (c *Conn) update(id uint32) {
	s := c.streams[id]
	if s == nil {
		return
	}
	held := 0
	if s.Done() {
		delete(c.streams, id)
	} else {
		held = s.Held()
	}
	c.streamsHeld, s.held = c.streamsHeld+held-s.held, held
}

func (c *Conn) cut(id uint32) {
	if s := c.streams[id]; s != nil {
		s.Close()
		c.update(id)
	}
}
