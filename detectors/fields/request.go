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
	e.field.Place = plugin.Place_PLACE_PATH
	e.value(path[originLength(path):])
	if len(query) > 0 {
		e.field.Place = plugin.Place_PLACE_QUERY
		e.once(query, asForm, (*Extractor).form)
	}
	for headers := range slices.Chunk(r.Headers, headersAtOnce) {
		e.headers(headers)
	}
	e.field.Place = plugin.Place_PLACE_BODY
	for _, body := range [...][]byte{r.Body, r.Residue} {
		if len(body) > 0 {
			e.once(body, asBody, (*Extractor).body)
			if !looksLikeForm(body) && claimsForm(r) {
				e.once(body, asStrayPairs, (*Extractor).strayPairs)
			}
		}
	}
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

// headers asks the memo about all before it reads any, so that the cache misses overlap.
func (e *Extractor) headers(headers []subject.Header) {
	var keys [headersAtOnce]uint64
	var clean [headersAtOnce]bool
	if e.field.Place = plugin.Place_PLACE_HEADER; e.memo != nil {
		for i := range headers {
			keys[i] = e.key(hash(headers[i].Value)+bits.RotateLeft64(hash(headers[i].Name), 29), asHeader)
		}
		for i := range headers {
			clean[i] = e.memo.Has(keys[i])
		}
	}
	for i := range headers {
		if open := e.open; !clean[i] {
			if e.readHeader(&headers[i]); e.open == open && e.memo != nil {
				e.memo.Add(keys[i])
			}
		}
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
	case h.Is("host") && span(value, hostChar) == len(value):
		return
	}
	e.pushName(h.Name)
	e.value(value)
	e.popName()
}

func (e *Extractor) cookies(header []byte) {
	for len(header) > 0 {
		var cookie []byte
		cookie, header = cutPair(header[span(header, spaceChar):], ';')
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

func (e *Extractor) narrowBody(body []byte) {
	content := bytes.TrimPrefix(body, []byte("\xef\xbb\xbf"))
	content = content[span(content, spaceChar):]
	switch {
	case len(content) == 0:
	case content[0] == '<':
		e.xml(content)
	case looksLikeForm(content):
		e.form(content)
	case content[0] == '{' || content[0] == '[':
		e.value(content)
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
			end := len(scheme) + span(url[len(scheme):], hostChar)
			if end == len(url) || url[end] == '/' || url[end] == '?' {
				return end
			}
		}
	}
	return 0
}
