package event

import (
	"fmt"
	"time"
)

// TLSVersion is a version as on the wire, or 0 if it is not known.
type TLSVersion uint16

// The versions of TLS.
const (
	SSL2  TLSVersion = 0x0002
	SSL3  TLSVersion = 0x0300
	TLS10 TLSVersion = 0x0301
	TLS11 TLSVersion = 0x0302
	TLS12 TLSVersion = 0x0303
	TLS13 TLSVersion = 0x0304
)

// Draft returns which draft of TLS 1.3 this is, or 0.
func (v TLSVersion) Draft() int {
	if v>>8 != 0x7F && v>>8 != 0xFB {
		return 0
	}
	return int(v & 0xFF)
}

// Final returns TLS13 for its drafts, and any other version as it is.
func (v TLSVersion) Final() TLSVersion {
	if v.Draft() != 0 {
		return TLS13
	}
	return v
}

// String returns EVE's name for the version.
func (v TLSVersion) String() string {
	switch {
	case v == 0:
		return "UNDETERMINED"
	case v == SSL2:
		return "SSLv2"
	case SSL3 <= v && v <= TLS13:
		return [...]string{"SSLv3", "TLSv1", "TLS 1.1", "TLS 1.2", "TLS 1.3"}[v-SSL3]
	case v>>8 == 0x7F:
		return fmt.Sprintf("TLS 1.3 draft-%d", v.Draft())
	case v>>8 == 0xFB:
		return fmt.Sprintf("TLS 1.3 draft-%d-fb", v.Draft())
	}
	return fmt.Sprintf("0x%04x", uint16(v))
}

// TLSState is a set of the handshake messages that the keyword ssl_state knows.
type TLSState uint8

// The members of a TLSState.
const (
	SawClientHello TLSState = 1 << iota
	SawServerHello
	SawClientKeyExchange
	SawServerKeyExchange
)

// ClientHello is handed over as soon as it is whole, so that signatures need not wait for
// the server. It is not logged by itself, but as part of TLS.
type ClientHello struct {
	// Version is the highest that the client offers.
	Version TLSVersion
	SNI     []byte
	ALPN    [][]byte
	// JA3Hash is in lower-case hexadecimal.
	JA3, JA3Hash, JA4 []byte
}

// Type implements Event.
func (*ClientHello) Type() string { return "tls_client_hello" }

// TxID implements Event.
func (*ClientHello) TxID() uint64 { return 0 }

// TLS is a connection's first handshake. It is handed over once, as from the client, when
// no more of the server's part can be read.
type TLS struct {
	// Hello is nil if it was not seen.
	Hello *ClientHello
	// Version is the server's choice.
	Version TLSVersion
	State   TLSState
	// Resumed is never set for TLS 1.3.
	Resumed bool
	// JA3SHash is in lower-case hexadecimal.
	JA3S, JA3SHash []byte
	// Certificate is the server's, or nil. Flows that saw the same bytes share it.
	Certificate *Certificate
}

// Type implements Event.
func (*TLS) Type() string { return "tls" }

// TxID implements Event.
func (*TLS) TxID() uint64 { return 0 }

// Certificate is a chain, with the fields of its first member. Those that could not be read are zero.
type Certificate struct {
	// Chain holds each certificate in DER.
	Chain [][]byte
	// Subject and Issuer read like "C=US, O=Example, CN=example.com".
	Subject, Issuer []byte
	// Serial reads like "00:A1:FF", and Fingerprint, which is SHA-1, like "0a:1b:…".
	Serial, Fingerprint []byte
	NotBefore, NotAfter time.Time
}
