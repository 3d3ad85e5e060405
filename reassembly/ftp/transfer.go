package ftp

import (
	"net/netip"

	"weir/reassembly/app"
	"weir/reassembly/flow"
	"weir/reassembly/packet"
)

// order is what the control connection knows of a transfer.
type order struct {
	command, name string
	// partial is set by REST, and framed by a MODE other than stream.
	text, partial, framed, protected bool
	// size is what the server declared, or zero.
	size    int64
	aborted bool
}

func (o *order) isListing() bool {
	return o.command == "LIST" || o.command == "NLST" || o.command == "MLSD"
}

// transfer links a data connection to its control connection.
type transfer struct {
	parent uint64
	tls    app.Protocol
	// order is shared by the two flows, so it is touched only within InOrder.
	order order

	// The rest is the control connection's alone. startedBy is the ID of the command in order, plus one.
	startedBy  uint64
	movesAFile bool
	// listener announced endpoint. spent is set once a transfer over it has begun.
	listener packet.Side
	endpoint netip.AddrPort
	spent    bool
}

func (c *control) newTransfer() *transfer {
	c.announced = &transfer{parent: c.out.Flow().ID(), tls: c.tls, order: order{protected: c.next.protected}}
	return c.announced
}

// expect announces the connection on which a side listens, and returns its port.
func (c *control) expect(listener packet.Side, t *transfer, announced netip.AddrPort) uint16 {
	if announced.Port() == 0 {
		return 0
	}
	t.listener, t.endpoint = listener, announced
	key, listenerIsClient := &c.out.Flow().Key, listener == c.client
	e := app.Expectation{
		Transport: packet.TCP, App: flow.FTPData,
		Known: netip.AddrPortFrom(key.IP(listener), announced.Port()), Peer: key.IP(listener.Peer()),
		Open: func(known packet.Side, out app.Sink) app.Stream { return openData(t, known, listenerIsClient, out) },
	}
	// Behind NAT the announced address is not the one on the wire, and with several addresses it is.
	c.out.Expect(e)
	if ip := announced.Addr(); ip.IsValid() && !ip.IsUnspecified() && ip != e.Known.Addr() {
		e.Known = announced
		c.out.Expect(e)
	}
	return announced.Port()
}

// start records the command that uses the announced connection. One that was sent too early, before
// another has had the connection, cannot rename a file or pass it off as a listing.
func (c *control) start(x *exchange) {
	next := c.next
	c.next.partial = false
	next.command, next.name, next.partial = x.Command, x.Argument, next.partial || x.Command == "APPE"
	// Without an announcement the last one holds, or else the server connects to the client's own port.
	if last := c.announced; last == nil {
		c.expect(c.client, c.newTransfer(), netip.AddrPortFrom(netip.Addr{}, c.out.Flow().Key.Port[c.client]))
	} else if last.spent {
		c.expect(last.listener, c.newTransfer(), last.endpoint)
	}
	if t := c.announced; !t.movesAFile {
		x.transfer = t
		t.startedBy, t.movesAFile = x.ID+1, !next.isListing()
		c.amend(t, func(o *order) { *o = next })
	}
}

// withdraw frees the connection of a command that was refused at once, for the next to use.
func (c *control) withdraw(x *exchange) {
	if t := x.transfer; t != nil && t.startedBy == x.ID+1 && x.Codes == nil {
		t.startedBy, t.movesAFile = 0, false
		c.amend(t, func(o *order) { *o = order{protected: o.protected} })
	}
}

func (c *control) amend(t *transfer, change func(*order)) {
	if t != nil {
		c.out.InOrder(func() { change(&t.order) })
	}
}
