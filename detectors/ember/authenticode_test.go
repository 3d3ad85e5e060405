package ember

import (
	"slices"
	"testing"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"weir/detectors/pe/petest"
)

func der(tag asn1.Tag, parts ...string) string {
	var b cryptobyte.Builder
	b.AddASN1(tag, func(b *cryptobyte.Builder) {
		for _, part := range parts {
			b.AddBytes([]byte(part))
		}
	})
	return string(b.BytesOrPanic())
}

func sequence(parts ...string) string { return der(asn1.SEQUENCE, parts...) }

func attributeOf(oid string, values ...string) string {
	return sequence(der(asn1.OBJECT_IDENTIFIER, oid), der(asn1.SET, values...))
}

var one, blank = der(asn1.INTEGER, "\x01"), sequence()

func certificateOf(issuer, subject string) string {
	return sequence(sequence(der(tag0, one), one, blank, sequence(issuer), blank, sequence(subject)))
}

func signerOf(signed, unsigned string) string {
	return sequence(one, blank, blank, der(tag0, signed), blank, der(asn1.OCTET_STRING), der(tag1, unsigned))
}

func signedDataOf(contentType, content, certificates, signer string) string {
	info := func(oid, content string) string {
		return sequence(der(asn1.OBJECT_IDENTIFIER, oid), der(tag0, content))
	}
	return info(oidSignedData, sequence(one, der(asn1.SET), info(contentType, content), der(tag0, certificates), der(asn1.SET, signer)))
}

func signatureOf(certificates, signed, unsigned string) string {
	return signedDataOf(oidIndirectData, blank, certificates, signerOf(signed, unsigned))
}

// The link time of test files is 1,700,000,000: 2023-11-14 22:13:20.
var (
	programName      = attributeOf(oidProgramInfo, sequence(der(tag0, "name")))
	countersignature = attributeOf(oidCountersignature, signerOf(attributeOf(oidSigningTime, der(asn1.UTCTime, "231114221528Z")), ""))
	timestampInfo    = der(asn1.OCTET_STRING, sequence(one, der(asn1.OBJECT_IDENTIFIER, "1"), blank, one, der(asn1.GeneralizedTime, "20231114221111.5Z")))
	timestamp        = attributeOf(oidTimestampToken, signedDataOf(oidTimestampInfo, timestampInfo, "", signerOf("", "")))
	leaf, root       = certificateOf("root", "leaf"), certificateOf("root", "root")
	twoSignatures    = signatureOf(leaf, programName, countersignature+attributeOf(oidNestedSignature, signatureOf(leaf+leaf+leaf, programName, timestamp)))
)

func TestAuthenticode(t *testing.T) {
	deep := signatureOf(leaf, "", "")
	for range maxSignatures {
		deep = signatureOf(leaf, "", attributeOf(oidNestedSignature, deep))
	}
	unreadable := []float32{0, 0, 0, 0, 1, 0, 0, 0}
	for name, c := range map[string]struct {
		signature string
		want      []float32
	}{
		"bare":              {signatureOf(leaf, "", ""), []float32{1, 0, 1, 1, 0, 1, 0, 0}},
		"countersigned":     {signatureOf(leaf+root, programName, countersignature), []float32{1, 0, 0, 0, 0, 2, 1_700_000_128, 128}},
		"root first":        {signatureOf(root+leaf, programName, timestamp), []float32{1, 1, 0, 0, 0, 2, 1_699_999_872, -128.5}},
		"nested":            {twoSignatures, []float32{2, 0, 0, 0, 0, 3, 1_700_000_128, -128.5}},
		"two kinds of time": {signatureOf(leaf, "", countersignature+timestamp), unreadable},
		"other content":     {signedDataOf(oidTimestampInfo, blank, leaf, signerOf("", "")), unreadable},
		"cut short":         {twoSignatures[:len(twoSignatures)-1], unreadable},
		"nested too deep":   {deep, unreadable},
	} {
		if got := featuresOf(petest.Image{Signature: []byte(c.signature)}.Build())[atSignature:atWarnings]; !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
