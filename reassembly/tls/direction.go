package tls

import (
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	// maxCredit bounds the work of trying keys and sequence numbers. Each record that opens
	// earns some back.
	maxCredit = 16 << 20
	tryCost   = 512
	// maxUncounted is how many more records a gap may have held than its size suggests.
	maxUncounted = 256
	// maxForeignRecords is how many lost records may have been under an earlier key, or decoys.
	maxForeignRecords = 16
)

// epoch says which of a side's keys is in use. Before TLS 1.3, there is only traffic.
type epoch uint8

const (
	unkeyed epoch = iota
	early
	handshaking
	traffic
)

// direction is the state of decryption for one side.
//
// In TLS 1.3, a change of key is not taken from the messages that announce it, but found by
// trying the next keys on a record that does not open. So it survives gaps, and key logs that
// lack the early or the handshake secrets.
type direction struct {
	// session is whose keys the side uses, which lags during a renegotiation.
	session *session
	suite   *suite
	epoch   epoch
	key     *key
	// secret is the side's latest traffic secret, in TLS 1.3.
	secret   []byte
	sequence uint64

	// lost is what could not be opened since the last record that could.
	lost loss
	// gap is how much plaintext is missing before the next. It is negative if unknown.
	gap int64

	delivered, failing, abandoned bool
	// late is set if records were passed for want of a secret.
	late bool
}

func (d *direction) renegotiate(next *session) {
	d.session, d.suite, d.key, d.sequence = next, nil, nil, 0
}

func (o *opener) find(label Label, id [32]byte) []byte {
	return o.secrets.Find(Name{label, id}, o.out.Flow().Current.Serial)
}

func (o *opener) label(from packet.Side, of epoch) Label {
	if from == o.client {
		return [...]Label{early: ClientEarly, handshaking: ClientHandshake, traffic: ClientTraffic}[of]
	}
	return [...]Label{handshaking: ServerHandshake, traffic: ServerTraffic}[of]
}

// findSecret reports whether a side's traffic can be decrypted. If it never will, the side is abandoned.
func (o *opener) findSecret(from packet.Side) bool {
	d := &o.sides[from]
	if d.suite != nil {
		return true
	}
	if o.session.version == 0 && d.session == nil {
		return false
	}
	if d.session == nil {
		d.session = o.session
	}
	s, suite := d.session, d.session.cipherSuite()
	var secret []byte
	if s.is13() {
		secret = o.find(o.label(from, traffic), s.clientRandom)
	} else {
		secret = o.findMaster(s, suite)
	}
	switch {
	case secret == nil:
		return false
	case suite == nil:
		o.out.Oddity(oddity.TLSUnknownCipher)
		d.abandoned = true
		return false
	case !s.is13():
		d.key, d.epoch = s.keyBefore13(suite, from == o.client), traffic
	case len(secret) != suite.hash.Size():
		return false // the line may be half written
	}
	d.suite, d.secret = suite, secret
	return true
}

func (o *opener) findMaster(s *session, suite *suite) []byte {
	var none [32]byte
	if s.master == nil {
		s.master = o.find(Master, s.clientRandom)
	}
	if s.master == nil && s.id != none {
		s.master = o.find(SessionMaster, s.id)
	}
	if s.master == nil && s.full && suite != nil {
		premaster := o.find(Premaster, s.clientRandom)
		if premaster == nil {
			premaster = o.find(RSAPremaster, s.encryptedPremaster)
		}
		s.master = s.deriveMaster(suite, premaster)
	}
	if s.master == nil && !s.full && !s.recalled {
		s.recalled = true
		// Another goroutine may have the connection that this one resumes.
		o.out.InOrder(func() {
			if s.master = o.find(Resumable, s.offeredTicket); s.master == nil {
				s.master = o.find(Resumable, s.id)
			}
		})
	}
	return s.master
}

func (o *opener) rememberSession(s *session) {
	for _, id := range [...][32]byte{s.id, s.newTicket} {
		if id != [32]byte{} {
			o.secrets.Remember(Name{Resumable, id}, s.master, o.out.Flow().Current.Serial)
		}
	}
}

// open decrypts a record into buffer, with whichever key and sequence number fit.
func (o *opener) open(s *step, buffer []byte) (kind uint8, plain []byte, ok bool) {
	d := &o.sides[s.from]
	least := d.lost.least()
	fewer, most := least-min(least, maxForeignRecords), least
	if d.lost.inexact {
		most += maxUncounted
	}
	search := func(k *key, first, last uint64) (sequence uint64) {
		for sequence = first; sequence <= last && o.credit >= 0; sequence++ {
			if kind, plain, ok = k.open(buffer, sequence, s.header[:], s.body); ok {
				break
			}
			o.credit -= tryCost + len(s.body)
		}
		return sequence
	}

	if d.key != nil {
		sequence := search(d.key, d.sequence+least, d.sequence+most)
		if !ok && d.failing {
			sequence = search(d.key, d.sequence+fewer, d.sequence+least)
		}
		if d.key.chain(s.body); ok {
			if d.sequence == 0 && s.from != o.client && !d.session.is13() {
				o.rememberSession(d.session)
			}
			d.resume(sequence, d.plaintextLost(sequence))
			o.credit = min(o.credit+tryCost+4*len(s.body), maxCredit)
		}
	}
	for next := d.epoch + 1; !ok && d.session.is13() && next <= max(traffic, d.epoch+1); next++ {
		secret := o.secretOf(s.from, next)
		if len(secret) != d.suite.hash.Size() {
			continue
		}
		k := d.session.key13(d.suite, secret)
		sequence := search(k, 0, 0)
		if !ok {
			sequence = search(k, max(fewer, 1), most)
		}
		if ok {
			d.changeKey(k, secret, next, sequence)
		}
	}
	return kind, plain, ok
}

// secretOf returns a side's secret for an epoch. Past traffic, it is the next key update's.
func (o *opener) secretOf(from packet.Side, of epoch) []byte {
	switch d := &o.sides[from]; {
	case of > traffic:
		return expandLabel(d.suite.hash, d.secret, "traffic upd", len(d.secret))
	case of == traffic:
		return d.secret
	case of == early && from != o.client:
		return nil
	default:
		return o.find(o.label(from, of), d.session.clientRandom)
	}
}

func (d *direction) changeKey(k *key, secret []byte, to epoch, sequence uint64) {
	var gap int64
	if to != handshaking && sequence > 0 || d.epoch != handshaking && d.delivered && d.lost != (loss{}) {
		gap = -1
	}
	if d.key, d.epoch = k, min(to, traffic); to >= traffic {
		d.secret = secret
	}
	d.resume(sequence, gap)
}

func (d *direction) resume(sequence uint64, gap int64) {
	d.sequence, d.lost, d.failing, d.gap = sequence+1, loss{}, false, addSizes(d.gap, gap)
}

// plaintextLost returns how much the records before sequence held, or -1.
func (d *direction) plaintextLost(sequence uint64) int64 {
	records := int64(sequence - d.sequence)
	switch {
	case records == 0 || d.epoch == handshaking || sequence == 1 && !d.session.is13():
		return 0 // the first record is the Finished message
	case !d.delivered || d.sequence == 0 || d.lost.size < 0 || d.key.aead == nil:
		return -1
	}
	return max(d.lost.size-records*int64(headerSize+d.key.overhead()), -1)
}
