// Package http1 rebuilds HTTP/1.x transactions and their files from two byte streams.
//
// Either side may turn out to be the client. After a gap or junk, a side looks for
// the next start line. The result does not depend on how a stream is cut up.
package http1

import (
	"io"
	"unsafe"

	"weir/reassembly/app"
	"weir/reassembly/carve"
	"weir/reassembly/coding"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
	"weir/reassembly/spare"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
)

// The parser's limits. docs/limits.md states them.
const (
	maxHead       = 1 << 20
	maxHeaders    = 10_000
	maxUnanswered = 256
	// maxInspected bounds the request body kept for detectors. Files are hashed beyond it.
	maxInspected = 8 << 20
	// tailInspected is how much of a longer body's end is kept too.
	tailInspected = 64 << 10
	// probeLength is how far into a stream HTTP may begin, after a proxy's preamble.
	probeLength = 2048
)

// Handler receives what a Conn finds.
type Handler interface {
	Hooks
	// Request is called once tx.Request is final, if there is one.
	Request(tx *Transaction)
	// File hands over a file that from sent within tx.
	File(tx *Transaction, from packet.Side, file *subject.File)
	// Transaction is the last call about tx. The handler may then pass it to Parser.Recycle.
	Transaction(tx *Transaction)
	Oddity(oddity.Name)
}

// Hooks see a transaction while it is under way.
type Hooks interface {
	// Begin is the first call about tx. It may change the ID.
	Begin(tx *Transaction)
	// Head is called when a request's head, or a final response's, has been read.
	Head(tx *Transaction, from packet.Side)
	// Content returns where else a body's decoded bytes go, and Part those of a file within it.
	// Both may return nil.
	Content(tx *Transaction, from packet.Side) io.WriteCloser
	Part(tx *Transaction, from packet.Side) io.WriteCloser
	// Piece is lent a stretch of a download that came in part.
	Piece(tx *Transaction, piece *Piece)
	// Preceding may return a copy of the download that a piece continues, which must be discarded.
	Preceding(tx *Transaction, piece *Piece) *carve.Writer
	// Tunnel returns the parser for what follows a CONNECT, or else the upgrade that tx has
	// made. If it returns nil, only more HTTP/1 is looked for.
	Tunnel(upgrade *Transaction) app.Stream
}

// NoHooks is for a Handler that needs none.
type NoHooks struct{}

// Begin does nothing.
func (NoHooks) Begin(*Transaction) {}

// Head does nothing.
func (NoHooks) Head(*Transaction, packet.Side) {}

// Content returns nil.
func (NoHooks) Content(*Transaction, packet.Side) io.WriteCloser { return nil }

// Part returns nil.
func (NoHooks) Part(*Transaction, packet.Side) io.WriteCloser { return nil }

// Piece does nothing.
func (NoHooks) Piece(*Transaction, *Piece) {}

// Preceding returns nil.
func (NoHooks) Preceding(*Transaction, *Piece) *carve.Writer { return nil }

// Tunnel returns nil.
func (NoHooks) Tunnel(*Transaction) app.Stream { return nil }

// Parser holds what one goroutine's connections share.
type Parser struct {
	// Carver makes the files. It may be replaced between calls.
	Carver *carve.Carver
	// KeepRaw fills the fields of a Transaction that are as sent.
	KeepRaw bool

	decoder coding.Decoder
	idle    spare.List[Transaction]
	retired spare.List[Conn]
	readers spare.List[[2]reader]
}

// NewParser returns a Parser whose files are carved as options say.
func NewParser(options carve.Options) *Parser {
	return &Parser{Carver: carve.New(options)}
}

// Recycle takes back a finished transaction that is no longer used.
func (p *Parser) Recycle(tx *Transaction) {
	const maxIdleSize = 12 << 10
	spool.Recycle(tx.Request.Body)
	tx.Request.Body, tx.inspected = nil, 0
	var request, response head
	if tx.Held() <= maxIdleSize {
		request, response = tx.request.emptied(), tx.response.emptied()
	}
	*tx = Transaction{}
	tx.request, tx.response = request, response
	p.idle.Give(tx)
}

// Retire takes back a closed connection that is no longer used.
func (p *Parser) Retire(c *Conn) {
	c.giveReadersBack()
	*c = Conn{}
	p.retired.Give(c)
}

// Conn is the HTTP on one connection.
type Conn struct {
	parser *Parser
	out    Handler
	// sides is nil while the connection rests. Then offsets says how far they have come.
	sides   *[2]reader
	offsets [2]int64
	nextID  uint64
	tunnel  app.Stream
	// lostMessages is set after a gap that may have held a start line.
	pipelined, lostMessages bool
}

// NewConn begins a connection. Unless it is seen from its start, it is searched
// for HTTP throughout.
func (p *Parser) NewConn(fromStart bool, out Handler) *Conn {
	c := p.retired.Take()
	c.parser, c.out = p, out
	c.wake()
	for side := range packet.Side(2) {
		if c.sides[side].state = seeking; fromStart {
			c.sides[side].probe()
		}
	}
	return c
}

// Data takes the next bytes of a side.
func (c *Conn) Data(from packet.Side, data []byte) {
	c.wake()
	c.sides[from].feed(data)
	c.rest()
}

// Gap says that size bytes of a side are missing; a negative size is unknown.
func (c *Conn) Gap(from packet.Side, size int64) {
	c.wake()
	c.sides[from].gap(size)
}

// End says that a side has closed its stream.
func (c *Conn) End(from packet.Side) {
	if c.wake(); c.sides[from].state == tunnelled {
		c.tunnel.End(from)
	}
	c.sides[from].interrupt(true)
}

// Close finishes all that is open.
func (c *Conn) Close() {
	c.wake()
	for side := range c.sides {
		c.sides[side].interrupt(false)
	}
	for side := range c.sides {
		c.sides[side].abandonUnanswered()
	}
	if c.tunnel != nil {
		c.tunnel.Close()
	}
}

// Found reports whether there has been any HTTP.
func (c *Conn) Found() bool { return c.nextID > 0 || c.tunnel != nil }

// Between reports whether a side has ended one message and sent nothing of the next.
func (c *Conn) Between(side packet.Side) bool {
	return c.sides == nil || c.sides[side].state == atStart && len(c.sides[side].partial) == 0
}

// Done reports whether both sides have turned out to carry something else.
func (c *Conn) Done() bool {
	if c.sides == nil {
		return false
	}
	state := c.sides[0].state
	return state == c.sides[1].state && (state == foreign || state == tunnelled && c.tunnel.Done())
}

// Waiting implements app.Waiter.
func (c *Conn) Waiting() bool { return app.Waiting(c.tunnel) }

// Held returns the bytes of memory in use.
func (c *Conn) Held() int {
	if c.sides == nil {
		return int(unsafe.Sizeof(*c))
	}
	held := int(unsafe.Sizeof(*c)+unsafe.Sizeof(*c.sides)) + c.sides[0].held() + c.sides[1].held()
	if c.tunnel != nil {
		held += c.tunnel.Held()
	}
	return held
}

func (c *Conn) newTransaction(client packet.Side) *Transaction {
	tx := c.parser.idle.Take()
	prefetch.Capacity(tx.request.text)
	prefetch.Capacity(tx.request.headers)
	tx.ID, tx.Client = c.nextID, client
	c.nextID++
	c.out.Begin(tx)
	return tx
}

func (c *Conn) finishIfDone(tx *Transaction) {
	if tx.Finished() {
		c.out.Transaction(tx)
	}
}
