package http1

import "weir/reassembly/oddity"

// http2Preface is the first line that an HTTP/2 client sends.
const http2Preface = "PRI * HTTP/2.0"

// openTunnel reports whether there is a parser for what follows HTTP.
func (c *Conn) openTunnel(upgrade *Transaction) bool {
	if c.tunnel == nil {
		if c.tunnel = c.out.Tunnel(upgrade); c.tunnel == nil {
			c.out.Oddity(oddity.Upgraded)
		}
	}
	return c.tunnel != nil
}

// enterTunnel passes the rest of a side on, and that of its peer if it owes no response.
// It reports whether it could. If not, it looks for more HTTP.
func (r *reader) enterTunnel() bool {
	if !r.conn.openTunnel(nil) {
		r.probe()
		return false
	}
	r.state = tunnelled
	r.feed(r.takePartial())
	if peer := r.peer(); peer.tx == nil && len(r.unanswered) == 0 {
		peer.state = tunnelled
		peer.feed(peer.takePartial())
	}
	return true
}

// switchProtocols ends a response after which neither side speaks HTTP/1.
func (r *reader) switchProtocols() {
	var upgrade *Transaction
	if r.tx.Status == 101 {
		upgrade = r.tx
	}
	opened := r.conn.openTunnel(upgrade)
	r.endMessage("", atStart)
	if opened {
		r.enterTunnel()
		return
	}
	if r.probe(); r.peer().tx == nil {
		r.peer().probe()
	}
}

// stateAfter says what follows a message that has ended well.
func (r *reader) stateAfter(tx *Transaction) state {
	switch {
	case r.conn.tunnel != nil && len(r.peer().unanswered) == 0:
		return tunnelled
	case r.isRequest && string(tx.Request.Method) == "CONNECT" && tx.Status == 0:
		// Some clients do not wait for the answer.
		return connecting
	}
	return atStart
}
