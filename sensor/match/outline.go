package match

import (
	"bytes"
	"encoding/binary"

	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/rules/signature"
)

// enterMessage is enter for the head of a message, if tx is not nil.
func (m *Matcher) enterMessage(f *flow.Flow, st *state, from packet.Side, tx *http1.Transaction) *side {
	s := m.enter(f, st, from)
	m.view.tx = tx
	return s
}

// survey returns the rules on a message that its head leaves possible. The message must have been entered.
func (m *Matcher) survey(s *side) []*signature.Rule {
	tx, h := m.view.tx, &m.view.head
	if tx != nil && tx == s.surveyed {
		return s.possible
	}
	outline := signature.Outline{Stream: &s.window}
	if tx != nil {
		h.turnTo(tx, m.view.from == tx.Client)
		m.shape = h.appendShape(m.shape[:0])
		if outline.Shape = m.shape; s.payload.HasHeads && h.isRequest == s.scope.ToServer {
			outline.Sent = h.sentIn(s.window.Bytes())
		}
	}
	s.surveyed, s.possible = tx, m.engine.Survey(s.possible[:0], &outline)
	return s.possible
}

// shapesHead has, for each length of a field's name, a bit for each first letter with which
// its value may belong to a head's shape.
var shapesHead = func() (letters [32]uint32) {
	for _, name := range []string{"host", "user-agent", "accept", "accept-encoding", "accept-language", "connection", "content-type", "server"} {
		letters[len(name)] |= 1 << (name[0] & 31)
	}
	return letters
}()

func appendCounted(out, text []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(out, uint32(len(text))), text...)
}

func (h *head) appendShape(out []byte) []byte {
	tx := h.tx
	authority, _ := splitTarget(&tx.Request)
	out = append(out, choose[byte](h.isRequest, 'Q', 'A'), byte(tx.Status), byte(tx.Status>>8))
	out = appendCounted(appendCounted(out, tx.Request.Method), authority)
	out = appendCounted(out, choose(h.isRequest, tx.Protocol, tx.ResponseProtocol))
	for i := range h.fields {
		field := &h.fields[i]
		if out = appendCounted(out, field.Name); len(field.Name) > 0 && shapesHead[len(field.Name)%32]>>(field.Name[0]&31)&1 != 0 {
			out = appendCounted(out, field.Value)
		}
	}
	return out
}

// sentIn returns the buffers that stand in a stream as they are.
func (h *head) sentIn(stream []byte) signature.BufferSet {
	line, raw := h.tx.ResponseLine, h.tx.RawResponseHeaders
	if h.isRequest {
		line, raw = h.tx.RequestLine, h.tx.RawRequestHeaders
	}
	if h.tx.Framed || !bytes.HasPrefix(stream, line) || !bytes.HasPrefix(stream[len(line):], []byte(lineEnd)) ||
		!bytes.HasPrefix(stream[len(line)+len(lineEnd):], raw) || !isRegular(raw, h.fields) {
		return 0
	}
	// Headers lacks the cookie's line, so what is around that stands together only there.
	if cookie := h.field(signature.Cookie); cookie != nil && cookie != &h.fields[len(h.fields)-1] {
		return signature.AsSent &^ signature.BufferSet(0).With(signature.Headers)
	}
	return signature.AsSent
}

// isRegular reports whether raw headers are what appendFields makes of their fields, and an empty line.
func isRegular(raw []byte, fields []subject.Header) bool {
	// With a line for each field, one whose name and value leave room for no more than this was not trimmed.
	if bytes.Count(raw, []byte("\n")) != len(fields)+1 {
		return false
	}
	for i := range fields {
		colon := len(fields[i].Name)
		end := colon + len(": ") + len(fields[i].Value)
		if len(raw) < end+len(lineEnd) || string(raw[colon:colon+2]) != ": " || string(raw[end:end+2]) != lineEnd {
			return false
		}
		raw = raw[end+len(lineEnd):]
	}
	return string(raw) == lineEnd
}
