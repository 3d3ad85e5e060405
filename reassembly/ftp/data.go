package ftp

import (
	"weir/reassembly/app"
	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/netascii"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const dataOverhead = 512

// openData is called within InOrder.
func openData(t *transfer, listener packet.Side, listenerIsClient bool, out app.Sink) app.Stream {
	if f := out.Flow(); !f.Midstream && f.Client == listener {
		// Anyone could otherwise hide a connection from its parser, by announcing its source port.
		return out.Inner()
	}
	d := &data{transfer: t, client: listener.Peer(), out: out, atStart: t.order}
	if listenerIsClient {
		d.client = listener
	}
	if t.order.protected {
		return &protectable{Stream: d, plain: d}
	}
	return d
}

// protectable is a data connection after PROT P. It carries TLS, unless a mirror has decrypted it.
type protectable struct {
	app.Stream
	// plain is nil once the first bytes have been seen.
	plain *data
}

func (p *protectable) Data(from packet.Side, bytes []byte) {
	const tlsHandshake = 0x16
	if d := p.plain; d != nil && bytes[0] == tlsHandshake {
		p.Stream = d.transfer.tls.Open(d.client, decrypted{d.out, d})
	}
	p.plain = nil
	p.Stream.Data(from, bytes)
}

func (p *protectable) Waiting() bool { return app.Waiting(p.Stream) }

// decrypted is a Sink for TLS, whose content is the file.
type decrypted struct {
	app.Sink
	plain *data
}

func (d decrypted) Inner() app.Stream { return d.plain }

// data is a data connection. Each side may send a file, although only one should.
type data struct {
	transfer *transfer
	client   packet.Side
	out      app.Sink
	sides    [2]sending
	// atStart is the order as it was when the connection began, which spares a wait if the command had come.
	atStart order
}

type sending struct {
	begun, gaps bool
	// file is nil for a listing, and after the end.
	file *carve.Writer
	unix *netascii.Unix
	size int64
}

func (d *data) order() (o order) {
	d.out.InOrder(func() { o = d.transfer.order })
	return o
}

func (d *data) begin(from packet.Side) *sending {
	s := &d.sides[from]
	if s.begun {
		return s
	}
	s.begun = true
	o := d.atStart
	if o.command == "" || o.isListing() {
		o = d.order()
	}
	if from == d.client || !o.isListing() {
		if s.file = d.out.OpenFile(from); o.text {
			s.unix = netascii.New(d.out, s.file)
		}
		if o.partial {
			d.out.Resumes(from, o.name, -1)
		}
	}
	return s
}

func (d *data) Data(from packet.Side, bytes []byte) {
	if s := d.begin(from); s.file != nil {
		_, _ = s.file.Write(bytes)
		s.unix.Add(bytes)
		s.size += int64(len(bytes))
	}
}

func (d *data) Gap(from packet.Side, _ int64) {
	if s := d.begin(from); s.file != nil {
		s.gaps = true
		s.file.Gap()
	}
}

func (d *data) End(from packet.Side) { d.finish(from, true) }

func (d *data) Close() {
	d.finish(d.client, false)
	d.finish(d.client.Peer(), false)
}

func (d *data) finish(from packet.Side, ended bool) {
	s := &d.sides[from]
	if s.file == nil {
		return
	}
	o := d.order()
	var incomplete oddity.Name
	switch {
	case o.framed:
		d.out.Oddity(oddity.FTPMode)
		incomplete = oddity.FileCorrupt
	case o.partial:
		incomplete = oddity.FileRange
	case o.size > 0 && s.size == o.size:
	case !ended || o.aborted || s.size < o.size && !o.text:
		incomplete = oddity.FileCutShort
	}
	e := &event.FTPData{Parent: d.transfer.parent, Command: o.command, Filename: o.name}
	if o.command == "" {
		d.out.Oddity(oddity.FTPNoCommand)
	} else {
		d.out.Event(d.out.Flow().Client, e)
	}
	d.out.CloseFile(from, s.file, o.name, incomplete, e)
	s.unix.Close(from, o.name, incomplete == "" && !s.gaps, e)
	s.file, s.unix = nil, nil
}

func (d *data) Done() bool { return false }

func (d *data) Held() int {
	a, b := &d.sides[0], &d.sides[1]
	return dataOverhead + a.file.Held() + b.file.Held() + a.unix.Held() + b.unix.Held()
}
