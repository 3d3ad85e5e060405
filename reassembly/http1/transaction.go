package http1

import (
	"bytes"
	"math/bits"
	"strconv"
	"unsafe"

	"weir/reassembly/packet"
	"weir/reassembly/subject"
)

// Range is a parsed Content-Range. Size is -1 if the sender did not know it.
type Range struct {
	Raw              []byte
	Start, End, Size int64
}

// Whole reports whether the range is all of its file.
func (r *Range) Whole() bool { return r.Start == 0 && r.End+1 == r.Size }

// Transaction is a request and its response. Either may be missing.
type Transaction struct {
	// ID counts a connection's transactions from 0.
	ID     uint64
	Client packet.Side
	// Framed is set for HTTP/2.
	Framed bool

	// Request has no Method if it was not seen.
	Request  subject.Request
	Protocol []byte
	// Hostname is in lower case, from the Host field or else the target. Port is 0 if none is named.
	Hostname                         []byte
	Port                             int
	UserAgent, Referer, ForwardedFor []byte

	// Status is 0 if no response was seen.
	Status                int
	ResponseHeaders       []subject.Header
	ResponseProtocol      []byte
	ContentType, Location []byte
	Range                 Range
	// Length counts the response's body as sent, without chunk framing.
	Length int64

	// These are as sent, and set only if the Parser keeps raw heads. Lines lack their end, and
	// the headers include the empty line.
	RequestLine, ResponseLine, StatusText []byte
	RawRequestHeaders, RawResponseHeaders []byte

	// Unjudged counts the subjects that await a verdict. Reassembly leaves it to its observer.
	Unjudged int32

	request, response       head
	host, disposition, etag []byte
	// bodies holds, by side, the readers that are within a body.
	bodies    [2]*reader
	inspected int // bytes in Request's Body and Parts
	// fieldsFixed is set once the fields that are logged may no longer change.
	fieldsFixed, expectsContinue bool
	requestDone, responseDone    bool
}

// Finished reports whether both messages have ended.
func (t *Transaction) Finished() bool { return t.requestDone && t.responseDone }

// InBody reports whether a side's head has been read, and its body has not ended.
func (t *Transaction) InBody(from packet.Side) bool { return t.bodies[from] != nil }

// Received returns the length of a side's open body so far, as sent.
func (t *Transaction) Received(from packet.Side) int64 {
	if r := t.bodies[from]; r != nil {
		return r.body.received
	}
	return 0
}

// MayBeWhole reports whether a side may have sent the last of its content without saying so yet,
// in a body that can be judged only at its end: a coded one, a range or, if files count, one that is kept.
func (t *Transaction) MayBeWhole(from packet.Side, files bool) bool {
	r := t.bodies[from]
	if r == nil || !r.body.openEnded || r.state == inChunk || r.body.received < r.body.length {
		return false
	}
	return r.body.codings.Decodable() || r.body.partial.full() || files && r.body.file.Keeps()
}

func (t *Transaction) fixFields() {
	name := t.host
	if len(name) == 0 {
		name, _ = t.splitTarget()
		name = name[bytes.LastIndexByte(name, '@')+1:]
	}
	if colon := bytes.LastIndexByte(name, ':'); colon >= 0 {
		if n, err := strconv.ParseUint(string(name[colon+1:]), 10, 16); err == nil {
			name, t.Port = name[:colon], int(n)
		}
	}
	t.Hostname, t.fieldsFixed = lowerCase(name), true
}

// lowerCase changes ASCII only, and allocates only if it must.
func lowerCase(name []byte) []byte {
	lowered := name
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			if &lowered[0] == &name[0] {
				lowered = bytes.Clone(name)
			}
			lowered[i] += 'a' - 'A'
		}
	}
	return lowered
}

func (t *Transaction) splitTarget() (authority, path []byte) {
	path, _, _ = bytes.Cut(t.Request.Target, []byte("?"))
	if string(t.Request.Method) == "CONNECT" {
		return path, nil
	}
	if len(path) == 0 || path[0] == '/' {
		return nil, path
	}
	_, rest, absolute := bytes.Cut(path, []byte("://"))
	if !absolute {
		return nil, path
	}
	if slash := bytes.IndexByte(rest, '/'); slash >= 0 {
		return rest[:slash], rest[slash:]
	}
	return rest, []byte("/")
}

// Held returns the bytes of memory in use. A nil Transaction uses none.
func (t *Transaction) Held() int {
	const overhead = int(unsafe.Sizeof(*t)) + 128 // with rounding, and its places in queues
	if t == nil {
		return 0
	}
	return overhead + t.request.held() + t.response.held() + max(t.inspected, cap(t.Request.Body)) + cap(t.Request.Residue)
}

// Unused returns how much of Held is empty room in the heads, which may have been another transaction's.
func (t *Transaction) Unused() int { return t.request.unused() + t.response.unused() }

// leastText spares a new head its first few doublings.
const leastText = 128

// head stores a start line and header fields. When text grows, earlier slices
// stay valid, since they keep the old array.
type head struct {
	text    []byte
	headers []subject.Header
	raw     []byte
	// size counts the bytes as sent.
	size int
	// outgrown counts those old arrays.
	outgrown int
	// bareCR is set if a line holds a CR that does not end it.
	bareCR bool
}

const headerSize = int(unsafe.Sizeof(subject.Header{}))

func (h *head) held() int { return h.outgrown + cap(h.text) + cap(h.raw) + cap(h.headers)*headerSize }

func (h *head) unused() int {
	return h.held() - h.outgrown - len(h.text) - len(h.raw) - len(h.headers)*headerSize
}

func (h *head) emptied() head {
	if h.outgrown > 0 {
		clear(h.headers) // or they would keep the old arrays
	}
	return head{text: h.text[:0], headers: h.headers[:0], raw: h.raw[:0]}
}

func (h *head) keep(text []byte) []byte {
	start := len(h.text)
	if start+len(text) > cap(h.text) {
		// Powers of two keep the old arrays together smaller than the new one, and end at the limit on a head.
		size := 1 << bits.Len(uint(max(start+len(text), leastText)-1))
		h.outgrown, h.text = h.outgrown+cap(h.text), append(make([]byte, 0, size), h.text...)
	}
	h.text = append(h.text, text...)
	return h.text[start:len(h.text):len(h.text)]
}

// addField adds a non-empty header line and reports whether it was well formed.
// One that is not is kept all the same, so that it is inspected.
func (h *head) addField(line []byte) bool {
	h.bareCR = h.bareCR || bytes.IndexByte(line, '\r') >= 0
	if last := len(h.headers) - 1; last >= 0 && isBlank(line[0]) {
		start := len(h.text) - len(h.headers[last].Value)
		if start < len(h.text) {
			h.keep([]byte(" "))
		}
		h.keep(trimBlanks(line))
		h.headers[last].Value = h.text[start:len(h.text):len(h.text)]
		return true
	}
	// The line is read before it is copied, since reading the copy would wait for its stores.
	line = trimBlanks(line)
	colon := bytes.IndexByte(line, ':')
	name, value := len(trimBlanks(line[:max(colon, 0)])), len(trimBlanks(line[colon+1:]))
	line = h.keep(line)
	h.headers = append(h.headers, subject.Header{})
	field := &h.headers[len(h.headers)-1]
	if field.Value = line[len(line)-value:]; colon >= 0 {
		field.Name = line[:name:name]
	}
	return colon > 0 && name == colon
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func trimBlanks(b []byte) []byte {
	for len(b) > 0 && isBlank(b[0]) {
		b = b[1:]
	}
	for len(b) > 0 && isBlank(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}
