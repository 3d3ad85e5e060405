package tls

import (
	"slices"
	"unsafe"

	"weir/reassembly/app"
	"weir/reassembly/event"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// conn is one TLS connection.
type conn struct {
	out     app.Sink
	secrets Secrets
	client  packet.Side
	sides   [2]side

	// session is the latest handshake, and facts are those of the first.
	session   *session
	facts     event.TLS
	factsSize int
	logged    bool

	// opener is nil until there may be a secret for a protected record.
	opener *opener
	// plain takes all the bytes once they have turned out not to be TLS.
	plain app.Stream
}

// side is the state of one direction.
type side struct {
	framer
	// message is the start of a handshake message. broken is set if its rest cannot be found.
	message []byte
	broken  bool
	// greeted is set once the side has sent a hello.
	greeted bool
	// sealed is set, before TLS 1.3, once all records are protected.
	sealed bool
	// mayHaveLost is set if there was a gap before there was an opener.
	mayHaveLost bool
	// protected counts the protected records that have begun.
	protected uint64
}

func newConn(client packet.Side, secrets Secrets, out app.Sink) *conn {
	c := &conn{out: out, secrets: secrets, client: client, session: &session{}}
	if out.Flow().Midstream {
		c.sides[0].doubt, c.sides[1].doubt = 1, 1
	}
	return c
}

func (c *conn) supply() Supply {
	if c.secrets == nil {
		return None
	}
	return c.secrets.Supply(c.out.Flow().Current.Serial)
}

func (c *conn) Data(from packet.Side, data []byte) {
	for len(data) > 0 {
		switch {
		case c.plain != nil:
			c.plain.Data(from, data)
			return
		case c.sides[from].left > 0:
			data = c.readBody(from, data)
		default:
			data = c.readHeader(from, data)
		}
	}
}

// beginRecord reports whether the body of the record whose header was just read is wanted.
func (c *conn) beginRecord(from packet.Side) bool {
	s := &c.sides[from]
	if s.header[0] == recordData && c.session.isBefore13() {
		s.sealed = true // even if the change of cipher was lost
	}
	if !s.isProtected() {
		return true
	}
	if c.opener == nil && c.facts.Hello != nil && c.supply() != None {
		c.opener = newOpener(c)
	}
	s.protected++
	if c.opener != nil && !c.opener.sides[from].abandoned {
		return true
	}
	c.logOnceProtected(from)
	return false
}

func (s *side) isProtected() bool { return s.sealed || s.header[0] == recordData }

// record takes a whole record that beginRecord wanted.
func (c *conn) record(from packet.Side, body []byte) {
	switch s := &c.sides[from]; {
	case s.isProtected():
		c.opener.add(step{from: from, header: s.header, body: body})
		c.logOnceProtected(from)
	case s.header[0] == recordHandshake:
		c.readHandshake(from, body)
	case s.header[0] == recordChangeCipher:
		c.changeCipher(from)
	case isSSL2Hello(s.header[:]):
		c.readSSL2Hello(from, body)
	}
}

func (c *conn) changeCipher(from packet.Side) {
	offered13 := c.facts.Hello != nil && c.facts.Hello.Version.Final() == event.TLS13
	if c.session.is13() || c.session.version == 0 && offered13 && !c.session.full {
		return // TLS 1.3 sends it only to please middleboxes
	}
	c.sides[from].sealed = true
	if from != c.client && c.session.version != 0 {
		c.facts.Resumed = !c.session.full && !c.sides[from].broken
		c.log()
	}
}

// logOnceProtected logs unless the server's certificate may yet be decrypted.
func (c *conn) logOnceProtected(from packet.Side) {
	if c.sides[c.client.Peer()].protected > 0 && (from == c.client || c.opener == nil || !c.opener.inHandshake(from)) {
		c.log()
	}
}

func (c *conn) log() {
	if !c.logged && (c.facts.State != 0 || c.facts.Certificate != nil) {
		c.out.Event(c.client, new(c.facts))
		c.logged = true
	}
}

// turnPlain passes on all that is still unread, and all that follows.
func (c *conn) turnPlain() {
	c.log()
	if c.opener != nil {
		c.opener.close()
		c.opener = nil
	}
	c.plain = c.out.Inner()
	var leftovers [2][]byte
	for i := range c.sides {
		s := &c.sides[i]
		if s.doubt > 1 {
			c.plain.Gap(packet.Side(i), -1)
		}
		if !s.greeted {
			leftovers[i] = slices.Concat(s.message, s.body)
		}
		if s.left == 0 {
			leftovers[i] = append(leftovers[i], s.header[:s.headerRead]...)
		}
		s.message = nil
		s.dropBody()
	}
	for _, side := range [...]packet.Side{c.client, c.client.Peer()} {
		if len(leftovers[side]) > 0 {
			c.plain.Data(side, leftovers[side])
		}
	}
}

func (c *conn) Gap(from packet.Side, size int64) {
	if c.plain != nil {
		c.plain.Gap(from, size)
		return
	}
	s := &c.sides[from]
	lost := s.skip(size)
	if s.greeted && s.protected == 0 || len(s.message) > 0 {
		s.message, s.broken = nil, true
	}
	c.lose(from, lost)
}

func (c *conn) lose(from packet.Side, lost loss) {
	if c.opener != nil {
		c.opener.add(step{from: from, loss: lost})
	} else {
		c.sides[from].mayHaveLost = true
	}
}

func (c *conn) End(from packet.Side) {
	switch {
	case c.plain != nil:
		c.plain.End(from)
	case c.opener != nil:
		if s := &c.sides[from]; s.left > 0 || s.headerRead > 0 {
			c.lose(from, s.skip(-1))
		}
		c.opener.add(step{from: from, end: true})
	}
}

func (c *conn) Close() {
	for i := range c.sides {
		if s := &c.sides[i]; c.plain == nil && c.facts.State == 0 && len(s.message)+len(s.body) > 0 {
			c.turnPlain()
		}
	}
	if c.plain != nil {
		c.plain.Close()
	} else if c.opener != nil {
		c.opener.close()
	}
	c.log()
	c.sides[0].dropBody()
	c.sides[1].dropBody()
}

// Done needs protected records from both sides, since one alone could pretend.
func (c *conn) Done() bool {
	switch {
	case c.plain != nil:
		return c.plain.Done()
	case c.opener != nil:
		return c.opener.done()
	}
	needed := uint64(1)
	if !c.logged {
		needed = 2
	}
	return c.sides[0].protected >= needed && c.sides[1].protected >= needed && c.supply() != Growing
}

// Waiting reports whether records are held for a secret that may yet come.
func (c *conn) Waiting() bool { return c.opener != nil && len(c.opener.held) > 0 }

func (c *conn) Held() int {
	held := int(unsafe.Sizeof(*c)+unsafe.Sizeof(*c.session)) + c.factsSize + cap(c.session.transcript)
	for i := range c.sides {
		held += cap(c.sides[i].message) + cap(c.sides[i].body)
	}
	if c.plain != nil {
		return held + c.plain.Held()
	}
	if c.opener != nil {
		held += c.opener.size()
	}
	return held
}

func (c *conn) notTLS() {
	c.out.Oddity(oddity.TLSPlaintext)
	c.turnPlain()
}
