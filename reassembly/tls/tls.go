// Package tls reads TLS handshakes and, given the secrets, decrypts what follows.
//
// A conn cuts each side's stream into records (record.go) and reads the handshake from those
// that are in the clear (handshake.go). Protected records go to an opener (opener.go), which
// finds their keys (direction.go) and passes the plaintext to an inner stream.
package tls

import (
	"weir/reassembly/app"
	"weir/reassembly/flow"
	"weir/reassembly/packet"
)

// Label says what a secret is, and what identifies it.
type Label uint8

// The kinds of secret. Unless it says otherwise, each is identified by the client's random.
const (
	Master Label = iota
	Premaster
	// RSAPremaster is identified by the first eight bytes of its encrypted form.
	RSAPremaster
	// SessionMaster is identified by the session ID.
	SessionMaster
	// Resumable is a master secret that an earlier connection used. It is identified by the
	// session ID, or by the SHA-256 of a ticket.
	Resumable
	ClientEarly
	ClientHandshake
	ServerHandshake
	ClientTraffic
	ServerTraffic
)

// Name identifies a secret. A shorter ID is padded with zeros.
type Name struct {
	Label Label
	ID    [32]byte
}

// Supply says whether secrets can be had.
type Supply uint8

// The states of a supply of secrets.
const (
	None Supply = iota
	Fixed
	Growing
)

// Secrets is what key logs hold. It is safe for concurrent use. Each call names the packet
// being read, and is answered as of that packet, however far other goroutines have come.
type Secrets interface {
	Supply(serial uint64) Supply
	// Find returns a secret that must not be changed, or nil.
	Find(name Name, serial uint64) []byte
	Remember(name Name, secret []byte, serial uint64)
}

// Protocol returns TLS. secrets may be nil.
func Protocol(secrets Secrets) app.Protocol {
	return app.Protocol{
		App:       flow.TLS,
		Transport: packet.TCP,
		Recognise: recognise,
		Open:      func(client packet.Side, out app.Sink) app.Stream { return newConn(client, secrets, out) },
	}
}

func recognise(o *app.Opening) (client packet.Side, ok bool) {
	for i, start := range o.Bytes {
		side := packet.Side(i)
		switch {
		case len(start) <= headerSize:
		case isSSL2Hello(start):
			return side, true
		case !beginsHeader(start[:headerSize]):
		case start[0] == recordHandshake && start[headerSize] == messageClientHello:
			return side, true
		case start[0] == recordHandshake && start[headerSize] == messageServerHello:
			return side.Peer(), true
		case !o.FromStart:
			return o.Client, true
		}
	}
	return 0, false
}
