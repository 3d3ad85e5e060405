package http1

import "weir/reassembly/subject"

// fieldName is one of the header fields that frame a body or are logged.
type fieldName uint8

const (
	otherField fieldName = iota
	contentLengthField
	contentTypeField
	contentEncodingField
	transferEncodingField
	hostField
	userAgentField
	refererField
	forwardedForField
	expectField
	locationField
	dispositionField
	etagField
	contentRangeField
)

var fieldNames = [...]string{
	contentLengthField:    "content-length",
	contentTypeField:      "content-type",
	contentEncodingField:  "content-encoding",
	transferEncodingField: "transfer-encoding",
	hostField:             "host",
	userAgentField:        "user-agent",
	refererField:          "referer",
	forwardedForField:     "x-forwarded-for",
	expectField:           "expect",
	locationField:         "location",
	dispositionField:      "content-disposition",
	etagField:             "etag",
	contentRangeField:     "content-range",
}

// likelyNames is indexed by the low bits of a name's first letter and of its length, in which all of fieldNames differ.
var likelyNames = func() (likely [32][32]fieldName) {
	for name := otherField + 1; int(name) < len(fieldNames); name++ {
		likely[fieldNames[name][0]%32][len(fieldNames[name])%32] = name
	}
	return likely
}()

func nameOf(h *subject.Header) fieldName {
	if len(h.Name) > 0 {
		if name := likelyNames[h.Name[0]%32][len(h.Name)%32]; name != otherField && h.Is(fieldNames[name]) {
			return name
		}
	}
	return otherField
}
