package multipart

import "bytes"

// Splitter is a Parser that leaves each part's header in its data, as mail needs, whose parts
// may have none. Its Handler gets no PartHeader, and no disposition.
type Splitter struct{ parser Parser }

// NewSplitter returns a Splitter for a body with the given boundary.
func NewSplitter(boundary []byte, out Handler) *Splitter {
	return &Splitter{*NewParser(boundary, out)}
}

// Held returns the bytes of memory in use.
func (s *Splitter) Held() int { return s.parser.Held() }

// Feed takes the next bytes of the body.
func (s *Splitter) Feed(data []byte) {
	p := &s.parser
	// Base64 has no hyphen, so most of a large message needs neither a copy nor a search.
	if last := len(data) - len("\r\n"); last > 0 && bytes.IndexByte(data, '-') < 0 && bytes.IndexByte(p.pending, '-') < 0 {
		p.emit(p.pending)
		p.emit(data[:last])
		p.pending = append(p.pending[:0], data[last:]...)
		return
	}
	p.pending = append(p.pending, data...)
	s.split(false)
}

// Flush delivers what was held back, at a gap or at the end. A part that is open is not ended.
func (s *Splitter) Flush() { s.split(true) }

func (s *Splitter) split(final bool) {
	p := &s.parser
	rest := p.pending
	for more := true; more; {
		if rest, more = p.readContent(rest, final); p.state == head {
			// The line break that ended the delimiter may also begin the next.
			rest = p.pending[len(p.pending)-len(rest)-1:]
			p.beginContent(false)
		}
	}
	p.pending = p.pending[:copy(p.pending, rest)]
}
