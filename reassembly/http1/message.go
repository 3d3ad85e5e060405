package http1

import (
	"bytes"
	"slices"

	"weir/reassembly/coding"
	"weir/reassembly/oddity"
	"weir/reassembly/subject"
)

func (r *reader) head() *head {
	if r.isRequest {
		return &r.tx.request
	}
	return &r.tx.response
}

func (r *reader) begin(tx *Transaction, isRequest bool, startLine []byte) {
	r.tx, r.isRequest, r.state, r.probeLeft = tx, isRequest, inHeaders, 0
	h := r.head()
	h.size, h.bareCR = int(r.offset-r.lineStart), bytes.IndexByte(startLine, '\r') >= 0
	// The peer speaks HTTP too, whatever it sent before.
	peer := r.peer()
	if peer.probeLeft = 0; peer.state == foreign {
		peer.state = seeking
	}
}

func (r *reader) beginRequest(line requestLine, raw []byte) {
	if len(r.unanswered) == maxUnanswered {
		r.conn.out.Oddity(oddity.TooManyRequests)
		r.abandonOldest()
	}
	tx := r.conn.newTransaction(r.side)
	tx.Request.Method = tx.request.keep(line.method)
	tx.Request.Target = tx.request.keep(line.target)
	tx.Protocol = tx.request.keep(line.protocol)
	if r.conn.parser.KeepRaw {
		tx.RequestLine = tx.request.keep(raw)
	}
	r.conn.pipelined = r.conn.pipelined || len(r.unanswered) > 0
	r.unanswered = append(r.unanswered, tx)
	r.begin(tx, true, raw)
}

func (r *reader) beginResponse(line statusLine, raw []byte) {
	if r.conn.pipelined && r.conn.lostMessages {
		// There is no telling any more which request this answers, and a wrong status is worse than none.
		r.peer().abandonUnanswered()
	}
	tx := r.peer().takeUnanswered()
	if tx == nil {
		r.conn.out.Oddity(oddity.NoRequest)
		tx = r.conn.newTransaction(r.side.Peer())
		tx.requestDone = true
	} else if client := r.peer(); client.tx == tx && client.state == inHeaders {
		client.readHead() // the response's events must not depend on when they are written
	}
	tx.response = tx.response.emptied()
	tx.Status, tx.ResponseProtocol = line.status, tx.response.keep(line.protocol)
	if r.conn.parser.KeepRaw {
		tx.ResponseLine, tx.StatusText = tx.response.keep(raw), tx.response.keep(line.text)
	}
	r.begin(tx, false, raw)
}

func (r *reader) takeUnanswered() *Transaction {
	if len(r.unanswered) == 0 {
		return nil
	}
	tx := r.unanswered[0]
	if r.unanswered = slices.Delete(r.unanswered, 0, 1); tx.requestDone {
		r.unansweredSize -= tx.Held()
	}
	return tx
}

// awaitFinal puts back a transaction that has had only an interim response.
func (r *reader) awaitFinal(tx *Transaction) {
	if r.unanswered = slices.Insert(r.unanswered, 0, tx); tx.requestDone {
		r.unansweredSize += tx.Held()
	}
}

func (r *reader) abandonOldest() {
	tx := r.takeUnanswered()
	tx.responseDone = true
	r.conn.finishIfDone(tx)
}

func (r *reader) abandonUnanswered() {
	for len(r.unanswered) > 0 {
		r.abandonOldest()
	}
}

// framing is what a head says about its body.
type framing struct {
	length                   int64
	hasLength, chunked       bool
	ambiguous, ambiguousType bool
	codings                  coding.Stack
	contentType              []byte
	transferCodingValues     [][]byte
}

func (f *framing) addLength(value []byte) {
	length, digits := leadingNumber(bytes.TrimPrefix(value, []byte("+")), 10)
	if digits != len(value) || digits == 0 || f.hasLength && length != f.length {
		f.ambiguous = true
	}
	if digits > 0 && !f.hasLength {
		f.length, f.hasLength = length, true
	}
}

// readHead picks out the fields that are logged and those that frame the body.
func (r *reader) readHead() (f framing) {
	headers := r.head().headers
	for i := range headers {
		h := &headers[i]
		switch name := nameOf(h); name {
		case otherField:
		case contentLengthField:
			f.addLength(h.Value)
		case contentTypeField:
			f.ambiguousType = f.contentType != nil
			keepFirst(&f.contentType, h)
		case contentEncodingField:
			f.codings.Add(h.Value)
		case transferEncodingField:
			f.chunked = f.chunked || bytes.Contains(bytes.ToLower(h.Value), []byte("chunked"))
			f.transferCodingValues = append(f.transferCodingValues, h.Value)
		default:
			if !r.isRequest {
				r.tx.readResponseField(name, h)
			} else if !r.tx.fieldsFixed {
				r.tx.readRequestField(name, h)
			}
		}
	}
	// Transfer codings are applied after content codings, wherever their header stands.
	for _, value := range f.transferCodingValues {
		f.codings.Add(value)
	}
	if !r.isRequest {
		r.tx.ContentType, r.tx.ResponseHeaders, r.tx.RawResponseHeaders = f.contentType, headers, r.head().raw
		return f
	}
	if r.tx.Request.Headers, r.tx.RawRequestHeaders = headers, r.head().raw; !r.tx.fieldsFixed {
		r.tx.fixFields()
	}
	return f
}

