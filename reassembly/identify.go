package reassembly

import "weir/reassembly/flow"

const (
	http2Preface  = "PRI * HTTP/2"
	openingLength = uint8(len(http2Preface))
)

// identify recognises, by a stream's first bytes, the protocols that are not parsed.
func identify(opening []byte) flow.App {
	const firstRecordType, lastRecordType, majorVersion, lastMinorVersion = 20, 23, 3, 4
	switch {
	case string(opening) == http2Preface:
		return flow.HTTP2
	case len(opening) >= 3 && firstRecordType <= opening[0] && opening[0] <= lastRecordType &&
		opening[1] == majorVersion && opening[2] <= lastMinorVersion:
		return flow.TLS
	}
	return flow.Unknown
}
