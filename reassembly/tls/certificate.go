package tls

import (
	"bytes"
	"crypto/sha1"
	"encoding/asn1"
	"fmt"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/crypto/cryptobyte"
	der "golang.org/x/crypto/cryptobyte/asn1"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"weir/reassembly/event"
)

// certificates is a parsed Certificate message.
type certificates struct {
	message []byte
	is13    bool
	// certificate is nil if the message has none.
	certificate *event.Certificate
	whole       bool
}

// recentCertificates spares parsing what a server sends on every connection. It holds at most 16 MiB of them.
var recentCertificates [2048]atomic.Pointer[certificates]

const (
	maxRemembered = 8 << 10
	maxChain      = 64
)

func certificatesOf(message []byte, is13 bool) *certificates {
	slot := &recentCertificates[xxh3.Hash(message)%uint64(len(recentCertificates))]
	if known := slot.Load(); known != nil && known.is13 == is13 && bytes.Equal(known.message, message) {
		return known
	}
	parsed := &certificates{message: bytes.Clone(message), is13: is13}
	chain, whole := splitChain(parsed.message, is13)
	if parsed.whole = whole; len(chain) > 0 {
		sum := sha1.Sum(chain[0])
		parsed.certificate = &event.Certificate{Chain: chain, Fingerprint: withColons("% x", sum[:])}
		parsed.whole = readFields(chain[0], parsed.certificate) && whole
	}
	if len(message) <= maxRemembered {
		slot.Store(parsed)
	}
	return parsed
}

func splitChain(message cryptobyte.String, is13 bool) (chain [][]byte, whole bool) {
	var list, member, unused cryptobyte.String
	if is13 && !message.ReadUint8LengthPrefixed(&unused) || !message.ReadUint24LengthPrefixed(&list) {
		return nil, false
	}
	for !list.Empty() {
		if len(chain) == maxChain || !list.ReadUint24LengthPrefixed(&member) || is13 && !list.ReadUint16LengthPrefixed(&unused) {
			return chain, false
		}
		chain = append(chain, member)
	}
	return chain, true
}

func withColons(format string, data []byte) []byte {
	return bytes.ReplaceAll(fmt.Appendf(nil, format, data), []byte(" "), []byte(":"))
}

// readFields does not use crypto/x509, which refuses the sloppy certificates that are of most interest.
func readFields(input cryptobyte.String, into *event.Certificate) (whole bool) {
	var signed, serial, issuer, validity, subject cryptobyte.String
	if !input.ReadASN1(&input, der.SEQUENCE) || !input.ReadASN1(&signed, der.SEQUENCE) ||
		!signed.SkipOptionalASN1(der.Tag(0).Constructed().ContextSpecific()) || !signed.ReadASN1(&serial, der.INTEGER) {
		return false
	}
	into.Serial = withColons("% X", serial)
	if !signed.SkipASN1(der.SEQUENCE) || !signed.ReadASN1(&issuer, der.SEQUENCE) ||
		!signed.ReadASN1(&validity, der.SEQUENCE) || !signed.ReadASN1(&subject, der.SEQUENCE) {
		return false
	}
	whole = readName(issuer, &into.Issuer)
	whole = readName(subject, &into.Subject) && whole
	return readTime(&validity, &into.NotBefore) && readTime(&validity, &into.NotAfter) && whole
}

func readTime(input *cryptobyte.String, into *time.Time) bool {
	if input.PeekASN1Tag(der.UTCTime) {
		return input.ReadASN1UTCTime(into)
	}
	return input.ReadASN1GeneralizedTime(into)
}

func readName(input cryptobyte.String, text *[]byte) bool {
	var set, attribute, value cryptobyte.String
	for input.ReadASN1(&set, der.SET) {
		for separator := ", "; !set.Empty(); separator = " + " {
			var id asn1.ObjectIdentifier
			var tag der.Tag
			if !set.ReadASN1(&attribute, der.SEQUENCE) || !attribute.ReadASN1ObjectIdentifier(&id) || !attribute.ReadAnyASN1(&value, &tag) {
				return false
			}
			name, known := attributeNames[id.String()]
			if !known {
				name = "OID(" + id.String() + ")"
			}
			if len(*text) > 0 {
				*text = append(*text, separator...)
			}
			*text = fmt.Appendf(*text, "%s=%s", name, asText(value, tag))
		}
	}
	return input.Empty()
}

func asText(value []byte, tag der.Tag) []byte {
	const bmpString = 30
	// Neither decoder fails: each replaces what it cannot read.
	switch {
	case tag == bmpString:
		value, _ = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(value)
	case tag == der.T61String && !utf8.Valid(value):
		value, _ = charmap.ISO8859_1.NewDecoder().Bytes(value)
	}
	return value
}

// attributeNames are the spellings that signatures expect.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "surname", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.9": "streetAddress", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title", "2.5.4.13": "description",
	"2.5.4.15": "businessCategory", "2.5.4.16": "postalAddress", "2.5.4.17": "postalCode", "2.5.4.41": "name",
	"2.5.4.42": "givenName", "2.5.4.43": "initials", "2.5.4.44": "generationQualifier", "2.5.4.45": "uniqueIdentifier",
	"2.5.4.46": "dnQualifier",

	"0.9.2342.19200300.100.1.1": "uid", "0.9.2342.19200300.100.1.25": "DC",
	"1.2.840.113549.1.9.1": "Email", "1.2.840.113549.1.9.2": "unstructuredName",

	"1.3.6.1.4.1.311.60.2.1.1": "msJurisdictionLocality",
	"1.3.6.1.4.1.311.60.2.1.2": "msJurisdictionStateOrProvince",
	"1.3.6.1.4.1.311.60.2.1.3": "msJurisdictionCountry",
}
