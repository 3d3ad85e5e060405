package match

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"

	"weir/reassembly/http1"
	"weir/reassembly/subject"
	"weir/rules/signature"
)

// head builds the buffers of an HTTP message's head, each when it is first asked for.
type head struct {
	tx        *http1.Transaction
	isRequest bool
	// fields has one entry for each name, whose values are joined.
	fields []subject.Header
	// built has a bit for each buffer that is in texts.
	built  uint32
	texts  [signature.RequestBody][]byte
	joined []subject.Header
	places map[string]int
}

func (h *head) buffer(tx *http1.Transaction, isRequest bool, b signature.Buffer, n int) ([]byte, bool) {
	if h.turnTo(tx, isRequest); h.built>>b&1 != 0 {
		return h.texts[b], true
	}
	switch b {
	case signature.Method:
		return present(tx.Request.Method)
	case signature.RawURI:
		return present(tx.Request.Target)
	case signature.URI:
		if isNormal(tx.Request.Target) && string(tx.Request.Method) != "CONNECT" {
			return tx.Request.Target, tx.Request.Method != nil
		}
	case signature.StatusText:
		return present(tx.StatusText)
	case signature.Protocol:
		return present(choose(isRequest, tx.Protocol, tx.ResponseProtocol))
	case signature.RawHeaders:
		if !tx.Framed {
			return present(choose(isRequest, tx.RawRequestHeaders, tx.RawResponseHeaders))
		}
	case signature.RequestLine, signature.ResponseLine:
		if !tx.Framed {
			return present(choose(isRequest, tx.RequestLine, tx.ResponseLine))
		}
	case signature.RequestField, signature.ResponseField:
		if n >= len(h.fields) {
			return nil, false
		}
		h.texts[b] = appendField(h.texts[b][:0], &h.fields[n])
		return h.texts[b], true
	}
	if field := h.field(b); field != nil && b != signature.RawHost {
		return field.Value, true
	}
	text, ok := h.build(h.texts[b][:0], b)
	if h.texts[b] = text; ok {
		h.built |= 1 << b
	}
	return text, ok
}

func choose[T any](isRequest bool, ofRequest, ofResponse T) T {
	if isRequest {
		return ofRequest
	}
	return ofResponse
}

func (h *head) turnTo(tx *http1.Transaction, isRequest bool) {
	if h.tx == tx && h.isRequest == isRequest {
		return
	}
	h.tx, h.isRequest, h.built, h.fields = tx, isRequest, 0, choose(isRequest, tx.Request.Headers, tx.ResponseHeaders)
	if mayRepeat(h.fields) {
		h.join()
	}
}

// fieldNames holds those of the fields that are buffers of their own.
var fieldNames = [signature.RequestField]string{
	signature.RawHost: "host", signature.UserAgent: "user-agent", signature.Referer: "referer", signature.Accept: "accept",
	signature.AcceptEncoding: "accept-encoding", signature.AcceptLanguage: "accept-language", signature.Cookie: "cookie",
	signature.Connection: "connection", signature.ContentType: "content-type", signature.ContentLength: "content-length",
	signature.Server: "server", signature.Location: "location",
}

// field returns the field that is the buffer b, or nil.
func (h *head) field(b signature.Buffer) *subject.Header {
	name := fieldNames[b]
	if b == signature.Cookie && !h.isRequest {
		name = "set-cookie"
	}
	for i := 0; i < len(h.fields) && name != ""; i++ {
		if field := &h.fields[i]; len(field.Name) == len(name) && field.Is(name) {
			return field
		}
	}
	return nil
}

// mayRepeat is false if no two fields have one name.
func mayRepeat(fields []subject.Header) bool {
	const few = 64
	var seen [64]uint64
	for i := range fields {
		name := fields[i].Name
		hash := uint32(len(name))
		if len(name) >= 4 {
			hash += binary.LittleEndian.Uint32(name[len(name)-4:]) & 0x1f1f1f1f << 3
		}
		hash = hash * 0x9E3779B1 >> 20
		if seen[hash/64]>>(hash%64)&1 != 0 && (i > few || slices.ContainsFunc(fields[:i], func(f subject.Header) bool { return bytes.EqualFold(f.Name, name) })) {
			return true
		}
		seen[hash/64] |= 1 << (hash % 64)
	}
	return false
}

func (h *head) join() {
	if h.places == nil {
		h.places = map[string]int{}
	}
	clear(h.places)
	h.joined = h.joined[:0]
	for _, field := range h.fields {
		name := string(signature.AppendLower(nil, field.Name))
		place, repeated := h.places[name]
		if !repeated {
			h.places[name], h.joined = len(h.joined), append(h.joined, subject.Header{Name: field.Name, Value: slices.Clip(field.Value)})
		} else if first := &h.joined[place]; name != "content-length" {
			first.Value = append(append(first.Value, ", "...), field.Value...)
		}
	}
	h.fields = h.joined
}

const lineEnd = "\r\n"

func appendField(out []byte, field *subject.Header) []byte {
	return append(append(append(out, field.Name...), ':', ' '), field.Value...)
}

func (h *head) appendFields(out []byte, except *subject.Header) []byte {
	for i := range h.fields {
		if field := &h.fields[i]; field != except {
			out = append(appendField(out, field), lineEnd...)
		}
	}
	return out
}

func (h *head) appendStartLine(out []byte) []byte {
	switch tx := h.tx; {
	case !tx.Framed:
		out = append(out, choose(h.isRequest, tx.RequestLine, tx.ResponseLine)...)
	case h.isRequest:
		out = append(append(append(append(out, tx.Request.Method...), ' '), tx.Request.Target...), " HTTP/2"...)
	default:
		out = strconv.AppendInt(append(out, "HTTP/2 "...), int64(tx.Status), 10)
	}
	return append(out, lineEnd...)
}

// build appends a buffer that is not in the message as it stands.
func (h *head) build(out []byte, b signature.Buffer) ([]byte, bool) {
	request := &h.tx.Request
	switch b {
	case signature.URI:
		_, rest := splitTarget(request)
		return appendURI(out, rest), request.Method != nil
	case signature.Host, signature.RawHost:
		authority, _ := splitTarget(request)
		if len(authority) > 0 {
			return present(signature.AppendLower(out, withoutPort(authority)))
		} else if field := h.field(signature.RawHost); field != nil && b == signature.Host {
			return signature.AppendLower(out, withoutPort(field.Value)), true
		} else if field != nil {
			return append(out, field.Value...), true
		}
	case signature.StatusCode:
		return strconv.AppendInt(out, int64(h.tx.Status), 10), h.tx.Status != 0
	case signature.Headers:
		return present(h.appendFields(out, h.field(signature.Cookie)))
	case signature.RawHeaders:
		return present(h.appendFields(out, nil))
	case signature.RequestLine, signature.ResponseLine:
		return h.appendStartLine(out), true
	case signature.Start:
		return append(h.appendFields(h.appendStartLine(out), nil), lineEnd...), true
	case signature.HeaderNames:
		for i := range h.fields {
			out = append(append(out, lineEnd...), h.fields[i].Name...)
		}
		return append(out, lineEnd+lineEnd...), len(h.fields) > 0
	}
	return out, false
}

func withoutPort(authority []byte) []byte {
	if end := bytes.IndexByte(authority, ']'); end >= 0 && authority[0] == '[' {
		return authority[:end+1]
	}
	name, _, _ := bytes.Cut(authority, []byte(":"))
	return bytes.TrimRight(name, " \t")
}
