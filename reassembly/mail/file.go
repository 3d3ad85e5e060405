package mail

import (
	"bytes"
	"slices"

	"weir/reassembly/carve"
	"weir/reassembly/lines"
	"weir/reassembly/oddity"
	"weir/reassembly/spool"
)

// file is the end of a chain. It is not reported if it stays empty.
type file struct {
	message *message
	name    string
	begun   bool
	writer  *carve.Writer
}

func (f *file) open() bool {
	if m := f.message; !f.begun && m.admit(f.name) {
		f.writer = m.out.OpenFile(m.from)
	}
	f.begun = true
	return f.writer != nil
}

func (f *file) write(data []byte) {
	if len(data) > 0 && f.open() {
		_, _ = f.writer.Write(data)
	}
}

func (f *file) gap() {
	if f.open() {
		f.writer.Gap()
	}
}

func (f *file) close(whole bool) {
	if f.writer == nil {
		return
	}
	var incomplete oddity.Name
	if !whole {
		incomplete = oddity.FileCutShort
	}
	m := f.message
	m.out.CloseFile(m.from, f.writer, f.name, incomplete, m.carrier())
}

func (f *file) held() int { return bodyOverhead + f.writer.Held() }

const sampleSize = 1024

// sampler holds a body's first bytes back, and lets them choose what follows.
type sampler struct {
	choose func(sample []byte) body
	sample []byte
	next   body
	// headless is set if the body began with a gap.
	headless bool
}

func (s *sampler) write(data []byte) {
	if s.next == nil {
		n := min(len(data), sampleSize-len(s.sample))
		if s.sample, data = spool.Append(s.sample, data[:n]), data[n:]; len(s.sample) < sampleSize {
			return
		}
		s.decide()
	}
	s.next.write(data)
}

func (s *sampler) decide() {
	if s.next != nil {
		return
	}
	if s.next = s.choose(s.sample); s.headless {
		s.next.gap()
	}
	s.next.write(s.sample)
	spool.Recycle(s.sample)
	s.sample = nil
}

func (s *sampler) gap() {
	if s.next == nil && len(s.sample) == 0 {
		s.headless = true
		return
	}
	s.decide()
	s.next.gap()
}

func (s *sampler) close(whole bool) {
	s.decide()
	s.next.close(whole)
}

func (s *sampler) held() int {
	if s.next == nil {
		return bodyOverhead + cap(s.sample)
	}
	return bodyOverhead + s.next.held()
}

// newText returns the body for what claims to be a message's own text. It is a file if it is anything else.
func (m *message) newText() body {
	return &sampler{choose: func(sample []byte) body {
		switch carve.MediaType(sample) {
		case "text/plain", "text/html", "text/xml":
			return &uuScanner{message: m}
		}
		return &file{message: m}
	}}
}

// newGuess returns the body for a part whose header was not seen, or not all of it.
func (m *message) newGuess(h header, depth int) body {
	return &sampler{choose: func(sample []byte) body {
		text := slices.Collect(bytes.Lines(sample))
		switch h.encoding, h.boundary = verbatim, findBoundary(text); {
		case len(text) > 1 && isField(text[0]) && (isField(text[1]) || text[1][0] == ' ' || text[1][0] == '\t'):
			h.kind, h.boundary = nested, nil
		case looksLikeBase64(text):
			h.encoding = base64Encoded
		case bytes.Contains(sample, []byte("=\r\n")) && bytes.IndexByte(sample, 0) < 0:
			h.encoding = quotedPrintable
		}
		return m.newBody(&h, depth)
	}}
}

func isField(line []byte) bool {
	name, _ := cutField(line)
	return len(name) > 0
}

func findBoundary(text [][]byte) []byte {
	for i := 1; i < len(text); i++ {
		if boundary, ok := bytes.CutPrefix(text[i-1], []byte("--")); ok && lines.HasPrefix(text[i], "content-") {
			return bytes.Clone(bytes.TrimSpace(boundary))
		}
	}
	return nil
}

func looksLikeBase64(text [][]byte) bool {
	const shortest = 16
	size := 0
	for _, line := range text {
		line = bytes.TrimRight(line, "=\r\n")
		if size += len(line); slices.ContainsFunc(line, func(c byte) bool { return !inBase64[c] }) {
			return false
		}
	}
	return size >= shortest
}
