package ember

import (
	"bytes"
	"time"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"weir/detectors/pe"
)

// The Authenticode features. Nothing is verified: they say what the signatures claim.
const (
	atSignatureCount = atSignature + iota
	atSelfSigned
	atNoProgramName
	atNoCountersigner
	atSignatureUnreadable
	atMostCertificates
	atSigningTime
	atSigningDelay
)

// Object identifiers, as DER writes them.
const (
	oidPKCS             = "\x2a\x86\x48\x86\xf7\x0d\x01"
	oidMicrosoft        = "\x2b\x06\x01\x04\x01\x82\x37"
	oidSignedData       = oidPKCS + "\x07\x02"
	oidSigningTime      = oidPKCS + "\x09\x05"
	oidCountersignature = oidPKCS + "\x09\x06"
	oidTimestampInfo    = oidPKCS + "\x09\x10\x01\x04"
	oidIndirectData     = oidMicrosoft + "\x02\x01\x04"
	oidProgramInfo      = oidMicrosoft + "\x02\x01\x0c"
	oidNestedSignature  = oidMicrosoft + "\x02\x04\x01"
	oidTimestampToken   = oidMicrosoft + "\x03\x03\x01"
)

// maxSignatures bounds the signatures in one entry of the certificate table, and so their nesting.
const maxSignatures = 64

var (
	tag0 = asn1.Tag(0).ContextSpecific().Constructed()
	tag1 = asn1.Tag(1).ContextSpecific().Constructed()
)

type signature struct {
	certificates           int
	selfSigned, hasProgram bool
	// countersigned is zero without a countersignature.
	countersigned time.Time
}

func (x *sums) signatures(f *pe.File) {
	entries, _ := f.Certificates()
	for _, entry := range entries {
		if entry.Revision != 0x200 {
			return
		}
		if entry.Type != 2 {
			continue
		}
		var found signatureList
		if content := cryptobyte.String(entry.Content); !found.read(&content) {
			x[atSignatureUnreadable] = 1
			return
		}
		for _, s := range found {
			x.signature(s, f.COFF.TimeDateStamp)
		}
	}
}

func (x *sums) signature(s signature, linked uint32) {
	x[atSignatureCount]++
	x[atSelfSigned] = max(x[atSelfSigned], flag(s.selfSigned))
	x[atNoProgramName] = max(x[atNoProgramName], flag(!s.hasProgram))
	x[atMostCertificates] = max(x[atMostCertificates], float64(s.certificates))
	if s.countersigned.IsZero() {
		x[atNoCountersigner] = 1
		return
	}
	seconds := float64(s.countersigned.UnixMicro()) / 1e6
	x.set(atSigningTime, max(x[atSigningTime], seconds), seconds-float64(linked))
}

// signatureList holds signatures, each before those nested in it.
type signatureList []signature

// read takes one ContentInfo from input.
func (list *signatureList) read(input *cryptobyte.String) bool {
	var d signedData
	if len(*list) == maxSignatures || !d.read(input, oidIndirectData) {
		return false
	}
	var s signature
	var program cryptobyte.String
	info := attribute(d.signed, oidProgramInfo)
	s.hasProgram = info.ReadASN1(&program, asn1.SEQUENCE) && program.PeekASN1Tag(tag0)
	if !s.readCertificates(d.certificates) || !s.readTime(d.unsigned) {
		return false
	}
	*list = append(*list, s)
	for nested := attribute(d.unsigned, oidNestedSignature); !nested.Empty(); {
		if !list.read(&nested) {
			return false
		}
	}
	return true
}

func (s *signature) readCertificates(set cryptobyte.String) bool {
	lastSelfSigned := false
	for !set.Empty() {
		var certificate, body, issuer, subject cryptobyte.String
		var tag asn1.Tag
		if !set.ReadAnyASN1(&certificate, &tag) {
			return false
		}
		if tag != asn1.SEQUENCE {
			continue
		}
		if !certificate.ReadASN1(&body, asn1.SEQUENCE) || !body.SkipOptionalASN1(tag0) || !skip(&body, asn1.INTEGER, asn1.SEQUENCE) ||
			!body.ReadASN1(&issuer, asn1.SEQUENCE) || !skip(&body, asn1.SEQUENCE) || !body.ReadASN1(&subject, asn1.SEQUENCE) {
			return false
		}
		// The makers do not look at the last certificate.
		s.selfSigned, lastSelfSigned = s.selfSigned || lastSelfSigned, bytes.Equal(issuer, subject)
		s.certificates++
	}
	return true
}

