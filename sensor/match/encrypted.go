package match

import (
	"bytes"
	"encoding/binary"

	"weir/reassembly/flow"
)

// isEncrypted reports whether a flow's handshake is over before data.
func (m *Matcher) isEncrypted(f *flow.Flow, st *state, s *side, data []byte) bool {
	const applicationData, newKeys = "\x17\x03", "\x00\x00\x00\x0c\x0a\x15"
	switch {
	case m.rules.inspectEncrypted:
	case f.App == flow.TLS, f.App == flow.Unknown:
		return s.records.follow(data) && f.App == flow.TLS && bytes.HasPrefix(data, []byte(applicationData))
	case f.App == flow.SSH:
		over := st.sides[0].sawNewKey && st.sides[1].sawNewKey
		s.sawNewKey = s.sawNewKey || bytes.Contains(data, []byte(newKeys))
		return over
	}
	return false
}

// records follows the framing of TLS. Otherwise a sender could end the inspection of a
// handshake by cutting it where it looks like the start of an encrypted record.
type records struct {
	// left counts the bytes of a record that are yet to come, and have those of the next one's header that have come.
	left   uint16
	have   uint8
	header [5]byte
}

// follow takes the next bytes, and reports whether they begin a record. If the framing is lost, the next are taken to.
func (r *records) follow(data []byte) (begins bool) {
	const firstType, lastType, version = 20, 24, 3
	begins = r.left == 0 && r.have == 0
	for len(data) > 0 {
		skipped := min(int(r.left), len(data))
		copied := copy(r.header[r.have:], data[skipped:])
		r.left, r.have, data = r.left-uint16(skipped), r.have+uint8(copied), data[skipped+copied:]
		if int(r.have) < len(r.header) {
			break
		}
		if r.have = 0; r.header[0] < firstType || r.header[0] > lastType || r.header[1] != version {
			break
		}
		r.left = binary.BigEndian.Uint16(r.header[3:])
	}
	return begins
}
