package mail

import (
	"strings"

	"weir/reassembly/multipart"
	"weir/reassembly/oddity"
)

// newBody returns the chain for the body that follows a header.
func (m *message) newBody(h *header, depth int) body {
	split := len(h.boundary) > 0 && len(h.boundary) <= multipart.MaxBoundary
	isMessage := h.kind == nested || strings.HasSuffix(strings.ToLower(h.name), ".eml")
	if depth >= maxDepth && (split || isMessage) || len(h.boundary) > multipart.MaxBoundary {
		m.out.Oddity(oddity.MailTooDeep)
		return &file{message: m, name: h.name}
	}
	if split {
		if h.twoBoundaries || h.encoding == base64Encoded || h.encoding == uuencoded {
			m.out.Oddity(oddity.MailAmbiguousHead)
		}
		p := &parts{message: m, depth: depth + 1, digest: h.kind == digest}
		p.splitter = multipart.NewSplitter(h.boundary, p)
		return p
	}
	if h.encoding == guessed {
		return m.newGuess(*h, depth)
	}
	if h.encoding == uuencoded {
		return &uuScanner{message: m, name: h.name}
	}

	var content body
	switch {
	case isMessage && h.name != "":
		content = both{&entity{message: m, depth: depth + 1}, &file{message: m, name: h.name}}
	case isMessage:
		content = &entity{message: m, depth: depth + 1}
	case h.name != "" || h.attached || h.kind == opaque:
		content = &file{message: m, name: h.name}
	default:
		content = m.newText()
	}
	switch h.encoding {
	case base64Encoded:
		return &base64Decoder{next: content}
	case quotedPrintable:
		return &quotedDecoder{next: content}
	case unknownEncoding:
		m.out.Oddity(oddity.MailUnknownCoding)
	}
	return content
}

// parts is a multipart body, and its splitter's handler.
type parts struct {
	message  *message
	depth    int
	digest   bool
	splitter *multipart.Splitter
	// current is the open part, or the text around the parts, or nil.
	current body
}

func (p *parts) write(data []byte) { p.splitter.Feed(data) }

// Outside is read as text, which is all there is to see if the boundary never comes.
func (p *parts) Outside(data []byte) {
	if p.current == nil {
		p.current = p.message.newText()
	}
	p.current.write(data)
}

func (p *parts) BeginPart([]byte, bool) {
	p.end(true)
	part := &entity{message: p.message, depth: p.depth}
	if p.current = part; p.digest {
		part.header.kind = nested
	}
}

func (p *parts) PartHeader([]byte)    {}
func (p *parts) PartData(data []byte) { p.current.write(data) }
func (p *parts) EndPart()             { p.end(true) }

func (p *parts) end(whole bool) {
	if p.current != nil {
		p.current.close(whole)
		p.current = nil
	}
}

func (p *parts) gap() {
	if p.splitter.Flush(); p.current != nil {
		p.current.gap()
	}
}

func (p *parts) close(whole bool) {
	p.splitter.Flush()
	p.end(whole)
}

func (p *parts) held() int {
	held := bodyOverhead + p.splitter.Held()
	if p.current != nil {
		held += p.current.held()
	}
	return held
}

// both gives the same bytes to two bodies.
type both [2]body

func (b both) write(data []byte) { b[0].write(data); b[1].write(data) }
func (b both) gap()              { b[0].gap(); b[1].gap() }
func (b both) close(whole bool)  { b[0].close(whole); b[1].close(whole) }
func (b both) held() int         { return b[0].held() + b[1].held() }
