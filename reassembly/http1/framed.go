package http1

import (
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
)

var framedProtocol = []byte("HTTP/2")

// Framed is one transaction whose messages HTTP/2 frames. Fields, bodies and tunnels mean
// the same as in HTTP/1, so they are read by the same code.
type Framed struct {
	conn  Conn
	sides [2]reader
	ended [2]bool
}

// NewFramed begins a transaction.
func (p *Parser) NewFramed(client packet.Side, out Handler) *Framed {
	x := &Framed{conn: Conn{parser: p, out: out}}
	x.conn.sides = &x.sides
	tx := x.conn.newTransaction(client)
	tx.Framed = true
	for side := range packet.Side(2) {
		x.conn.sides[side] = reader{conn: &x.conn, side: side, isRequest: side == client, tx: tx, state: inHeaders}
	}
	return x
}

// Field adds a header or trailer field.
func (x *Framed) Field(from packet.Side, name, value string) {
	r := &x.conn.sides[from]
	if r.tx == nil {
		return
	}
	tx, head := r.tx, r.head()
	if head.size > maxHead {
		return
	}
	if head.size += len(name) + len(value); head.size > maxHead || len(head.headers) == maxHeaders {
		head.size = maxHead + 1
		x.conn.out.Oddity(oddity.HeadTooLarge)
		return
	}
	kept := head.keep([]byte(value))
	switch opening := r.state == inHeaders; {
	case opening && r.isRequest && name == ":method" && tx.Request.Method == nil:
		tx.Request.Method = kept
	case opening && r.isRequest && name == ":path" && tx.Request.Target == nil:
		tx.Request.Target = kept
	case opening && !r.isRequest && name == ":status":
		status, _ := leadingNumber(kept, 10)
		tx.Status = int(status)
	case name == ":scheme" && (value == "http" || value == "https"):
	case name == ":authority":
		name = "host"
		fallthrough
	default:
		head.headers = append(head.headers, subject.Header{Name: head.keep([]byte(name)), Value: kept})
	}
}

// EndFields ends a block of fields.
func (x *Framed) EndFields(from packet.Side) {
	r := &x.conn.sides[from]
	tx := r.tx
	if tx == nil || r.state != inHeaders {
		return
	}
	if !r.isRequest && 100 <= tx.Status && tx.Status < 200 {
		tx.response = tx.response.emptied()
		return
	}
	connect := string(tx.Request.Method) == "CONNECT"
	if r.isRequest {
		tx.Protocol = framedProtocol
	} else {
		tx.ResponseProtocol = framedProtocol
	}
	f := r.readHead()
	if connect && tx.Request.Target == nil {
		tx.Request.Target = tx.host
	}
	x.conn.out.Head(tx, from)
	if connect && (r.isRequest || tx.Status/100 == 2) {
		x.finish(r, "")
		r.state = connecting
		return
	}
	r.state = untilClose
	r.beginBody(&f)
}

// Data takes the next bytes of a body.
func (x *Framed) Data(from packet.Side, data []byte) {
	r := &x.conn.sides[from]
	if x.ended[from] {
		return
	}
	if r.state == inHeaders {
		x.Gap(from)
	}
	if r.state == connecting {
		if r.state = foreign; r.conn.openTunnel(nil) {
			r.state = tunnelled
		}
	}
	r.feed(data)
}

// Gap says that bytes of a message are missing.
func (x *Framed) Gap(from packet.Side) {
	switch r := &x.conn.sides[from]; r.state {
	case inHeaders:
		r.tx.Status = 0
		x.EndFields(from)
		x.Gap(from)
	case untilClose:
		r.bodyGap()
	case tunnelled:
		x.conn.tunnel.Gap(from, -1)
	default:
	}
}

// Receiving reports whether a side's head has come, and its message has not ended.
func (x *Framed) Receiving(from packet.Side) bool {
	return !x.ended[from] && x.conn.sides[from].state != inHeaders
}

// End ends a side's message. incomplete is why it is not whole, or empty.
func (x *Framed) End(from packet.Side, incomplete oddity.Name) {
	r := &x.conn.sides[from]
	if x.ended[from] {
		return
	}
	if x.ended[from] = true; r.state == tunnelled {
		x.conn.tunnel.End(from)
	}
	if r.tx != nil {
		x.finish(r, incomplete)
	}
	if x.Done() && x.conn.tunnel != nil {
		x.conn.tunnel.Close()
	}
}

func (x *Framed) finish(r *reader, incomplete oddity.Name) {
	tx := r.tx
	if r.isRequest && r.state == inHeaders && tx.Protocol == nil {
		r.tx, r.state, tx.requestDone = nil, foreign, true
		x.conn.finishIfDone(tx)
		return
	}
	if !r.isRequest && r.state == untilClose && incomplete == "" && r.body.started && tx.Length < r.body.length {
		incomplete = oddity.FileCutShort
	}
	r.endMessage(incomplete, foreign)
}

// Close ends both messages, as cut short.
func (x *Framed) Close() {
	client := packet.Side(0)
	if x.conn.sides[1].isRequest {
		client = 1
	}
	x.End(client, oddity.FileCutShort)
	x.End(client.Peer(), oddity.FileCutShort)
}

// Done reports whether both messages have ended.
func (x *Framed) Done() bool { return x.ended == [2]bool{true, true} }

// Held returns the bytes of memory in use.
func (x *Framed) Held() int { return x.conn.Held() }

// Answers says that the request was sent before, as an HTTP/1 upgrade, and has been handed over.
func (x *Framed) Answers(client packet.Side, method, target, host string) {
	x.Field(client, ":method", method)
	x.Field(client, ":path", target)
	x.Field(client, ":authority", host)
	r := &x.conn.sides[client]
	r.readHead()
	r.tx.Protocol, r.tx.requestDone = framedProtocol, true
	r.tx, r.state, x.ended[client] = nil, foreign, true
}
