// Package multipart splits a MIME multipart body as it arrives.
//
// The standard library's reader pulls its input and refuses what servers accept,
// so it can serve neither a packet stream nor hostile traffic.
package multipart

import (
	"bytes"
)

const (
	maxPartHead = 64 << 10
	// maxPadding is the most white space that may follow a boundary.
	maxPadding = 1024
	// MaxBoundary is far above the 70 bytes of RFC 2046, which servers do not enforce.
	MaxBoundary = 5 << 10
)

// Handler receives the parts. Slices are lent for the length of a call.
type Handler interface {
	// Outside receives what precedes the first part or follows the last.
	Outside(data []byte)
	// PartHeader receives the value in each line of the next part's header, but for its Content-Disposition.
	PartHeader(value []byte)
	// BeginPart receives the part's Content-Disposition. If cut is set, the part's
	// header was over the limit, and its rest comes as data.
	BeginPart(disposition []byte, cut bool)
	PartData(data []byte)
	EndPart()
}

type state uint8

const (
	preamble state = iota
	head
	content
	epilogue
)

// Parser splits one body.
type Parser struct {
	out       Handler
	delimiter []byte
	pending   []byte
	state     state
	// borrowed is set while pending begins with a line break that is not content,
	// but lets a delimiter match at the very start.
	borrowed    bool
	headSize    int
	disposition []byte
	folding     bool
}

// NewParser returns a parser for a body with the given boundary.
func NewParser(boundary []byte, out Handler) *Parser {
	return &Parser{out: out, delimiter: append([]byte("\n--"), boundary...), pending: []byte("\n"), borrowed: true}
}

// Held returns the bytes of memory in use. A nil Parser uses none.
func (p *Parser) Held() int {
	if p == nil {
		return 0
	}
	return cap(p.pending) + cap(p.delimiter) + cap(p.disposition)
}

// Feed takes the next bytes of the body.
func (p *Parser) Feed(data []byte) {
	p.pending = append(p.pending, data...)
	p.parse(false)
}

// Close delivers what was held back. A part that is open then is not ended.
func (p *Parser) Close() {
	p.parse(true)
	if p.state == head {
		p.out.Outside(p.pending)
	}
}

func (p *Parser) parse(final bool) {
	rest := p.pending
	for more := true; more; {
		if p.state == head {
			rest, more = p.readHeadLine(rest)
		} else {
			rest, more = p.readContent(rest, final)
		}
	}
	if len(rest) < len(p.pending) {
		p.pending = p.pending[:copy(p.pending, rest)]
	}
}

func (p *Parser) readHeadLine(data []byte) (rest []byte, more bool) {
	room := maxPartHead - p.headSize
	end := bytes.IndexByte(data[:min(len(data), room)], '\n')
	if end < 0 {
		if len(data) < room {
			return data, false
		}
		p.beginContent(true)
		return data, true
	}
	p.headSize += end + 1
	line := bytes.TrimSuffix(data[:end], []byte("\r"))
	if len(line) == 0 {
		p.beginContent(false)
		return data[end:], true
	}
	if line[0] != ' ' && line[0] != '\t' {
		name, value, isField := bytes.Cut(line, []byte(":"))
		if isField {
			line = value
		}
		p.folding = isField && len(p.disposition) == 0 && bytes.EqualFold(bytes.TrimSpace(name), []byte("content-disposition"))
	}
	if p.folding {
		p.disposition = append(p.disposition, line...)
	} else {
		p.out.PartHeader(line)
	}
	return data[end+1:], true
}

func (p *Parser) beginContent(cut bool) {
	p.out.BeginPart(p.disposition, cut)
	p.state, p.borrowed = content, !cut
}

func (p *Parser) readContent(data []byte, final bool) (rest []byte, more bool) {
	for from := 0; ; {
		found := bytes.Index(data[from:], p.delimiter)
		if found < 0 {
			safe := len(data)
			if !final {
				safe = max(safe-len(p.delimiter), 0)
			}
			p.emit(data[:safe])
			return data[safe:], false
		}
		at := from + found
		before := bytes.TrimSuffix(data[:at], []byte("\r"))
		after := data[at+len(p.delimiter):]
		switch kind, size := delimiterEnd(after, final); kind {
		case undecided:
			p.emit(before)
			return data[len(before):], false
		case opening, closing:
			p.emit(before)
			if p.state == content {
				p.out.EndPart()
			}
			p.state, p.borrowed, p.headSize, p.disposition, p.folding = head, false, 0, p.disposition[:0], false
			if kind == closing {
				p.state = epilogue
			}
			return after[size:], true
		case lookalike:
			from = at + 1
		}
	}
}

type delimiterKind uint8

const (
	undecided delimiterKind = iota
	lookalike
	opening
	closing
)

// delimiterEnd classifies a boundary by what follows it, and says how much of that belongs to it.
func delimiterEnd(after []byte, final bool) (delimiterKind, int) {
	if bytes.HasPrefix(after, []byte("--")) {
		return closing, 2
	}
	after = after[:min(len(after), maxPadding)]
	rest := bytes.TrimLeft(after, " \t\r")
	switch {
	case len(rest) > 0 && rest[0] == '\n':
		return opening, len(after) - len(rest) + 1
	case final && len(rest) == 0:
		return closing, len(after)
	case !final && (string(after) == "-" || len(rest) == 0 && len(after) < maxPadding):
		return undecided, 0
	}
	return lookalike, 0
}

func (p *Parser) emit(data []byte) {
	if p.borrowed && len(data) > 0 {
		data, p.borrowed = data[1:], false
	}
	if p.state == epilogue {
		if data = bytes.TrimLeft(data, " \t\r\n"); len(data) > 0 {
			p.state = preamble
		}
	}
	switch {
	case len(data) == 0:
	case p.state == content:
		p.out.PartData(data)
	default:
		p.out.Outside(data)
	}
}