func keepFirst(field *[]byte, h *subject.Header) {
	if *field == nil {
		*field = h.Value
	}
}

func (t *Transaction) readRequestField(name fieldName, h *subject.Header) {
	switch name {
	case hostField:
		keepFirst(&t.host, h)
	case userAgentField:
		keepFirst(&t.UserAgent, h)
	case refererField:
		keepFirst(&t.Referer, h)
	case forwardedForField:
		keepFirst(&t.ForwardedFor, h)
	case expectField:
		t.expectsContinue = true
	}
}

func (t *Transaction) readResponseField(name fieldName, h *subject.Header) {
	switch name {
	case locationField:
		keepFirst(&t.Location, h)
	case dispositionField:
		keepFirst(&t.disposition, h)
	case etagField:
		keepFirst(&t.etag, h)
	case contentRangeField:
		t.Range = parseRange(h.Value)
	}
}

func parseRange(value []byte) Range {
	first, rest, _ := bytes.Cut(bytes.TrimLeft(value, "bytesBYTES ="), []byte("-"))
	last, total, _ := bytes.Cut(rest, []byte("/"))
	start, startDigits := leadingNumber(first, 10)
	end, endDigits := leadingNumber(last, 10)
	size, sizeDigits := leadingNumber(total, 10)
	if startDigits == 0 || endDigits == 0 {
		return Range{}
	}
	if sizeDigits == 0 {
		size = -1
	}
	return Range{value, start, end, size}
}

// endHead works out how the body is framed (RFC 9112, section 6.3).
func (r *reader) endHead() {
	tx := r.tx
	if !r.isRequest && tx.Status < 200 && tx.Status != 101 {
		tx.expectsContinue = false
		r.peer().awaitFinal(tx)
		r.tx, r.state = nil, atStart
		return
	}
	f := r.readHead()
	if r.conn.out.Head(tx, r.side); f.ambiguous || f.chunked && f.hasLength {
		r.conn.out.Oddity(oddity.AmbiguousLength)
	}
	if r.head().bareCR {
		r.conn.out.Oddity(oddity.MalformedField) // some receivers begin another field there
	}
	if !r.isRequest && !r.responseHasBody() {
		return
	}
	switch {
	case f.chunked:
		r.state = atChunkSize
	case f.length > 0:
		r.state, r.remaining = inBody, f.length
	case f.hasLength || r.isRequest:
		r.endMessage("", atStart)
		return
	default:
		r.state = untilClose
	}
	r.beginBody(&f)
	if tx.Request.Method == nil {
		r.state, r.afterPeek = peeking, r.state
	}
}

// responseHasBody ends the response if it cannot have one.
func (r *reader) responseHasBody() bool {
	tx, client := r.tx, r.peer()
	// A client that was refused before it sent its body goes on with its next request.
	if tx.expectsContinue && tx.Status >= 300 && client.tx == tx && client.state != inHeaders && !client.body.started {
		client.cut(oddity.FileCutShort)
		client.state = atStart
	}
	method := string(tx.Request.Method)
	if method == "CONNECT" && client.state == connecting {
		client.state = atStart
	}
	switch {
	case tx.Status == 101 || method == "CONNECT" && tx.Status/100 == 2:
		r.switchProtocols()
	case method == "HEAD" || tx.Status == 204 || tx.Status == 304:
		r.endMessage("", atStart)
	default:
		return true
	}
	return false
}

// endMessage finishes the current message. incomplete is why its body is not whole, or empty.
func (r *reader) endMessage(incomplete oddity.Name, next state) {
	tx := r.tx
	r.endBody(incomplete)
	if r.tx, r.state = nil, next; next == atStart {
		r.state = r.stateAfter(tx)
	}
	if r.isRequest {
		tx.Request.Headers, tx.requestDone = tx.request.headers, true
		if last := len(r.unanswered) - 1; last >= 0 && r.unanswered[last] == tx {
			r.unansweredSize += tx.Held()
		}
		r.conn.out.Request(tx)
	} else {
		tx.responseDone = true
	}
	r.conn.finishIfDone(tx)
}
