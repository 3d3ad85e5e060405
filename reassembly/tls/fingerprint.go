package tls

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"golang.org/x/crypto/cryptobyte"

	"weir/reassembly/event"
)

func (h *hello) describeClient() *event.ClientHello {
	described := &event.ClientHello{Version: h.highest, SNI: bytes.Clone(h.serverName)}
	var name cryptobyte.String
	for list := cryptobyte.String(bytes.Clone(h.alpn)); list.ReadUint8LengthPrefixed(&name); {
		described.ALPN = append(described.ALPN, name)
	}

	suites := appendValues(make([]uint16, 0, 128), h.suites)
	text := h.appendJA3Start(make([]byte, 0, 400), suites)
	text = appendDecimals(append(text, ','), appendValues(make([]uint16, 0, 32), h.groups))
	text = appendDecimals(append(text, ','), h.pointFormats)
	described.JA3, described.JA3Hash = withHash(text)
	described.JA4 = h.ja4(suites, described.ALPN)
	return described
}

func (h *hello) ja3s() (text, hash []byte) {
	return withHash(h.appendJA3Start(make([]byte, 0, 96), []uint16{be.Uint16(h.suites)}))
}

func (h *hello) appendJA3Start(text []byte, suites []uint16) []byte {
	text = strconv.AppendUint(text, uint64(h.legacy), 10)
	text = appendDecimals(append(text, ','), suites)
	return appendDecimals(append(text, ','), h.extensions)
}

func appendDecimals[T uint8 | uint16](text []byte, values []T) []byte {
	for i, value := range values {
		if i > 0 {
			text = append(text, '-')
		}
		text = strconv.AppendUint(text, uint64(value), 10)
	}
	return text
}

func withHash(text []byte) (same, hash []byte) {
	sum := md5.Sum(text)
	both := hex.AppendEncode(text, sum[:])
	return both[:len(text)], both[len(text):]
}

// ja4 reorders suites and the extensions.
func (h *hello) ja4(suites []uint16, alpn [][]byte) []byte {
	text := append(make([]byte, 0, 36), 't')
	if version := h.highest.Final(); event.SSL3 <= version && version <= event.TLS13 {
		text = append(text, [...]string{"s3", "10", "11", "12", "13"}[version-event.SSL3]...)
	} else {
		text = append(text, "00"...)
	}
	if slices.Contains(h.extensions, extensionServerName) {
		text = append(text, 'd')
	} else {
		text = append(text, 'i')
	}
	for _, count := range [...]int{min(len(suites), 99), min(len(h.extensions), 99)} {
		text = append(text, '0'+byte(count/10), '0'+byte(count%10))
	}
	text = appendProtocolMark(text, alpn)

	slices.Sort(suites)
	list := appendHexadecimals(make([]byte, 0, 512), suites)
	text = appendShortHash(text, list)

	slices.Sort(h.extensions)
	others := slices.DeleteFunc(h.extensions, func(kind uint16) bool { return kind == extensionServerName || kind == extensionALPN })
	list = appendHexadecimals(list[:0], others)
	// Suricata keeps the separator where there are no signature algorithms, and signatures are written for it.
	list = appendHexadecimals(append(list, '_'), appendValues(suites[:0], h.signatures))
	return appendShortHash(text, list)
}

func appendProtocolMark(text []byte, alpn [][]byte) []byte {
	if len(alpn) == 0 || len(alpn[0]) == 0 {
		return append(text, "00"...)
	}
	first, last := alpn[0][0], alpn[0][len(alpn[0])-1]
	if isAlphanumeric(first) && isAlphanumeric(last) {
		return append(text, first, last)
	}
	return hex.AppendEncode(text, []byte{first&0xF0 | last&0x0F})
}

func isAlphanumeric(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }

func appendHexadecimals(text []byte, values []uint16) []byte {
	const digits = "0123456789abcdef"
	for i, v := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, digits[v>>12], digits[v>>8&0xF], digits[v>>4&0xF], digits[v&0xF])
	}
	return text
}

func appendShortHash(text, list []byte) []byte {
	sum := sha256.Sum256(list)
	return hex.AppendEncode(append(text, '_'), sum[:6])
}
