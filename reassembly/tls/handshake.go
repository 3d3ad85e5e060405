package tls

import (
	"bytes"
	"crypto/sha256"

	"golang.org/x/crypto/cryptobyte"

	"weir/reassembly/event"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	messageClientHello         = 1
	messageServerHello         = 2
	messageTicket              = 4
	messageEncryptedExtensions = 8
	messageCertificate         = 11
	messageServerKeyExchange   = 12
	messageServerHelloDone     = 14
	messageClientKeyExchange   = 16
	messageFinished            = 20

	messageHeader = 4
	maxMessage    = 256 << 10
)

// session is what one handshake agreed on.
type session struct {
	clientRandom, serverRandom [32]byte
	// version is 0 until the server has answered.
	version event.TLSVersion
	suite   uint16

	compressed, extendedMaster, encryptThenMAC bool
	// full is set if keys were exchanged rather than resumed, before TLS 1.3.
	full bool

	// These identify secrets before TLS 1.3. Each is zero if there is none.
	id, offeredTicket, newTicket, encryptedPremaster [32]byte
	// transcript ends with the client's key exchange. It is kept only if there are secrets.
	transcript []byte
	exchanged  bool

	master []byte
	// recalled is set once earlier connections have been asked for the master secret.
	recalled bool
}

func (s *session) is13() bool       { return s.version.Final() == event.TLS13 }
func (s *session) isBefore13() bool { return s.version != 0 && !s.is13() }

// readHandshake takes the content of a record, in which messages begin and end anywhere.
func (c *conn) readHandshake(from packet.Side, data []byte) {
	s := &c.sides[from]
	if s.broken {
		return
	}
	buffered := len(s.message) > 0
	if buffered {
		s.message = append(s.message, data...)
		data = s.message
	}
	for len(data) >= messageHeader {
		size := messageHeader + int(be.Uint32(data)&0xFFFFFF)
		if size <= maxMessage && size > len(data) {
			break
		}
		if size > maxMessage || !c.readMessage(from, data[:size]) {
			c.giveUpHandshake(from, data)
			return
		}
		data, buffered = data[size:], false
	}
	if !buffered {
		s.message = append([]byte(nil), data...)
	}
}

func (c *conn) giveUpHandshake(from packet.Side, unread []byte) {
	s := &c.sides[from]
	if !s.greeted && !s.isProtected() && c.facts.State == 0 && unread[0] == messageClientHello {
		s.message = unread
		c.notTLS()
		return
	}
	if s.message, s.broken = nil, true; s.greeted {
		c.out.Oddity(oddity.TLSMalformed)
	}
}

// readMessage reports whether the message is well formed, as far as it is of use.
func (c *conn) readMessage(from packet.Side, message []byte) bool {
	kind, body := message[0], cryptobyte.String(message[messageHeader:])
	if c.facts.State == 0 && kind == messageClientHello {
		c.client = from
	}
	var ok bool
	if from == c.client {
		ok = c.readClientMessage(kind, body)
	} else {
		ok = c.readServerMessage(kind, body)
	}
	if s := c.session; s.transcript != nil && !s.exchanged && kind != 0 {
		s.transcript, s.exchanged = append(s.transcript, message...), kind == messageClientKeyExchange
		if s.is13() || len(s.transcript) > maxMessage {
			s.transcript = nil
		}
	}
	return ok
}

func (c *conn) readClientMessage(kind uint8, body cryptobyte.String) bool {
	switch kind {
	case messageClientHello:
		var h hello
		if !h.parseClient(body) {
			return false
		}
		c.noteClientHello(&h, h.describeClient())
	case messageClientKeyExchange:
		c.facts.State |= event.SawClientKeyExchange
		if c.session.full = true; body.Skip(2) {
			copy(c.session.encryptedPremaster[:8], body)
		}
	}
	return true
}

