package fields

import (
	"bytes"
	"math/bits"
	"slices"

	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

// Request visits the request's fields in order. visit returns true if it already
// knows the field to be clean. The result is empty, or names the limit that left
// part of the request undecoded.
func (e *Extractor) Request(r *subject.Request, visit func(*Field) (clean bool)) (limit string) {
	e.begin(visit)
	path, query, _ := bytes.Cut(r.Target, []byte("?"))
	path = path[originLength(path):]
	how, read := asBody, (*Extractor).body
	if len(r.Body)+len(r.Residue) > 0 && claimsForm(r) {
		how, read = asClaimedForm, (*Extractor).claimedForm
	}
	// The keys of all pieces are made before any is asked about, so that the cache misses overlap.
	ofPath, ofQuery := e.expect(path, plugin.Place_PLACE_PATH, asPath), e.expect(query, plugin.Place_PLACE_QUERY, asForm)
	ofBodies := [...]uint64{e.expect(r.Body, plugin.Place_PLACE_BODY, how), e.expect(r.Residue, plugin.Place_PLACE_BODY, how)}
	var ofHeaders headerKeys
	first := r.Headers[:min(len(r.Headers), headersAtOnce)]
	e.expectHeaders(first, &ofHeaders)

	e.piece(path, ofPath, plugin.Place_PLACE_PATH, (*Extractor).value)
	e.piece(query, ofQuery, plugin.Place_PLACE_QUERY, (*Extractor).form)
	e.headers(first, &ofHeaders)
	for more := range slices.Chunk(r.Headers[len(first):], headersAtOnce) {
		e.expectHeaders(more, &ofHeaders)
		e.headers(more, &ofHeaders)
	}
	e.piece(r.Body, ofBodies[0], plugin.Place_PLACE_BODY, read)
	e.piece(r.Residue, ofBodies[1], plugin.Place_PLACE_BODY, read)
	for _, part := range r.Parts {
		e.field.Place = plugin.Place_PLACE_BODY
		e.value(part.Name)
		e.pushName(part.Name)
		e.value(part.Value)
		e.field.Place = plugin.Place_PLACE_FILENAME
		e.value(part.Filename)
		e.popName()
	}
	return e.end()
}

const headersAtOnce = 32

// expect returns the key of a piece of a request, and tells the memo of it.
func (e *Extractor) expect(piece []byte, place plugin.Place, how reading) (key uint64) {
	if len(piece) > 0 && e.memo != nil {
		key = bind(hash(piece), place, how, 0)
		e.memo.Expect(key)
	}
	return key
}

// headerKeys holds the key of each of some headers, and one for all of them that are steady:
// that a client sends alike in many requests. One look-up then does for those.
type headerKeys struct {
	each   [headersAtOnce]uint64
	steady uint64
	// unsteady has a bit for each of the others.
	unsteady uint32
}

func (e *Extractor) expectHeaders(headers []subject.Header, keys *headerKeys) {
	if e.memo == nil {
		return
	}
	keys.steady, keys.unsteady = 0, 0
	for i := range headers {
		h := &headers[i]
		keys.each[i] = bind(hash(h.Value)+bits.RotateLeft64(hash(h.Name), 29), plugin.Place_PLACE_HEADER, asHeader, 0)
		if h.Is("cookie") || h.Is("referer") || h.Is("content-length") {
			keys.unsteady |= 1 << i
			e.memo.Expect(keys.each[i])
		} else {
			keys.steady = bits.RotateLeft64((keys.steady^keys.each[i])*spread, 29)
		}
	}
	e.memo.Expect(keys.steady)
}

func (e *Extractor) headers(headers []subject.Header, keys *headerKeys) {
	known, clean := e.knows(keys.steady), true
	for i := range headers {
		steady := keys.unsteady>>i&1 == 0
		if open := e.open; (!steady || !known) && !e.knows(keys.each[i]) {
			e.readHeader(&headers[i])
			e.remember(keys.each[i], open)
			clean = clean && (e.open == open || !steady)
		}
	}
	if clean && !known {
		e.remember(keys.steady, e.open)
	}
}

func (e *Extractor) piece(piece []byte, key uint64, place plugin.Place, read func(*Extractor, []byte)) {
	if open := e.open; len(piece) > 0 && !e.knows(key) {
		e.field.Place = place
		read(e, piece)
		e.remember(key, open)
	}
}

func (e *Extractor) readHeader(h *subject.Header) {
	e.field.Place = plugin.Place_PLACE_HEADER
	e.value(h.Name)
	value := h.Value
	switch {
	case h.Is("cookie"):
		e.field.Place = plugin.Place_PLACE_COOKIE
		e.cookies(value)
		return
	case h.Is("user-agent"):
		e.field.Place = plugin.Place_PLACE_USER_AGENT
	// A well-formed host says which site this is, and nothing about an attack.
	case h.Is("referer"):
		e.field.Place = plugin.Place_PLACE_REFERER
		value = value[originLength(value):]
	case h.Is("origin"):
		value = value[originLength(value):]
	case h.Is("host") && hostChar.span(value) == len(value):
		return
	}
	e.pushName(h.Name)
	e.value(value)
	e.popName()
}

func (e *Extractor) cookies(header []byte) {
	for len(header) > 0 {
		var cookie []byte
		cookie, header = cutPair(header[spaceChar.span(header):], ';')
		e.pair(cookie, (*Extractor).value)
	}
}

func claimsForm(r *subject.Request) bool {
	const form = "application/x-www-form-urlencoded"
	return slices.ContainsFunc(r.Headers, func(h subject.Header) bool {
		return h.Is("content-type") && bytes.EqualFold(h.Value[:min(len(h.Value), len(form))], []byte(form))
	})
}

func looksLikeForm(content []byte) bool {
	return content[0] == '&' || startsWithName(content) && !isBinary(content)
}

func (e *Extractor) body(body []byte) {
	if document := wideDocument(body); document != nil {
		e.pushStep("utf-16")
		e.narrowBody(document)
		e.popStep()
	}
	e.narrowBody(body)
}

func (e *Extractor) claimedForm(body []byte) {
	if e.body(body); !looksLikeForm(body) {
		e.strayPairs(body)
	}
}

func (e *Extractor) narrowBody(body []byte) {
	content := bytes.TrimPrefix(body, []byte("\xef\xbb\xbf"))
	content = content[spaceChar.span(content):]
	switch {
	case len(content) == 0:
	case content[0] == '<':
		e.xml(content)
	case looksLikeForm(content):
		e.form(content)
	case content[0] == '{' || content[0] == '[':
		e.readValue(content)
	case content[0] == '"':
		e.value(content)
		if !isJSON(content) && isString(bytes.TrimSpace(content)) {
			e.json(content)
		}
	default:
		// Possibly a form with an odd first name, so a plus may be a space.
		e.formValue(content)
	}
}

// originLength is the length of a leading well-formed "http://host:port", or 0.
func originLength(url []byte) int {
	for _, scheme := range [...]string{"https://", "http://"} {
		if len(url) > len(scheme) && string(url[:len(scheme)]) == scheme {
			end := len(scheme) + hostChar.span(url[len(scheme):])
			if end == len(url) || url[end] == '/' || url[end] == '?' {
				return end
			}
		}
	}
	return 0
}
