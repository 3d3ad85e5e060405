package tls

import (
	"golang.org/x/crypto/cryptobyte"

	"weir/reassembly/event"
)

const (
	extensionServerName     = 0
	extensionGroups         = 10
	extensionPointFormats   = 11
	extensionSignatures     = 13
	extensionALPN           = 16
	extensionEncryptThenMAC = 22
	extensionExtendedMaster = 23
	extensionTicket         = 35
	extensionEarlyData      = 42
	extensionVersions       = 43
)

// hello is a client's or a server's hello. It points into the message.
type hello struct {
	// legacy is the version in the fixed field, and highest takes the extension into account.
	legacy, highest event.TLSVersion
	random          [32]byte
	// Lists are as on the wire, without their length.
	sessionID, suites, serverName, groups, pointFormats, signatures, alpn, ticket cryptobyte.String

	extensions []uint16

	compressed, encryptThenMAC, extendedMaster, earlyData bool
	// damaged is set if the extensions break off. Those before are read, as a server might.
	damaged bool
}

func (h *hello) parseStart(body *cryptobyte.String) bool {
	ok := body.ReadUint16((*uint16)(&h.legacy)) && body.CopyBytes(h.random[:])
	h.highest = h.legacy
	return ok
}

func (h *hello) parseClient(body cryptobyte.String) bool {
	var compressions cryptobyte.String
	if !h.parseStart(&body) || h.legacy>>8 != 3 || !body.ReadUint8LengthPrefixed(&h.sessionID) ||
		!body.ReadUint16LengthPrefixed(&h.suites) || !body.ReadUint8LengthPrefixed(&compressions) {
		return false
	}
	h.parseExtensions(body)
	return true
}

func (h *hello) parseServer(body cryptobyte.String) bool {
	var compression uint8
	if !h.parseStart(&body) {
		return false
	}
	// Early drafts of TLS 1.3 have their version here, and lack two fields.
	full := h.legacy.Draft() == 0
	if full && !body.ReadUint8LengthPrefixed(&h.sessionID) || !body.ReadBytes((*[]byte)(&h.suites), 2) || full && !body.ReadUint8(&compression) {
		return false
	}
	h.compressed = compression != 0
	h.parseExtensions(body)
	return true
}

func (h *hello) parseExtensions(body cryptobyte.String) {
	var size uint16
	if !body.ReadUint16(&size) {
		return
	}
	h.damaged, h.extensions = int(size) > len(body), make([]uint16, 0, 24)
	for body = body[:min(int(size), len(body))]; !body.Empty(); {
		var kind uint16
		var data cryptobyte.String
		if !body.ReadUint16(&kind) || !body.ReadUint16LengthPrefixed(&data) {
			h.damaged = true
			return
		}
		if !isGREASE(kind) {
			h.extensions = append(h.extensions, kind)
			h.parseExtension(kind, data)
		}
	}
}

func (h *hello) parseExtension(kind uint16, data cryptobyte.String) {
	switch kind {
	case extensionServerName:
		if h.serverName == nil && data.Skip(3) {
			data.ReadUint16LengthPrefixed(&h.serverName)
		}
	case extensionGroups:
		data.ReadUint16LengthPrefixed(&h.groups)
	case extensionPointFormats:
		data.ReadUint8LengthPrefixed(&h.pointFormats)
	case extensionSignatures:
		data.ReadUint16LengthPrefixed(&h.signatures)
	case extensionALPN:
		data.ReadUint16LengthPrefixed(&h.alpn)
	case extensionEncryptThenMAC:
		h.encryptThenMAC = true
	case extensionExtendedMaster:
		h.extendedMaster = true
	case extensionTicket:
		h.ticket = data
	case extensionEarlyData:
		h.earlyData = true
	case extensionVersions:
		h.highest = 0
		// A client's list has a length in front, and so an odd size. A server's choice has not.
		for _, version := range appendValues(make([]uint16, 0, 8), data[len(data)%2:]) {
			if v := event.TLSVersion(version); v.Final() > h.highest.Final() || v == event.TLS13 {
				h.highest = v
			}
		}
	}
}

// isGREASE knows the meaningless values of RFC 8701.
func isGREASE(value uint16) bool { return value&0x0F0F == 0x0A0A && value>>8 == value&0xFF }

// appendValues appends a list's values, except for GREASE.
func appendValues(values []uint16, list []byte) []uint16 {
	for ; len(list) >= 2; list = list[2:] {
		if value := be.Uint16(list); !isGREASE(value) {
			values = append(values, value)
		}
	}
	return values
}