func (c *conn) readSSL2Hello(from packet.Side, body cryptobyte.String) {
	var suites, id, size uint16
	var challenge []byte
	if !body.ReadUint16(&suites) || !body.ReadUint16(&id) || !body.ReadUint16(&size) || size > 32 ||
		!body.Skip(int(suites)+int(id)) || !body.ReadBytes(&challenge, int(size)) {
		c.out.Oddity(oddity.TLSMalformed)
		return
	}
	if from == c.client {
		var h hello
		copy(h.random[32-size:], challenge)
		c.noteClientHello(&h, &event.ClientHello{Version: event.TLSVersion(be.Uint16(c.sides[from].header[3:]))})
		c.session.transcript = nil
	}
}

func (c *conn) noteClientHello(h *hello, described *event.ClientHello) {
	if h.damaged {
		c.out.Oddity(oddity.TLSMalformed)
	}
	// A second hello answers a retry request, or renegotiates.
	if first := c.facts.Hello; first == nil || !bytes.Equal(first.SNI, described.SNI) {
		c.out.Event(c.client, described)
	}
	if c.facts.Hello == nil {
		c.facts.Hello, c.factsSize = described, c.factsSize+cap(described.JA3)+len(described.SNI)+len(h.alpn)*25
	}
	c.facts.State |= event.SawClientHello
	c.sides[c.client].greeted = true
	if server := &c.sides[c.client.Peer()]; server.doubt == 1 {
		server.doubt = 0
	}
	if c.session.isBefore13() {
		c.session = &session{}
	}
	if c.session.clientRandom = h.random; len(h.ticket) > 0 {
		c.session.offeredTicket = sha256.Sum256(h.ticket)
	}
	if c.supply() != None {
		c.session.transcript = []byte{}
	}
}

func (c *conn) readServerMessage(kind uint8, body cryptobyte.String) bool {
	switch kind {
	case messageServerHello:
		return c.readServerHello(body)
	case messageEncryptedExtensions:
		var h hello
		if h.parseExtensions(body); !h.earlyData && c.opener != nil {
			c.opener.rejectEarlyData()
		}
	case messageCertificate:
		c.session.full = true
		if !c.logged && c.facts.Certificate == nil {
			c.readCertificates(body)
		}
	case messageServerKeyExchange:
		c.session.full, c.facts.State = true, c.facts.State|event.SawServerKeyExchange
	case messageServerHelloDone:
		c.session.full = true
		c.log()
	case messageFinished:
		c.log()
	case messageTicket:
		var ticket cryptobyte.String
		if c.session.isBefore13() && body.Skip(4) && body.ReadUint16LengthPrefixed(&ticket) {
			c.session.newTicket = sha256.Sum256(ticket)
		}
	}
	return true
}

func (c *conn) readServerHello(body cryptobyte.String) bool {
	var h hello
	// Only TLS 1.3 has a second one, after a retry request. Another could change the version under the keys.
	if !h.parseServer(body) || c.session.version != 0 && (!c.session.is13() || h.highest.Final() != event.TLS13) {
		return false
	}
	if h.damaged {
		c.out.Oddity(oddity.TLSMalformed)
	}
	s := c.session
	s.version, s.serverRandom, s.suite = h.highest, h.random, be.Uint16(h.suites)
	s.compressed, s.extendedMaster, s.encryptThenMAC = h.compressed, h.extendedMaster, h.encryptThenMAC
	copy(s.id[:], h.sessionID)
	if c.facts.State&event.SawServerHello == 0 {
		c.facts.Version = s.version
		c.facts.JA3S, c.facts.JA3SHash = h.ja3s()
		c.factsSize += cap(c.facts.JA3S)
	}
	c.facts.State |= event.SawServerHello
	c.sides[c.client.Peer()].greeted = true
	return true
}

func (c *conn) readCertificates(body cryptobyte.String) {
	known := certificatesOf(body, c.session.is13())
	if c.facts.Certificate, c.factsSize = known.certificate, c.factsSize+len(body); !known.whole {
		c.out.Oddity(oddity.TLSCertificate)
	}
}