// readTime finds the time in a countersignature of either kind: PKCS #9 or RFC 3161.
func (s *signature) readTime(unsigned cryptobyte.String) bool {
	counter, token := attribute(unsigned, oidCountersignature), attribute(unsigned, oidTimestampToken)
	switch {
	case counter != nil:
		var countersigner signer
		return token == nil && countersigner.read(&counter) && s.parseTime(attribute(countersigner.signed, oidSigningTime))
	case token != nil:
		var d signedData
		var octets, info cryptobyte.String
		return d.read(&token, oidTimestampInfo) && d.content.ReadASN1(&octets, asn1.OCTET_STRING) && octets.ReadASN1(&info, asn1.SEQUENCE) &&
			skip(&info, asn1.INTEGER, asn1.OBJECT_IDENTIFIER, asn1.SEQUENCE, asn1.INTEGER) && s.parseTime(info)
	}
	return true
}

func (s *signature) parseTime(input cryptobyte.String) bool {
	if input.PeekASN1Tag(asn1.UTCTime) {
		return input.ReadASN1UTCTime(&s.countersigned)
	}
	// cryptobyte refuses the fractions of a second that timestamps have.
	var text []byte
	if !input.ReadASN1Bytes(&text, asn1.GeneralizedTime) {
		return false
	}
	var err error
	s.countersigned, err = time.Parse("20060102150405Z0700", string(text))
	return err == nil
}

// signedData is a PKCS #7 SignedData with one signer.
type signedData struct {
	content, certificates cryptobyte.String
	signer
}

// read takes one ContentInfo from input, whose signed content must be of the given type.
func (d *signedData) read(input *cryptobyte.String, contentType string) bool {
	var wrapped, body, signers cryptobyte.String
	return contentInfo(input, oidSignedData, &wrapped) && wrapped.ReadASN1(&body, asn1.SEQUENCE) && skip(&body, asn1.INTEGER, asn1.SET) &&
		contentInfo(&body, contentType, &d.content) && body.ReadOptionalASN1(&d.certificates, nil, tag0) && body.SkipOptionalASN1(tag1) &&
		body.ReadASN1(&signers, asn1.SET) && d.signer.read(&signers) && signers.Empty()
}

func contentInfo(input *cryptobyte.String, contentType string, content *cryptobyte.String) bool {
	var info, oid cryptobyte.String
	return input.ReadASN1(&info, asn1.SEQUENCE) && info.ReadASN1(&oid, asn1.OBJECT_IDENTIFIER) && string(oid) == contentType &&
		info.ReadASN1(content, tag0)
}

// signer holds the attributes of a SignerInfo.
type signer struct {
	signed, unsigned cryptobyte.String
}

func (s *signer) read(input *cryptobyte.String) bool {
	var info cryptobyte.String
	return input.ReadASN1(&info, asn1.SEQUENCE) && skip(&info, asn1.INTEGER, asn1.SEQUENCE, asn1.SEQUENCE) && info.ReadASN1(&s.signed, tag0) &&
		skip(&info, asn1.SEQUENCE, asn1.OCTET_STRING) && info.ReadOptionalASN1(&s.unsigned, nil, tag1)
}

// attribute returns the values of the last attribute of that type, or nil.
func attribute(attributes cryptobyte.String, kind string) (values cryptobyte.String) {
	for entry := (cryptobyte.String{}); attributes.ReadASN1(&entry, asn1.SEQUENCE); {
		var oid cryptobyte.String
		if entry.ReadASN1(&oid, asn1.OBJECT_IDENTIFIER) && string(oid) == kind {
			entry.ReadASN1(&values, asn1.SET)
		}
	}
	return values
}

func skip(input *cryptobyte.String, tags ...asn1.Tag) bool {
	for _, tag := range tags {
		if !input.SkipASN1(tag) {
			return false
		}
	}
	return true
}
