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
	how := asBody
	if len(r.Body)+len(r.Residue) > 0 && claimsForm(r) {
		how = asClaimedForm
	}
	var headers [headersAtOnce]lookUp
	own := [...]lookUp{
		e.keyOf(path, plugin.Place_PLACE_PATH, asPath), e.keyOf(query, plugin.Place_PLACE_QUERY, asForm),
		e.keyOf(r.Body, plugin.Place_PLACE_BODY, how), e.keyOf(r.Residue, plugin.Place_PLACE_BODY, how),
	}
	first := r.Headers[:min(len(r.Headers), headersAtOnce)]
	e.askAll(own[:], e.keysOf(first, &headers))

	e.unlessClean(own[0], func() { e.value(path) })
	e.unlessClean(own[1], func() { e.form(query) })
	e.headers(first, &headers)
	for more := range slices.Chunk(r.Headers[len(first):], headersAtOnce) {
		e.askAll(e.keysOf(more, &headers))
		e.headers(more, &headers)
	}
	for i, body := range [...][]byte{r.Body, r.Residue} {
		e.unlessClean(own[2+i], func() {
			if e.body(body); how == asClaimedForm && !looksLikeForm(body) {
				e.strayPairs(body)
			}
		})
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

// A lookUp is the question whether a piece of a request is known to be clean, and its answer.
type lookUp struct {
	key   uint64
	place plugin.Place
	// Nothing is asked about a piece that is empty.
	asked, clean bool
}

func (e *Extractor) keyOf(piece []byte, place plugin.Place, how reading) lookUp {
	if len(piece) == 0 || e.memo == nil {
		return lookUp{place: place, clean: len(piece) == 0}
	}
	return lookUp{key: bind(hash(piece), place, how, 0), place: place, asked: true}
}

func (e *Extractor) keysOf(headers []subject.Header, room *[headersAtOnce]lookUp) []lookUp {
	for i := range headers {
		room[i] = lookUp{place: plugin.Place_PLACE_HEADER, asked: e.memo != nil}
		room[i].key = bind(hash(headers[i].Value)+bits.RotateLeft64(hash(headers[i].Name), 29), plugin.Place_PLACE_HEADER, asHeader, 0)
	}
	return room[:len(headers)]
}

// askAll asks the memo about many pieces before any is read, so that the cache misses overlap.
func (e *Extractor) askAll(lists ...[]lookUp) {
	for _, list := range lists {
		for i := range list {
			if l := &list[i]; l.asked {
				l.clean = e.memo.Has(l.key)
			}
		}
	}
}

func (e *Extractor) unlessClean(l lookUp, read func()) {
	if open := e.open; !l.clean {
		e.field.Place = l.place
		read()
		e.remember(l.key, open)
	}
}

func (e *Extractor) headers(headers []subject.Header, known *[headersAtOnce]lookUp) {
	for i := range headers {
		if !known[i].clean {
			e.unlessClean(known[i], func() { e.readHeader(&headers[i]) })
		}
	}
}

func (e *Extractor) readHeader(h *subject.Header) {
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
