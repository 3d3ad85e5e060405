package tls

import (
	"bytes"
	"time"
	"unsafe"

	pool "github.com/libp2p/go-buffer-pool"

	"weir/reassembly/app"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// How much is held, and for how long, while a secret may yet come.
const (
	maxHeld     = 256 << 10
	maxHeldTime = int64(10 * time.Second)
)

// step is a protected record, a loss or the end of a side.
type step struct {
	from   packet.Side
	header [headerSize]byte
	body   []byte
	loss   loss
	end    bool
}

func (s *step) size() int { return int(unsafe.Sizeof(*s)) + len(s.body) }

// opener decrypts a connection's protected records.
type opener struct {
	*conn
	sides [2]direction
	// inner is nil until there is plaintext.
	inner app.Stream

	// held is one queue for both sides, so that a response never overtakes its request.
	held      []step
	heldSize  int
	heldSince int64
	// impatient is set once holding has been given up.
	impatient bool

	// credit is how many more bytes may be decrypted in vain.
	credit        int
	earlyRejected bool
}

func newOpener(c *conn) *opener {
	o := &opener{conn: c, credit: maxCredit}
	for i := range o.sides {
		o.sides[i].lost = loss{records: c.sides[i].protected, inexact: c.sides[i].mayHaveLost}
	}
	return o
}

// add takes the next step, whose body is only lent.
func (o *opener) add(next step) {
	if o.retry(); len(o.held) == 0 && o.take(&next) {
		return
	}
	if len(o.held) == 0 {
		o.heldSince = o.out.Flow().Current.Time
	}
	next.body = bytes.Clone(next.body)
	o.held, o.heldSize = append(o.held, next), o.heldSize+next.size()
	if o.heldSize > maxHeld || o.out.Flow().Current.Time-o.heldSince > maxHeldTime {
		o.impatient = true
		o.retry()
	}
}

func (o *opener) retry() {
	for len(o.held) > 0 && o.take(&o.held[0]) {
		o.heldSize -= o.held[0].size()
		if o.held[0], o.held = (step{}), o.held[1:]; len(o.held) == 0 {
			o.held = nil
		}
	}
}

// take reports whether it is through with a step, or must be given it again.
func (o *opener) take(s *step) bool {
	d := &o.sides[s.from]
	switch {
	case s.end:
		if o.inner != nil {
			o.reportLoss(s.from)
			o.inner.End(s.from)
		}
	case s.body == nil:
		d.lost.add(s.loss)
	case d.abandoned:
		o.pass(s)
	case !o.findSecret(s.from):
		// Early data precedes the server's choice of cipher.
		mayCome := !d.abandoned && (o.supply() == Growing || o.session.version == 0 && s.from == o.client)
		if mayCome && !o.impatient {
			return false
		}
		o.pass(s)
		if d.late = true; !mayCome {
			o.abandon(s.from)
		}
	default:
		o.decrypt(s)
	}
	return true
}

// pass leaves a record encrypted.
func (o *opener) pass(s *step) {
	lost := &o.sides[s.from].lost
	// After a gap, it may only have seemed to be a record.
	if lost.add(loss{size: int64(headerSize + len(s.body))}); !lost.inexact {
		lost.records++
	}
	o.out.Flow().Encrypted += uint64(len(s.body))
}

func (o *opener) decrypt(s *step) {
	d := &o.sides[s.from]
	buffer := pool.Get(len(s.body))
	defer pool.Put(buffer)

	kind, plain, ok := o.open(s, buffer)
	if !ok {
		if !d.failing && d.delivered && !d.lost.inexact {
			o.out.Oddity(oddity.TLSUndecrypted)
		}
		o.pass(s)
		if d.failing = true; o.credit < 0 {
			o.abandon(s.from)
		}
		return
	}
	o.out.Flow().Decrypted += uint64(len(s.body))
	switch {
	case kind == recordData && len(plain) > 0 && (d.epoch != early || !o.earlyRejected):
		o.deliver(s.from, plain)
	case kind == recordHandshake:
		o.readHandshake(s.from, plain)
	case kind == recordChangeCipher && !o.session.is13():
		d.renegotiate(o.session)
	}
}

func (o *opener) deliver(from packet.Side, plain []byte) {
	if o.inner == nil {
		o.log()
		o.inner = o.out.Inner()
	}
	d := &o.sides[from]
	if d.gap != 0 {
		if d.late {
			o.out.Oddity(oddity.TLSLateSecret)
		}
		o.inner.Gap(from, d.gap)
	}
	d.gap, d.late, d.delivered = 0, false, true
	o.inner.Data(from, plain)
}

// reportLoss tells of what was lost since the last plaintext, when no more will follow.
func (o *opener) reportLoss(from packet.Side) {
	d := &o.sides[from]
	if d.failing && !d.delivered {
		o.out.Oddity(oddity.TLSUndecrypted)
	}
	if o.inner != nil && (d.gap != 0 || d.lost != loss{}) {
		o.inner.Gap(from, -1)
	}
	d.gap, d.lost, d.failing = 0, loss{}, false
}

func (o *opener) abandon(from packet.Side) {
	d := &o.sides[from]
	if d.failing && d.delivered && d.lost.inexact {
		o.out.Oddity(oddity.TLSUndecrypted)
	}
	o.reportLoss(from)
	d.abandoned = true
}

// rejectEarlyData ends the conversation that early data began. The server never read it, so
// it must not decide how the real one is parsed.
func (o *opener) rejectEarlyData() {
	if !o.earlyRejected && o.inner != nil && o.sides[o.client].epoch == early {
		o.inner.Close()
		o.inner, o.sides[o.client].delivered = nil, false
	}
	o.earlyRejected = true
}

// inHandshake reports whether more of a side's encrypted handshake may be read.
func (o *opener) inHandshake(from packet.Side) bool {
	return len(o.held) > 0 || o.sides[from].epoch == handshaking
}

func (o *opener) close() {
	o.impatient = true
	o.retry()
	for i := range o.sides {
		if !o.sides[i].abandoned {
			o.abandon(packet.Side(i))
		}
	}
	if o.inner != nil {
		o.inner.Close()
	}
}

func (o *opener) done() bool {
	return o.sides[0].abandoned && o.sides[1].abandoned || o.inner != nil && o.sides[o.client].epoch != early && o.inner.Done()
}

func (o *opener) size() int {
	const keys = 4 << 10
	if o.inner == nil {
		return keys + o.heldSize
	}
	return keys + o.heldSize + o.inner.Held()
}
