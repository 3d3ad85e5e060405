package mail

import (
	"bytes"

	"weir/reassembly/lines"
	"weir/reassembly/oddity"
)

const (
	maxField = 32 << 10
	// maxStray is how much text that is no field shows that the header has ended without its empty line.
	maxStray = 4 << 10
)

type fieldName uint8

const (
	otherField fieldName = iota
	contentType
	contentDisposition
	contentEncoding
	fromField
	toField
	ccField
	messageID
)

var fieldNames = [...]string{"", "content-type", "content-disposition", "content-transfer-encoding", "from", "to", "cc", "message-id"}

// entity reads the header of a message or a part, and then passes its body on.
type entity struct {
	message *message
	depth   int
	header  header
	body    body

	line []byte
	// skipping is set within a line that is over the limit.
	skipping bool
	// field is the one being read, and value is its text so far. Of each, the first counts.
	field fieldName
	value []byte
	seen  [len(fieldNames)]bool
	// stray holds lines that are no fields. Mail programs skip them if the header goes on.
	stray          []byte
	anyField, gaps bool
}

func (e *entity) write(data []byte) {
	for e.body == nil && len(data) > 0 {
		size := bytes.IndexByte(data, '\n') + 1
		ended := size > 0
		if !ended {
			size = len(data)
		}
		if e.skipping {
			e.skipping, data = !ended, data[size:]
			continue
		}
		if room := maxField - len(e.line); size > room {
			size, ended = room, false
		}
		line := data[:size]
		if data = data[size:]; len(e.line) > 0 || !ended {
			e.line = append(e.line, line...)
			line = e.line
		}
		if ended || len(line) == maxField {
			e.readLine(line)
			e.line, e.skipping = e.line[:0], !ended
		}
	}
	if len(data) > 0 {
		e.body.write(data)
	}
}

// cutField splits a line of a header. The name is empty if it is none.
func cutField(line []byte) (name, value []byte) {
	for i, c := range line {
		if c == ':' {
			return line[:i], line[i+1:]
		}
		if c <= ' ' || c > '~' {
			if value, spaced := bytes.CutPrefix(bytes.TrimLeft(line[i:], " \t"), []byte(":")); spaced {
				return line[:i], value
			}
			break
		}
	}
	return nil, nil
}

func (e *entity) readLine(line []byte) {
	text := lines.Trim(line)
	if len(text) == 0 {
		if e.anyField {
			e.stray = nil
		} else if len(e.stray) > 0 {
			e.stray = append(e.stray, line...)
		}
		e.beginBody()
		return
	}
	if (text[0] == ' ' || text[0] == '\t') && e.anyField && len(e.stray) == 0 {
		e.extend(text)
		return
	}
	name, value := cutField(text)
	if len(name) == 0 || !e.anyField && len(e.stray) > 0 && !lines.HasPrefix(name, "content-") {
		if mbox := !e.anyField && len(e.stray) == 0 && bytes.HasPrefix(text, []byte("From ")); mbox {
			return
		}
		if e.stray = append(e.stray, line...); len(e.stray) > maxStray {
			e.beginBody()
		}
		return
	}
	e.endField()
	e.stray, e.anyField = e.stray[:0], true
	for field, known := range fieldNames {
		switch field := fieldName(field); {
		case len(name) != len(known) || !lines.HasPrefix(name, known):
		case !e.seen[field]:
			e.field, e.seen[field] = field, true
		case field == contentType || field == contentEncoding:
			e.message.out.Oddity(oddity.MailAmbiguousHead)
		}
	}
	e.extend(value)
}

func (e *entity) extend(text []byte) {
	if e.field == otherField {
		return
	}
	// The margin is for the field's name, which a line over the limit has used.
	room := maxField - 64 - len(e.value)
	if len(text) > room && e.field <= contentEncoding {
		e.message.out.Oddity(oddity.MailHeadTooLarge)
	}
	e.value = append(e.value, text[:min(len(text), room)]...)
}

func (e *entity) endField() {
	m, value := e.message, bytes.TrimSpace(e.value)
	switch field := e.field; {
	case field == contentType:
		e.header.setType(value)
	case field == contentDisposition:
		e.header.setDisposition(value)
	case field == contentEncoding:
		e.header.encoding = parseEncoding(value)
	case e.depth > 0:
	case field == fromField:
		m.facts.From = bounded(value)
	case field == messageID:
		m.facts.MessageID = bounded(value)
	case field == toField:
		m.listAddresses(&m.facts.To, value)
	case field == ccField:
		m.listAddresses(&m.facts.Cc, value)
	}
	e.field, e.value = otherField, e.value[:0]
}

func (m *message) listAddresses(list *[]string, value []byte) {
	start, quoted := 0, false
	for i := range len(value) + 1 {
		if i == len(value) || value[i] == ',' && !quoted {
			m.list(list, bounded(bytes.TrimSpace(value[start:i])))
			start = i + 1
		} else if value[i] == '"' {
			quoted = !quoted
		}
	}
}

func (e *entity) beginBody() {
	e.endField()
	if e.body = e.message.newBody(&e.header, e.depth); len(e.stray) > 0 {
		// Without an empty line, the gap may have taken the body's start.
		if e.gaps {
			e.body.gap()
		}
		e.body.write(e.stray)
	}
	e.line, e.value, e.stray = nil, nil, nil
}

func (e *entity) gap() {
	if e.body != nil {
		e.body.gap()
		return
	}
	e.endField()
	e.line, e.skipping, e.gaps = e.line[:0], true, true
	if !e.seen[contentEncoding] {
		e.header.encoding = guessed
	}
}

func (e *entity) close(whole bool) {
	if e.body == nil && len(e.line) > 0 {
		e.readLine(e.line)
	}
	if e.body == nil {
		e.beginBody()
	}
	e.body.close(whole)
}

func (e *entity) held() int {
	held := bodyOverhead + cap(e.line) + cap(e.value) + cap(e.stray) + len(e.header.name) + len(e.header.boundary)
	if e.body != nil {
		held += e.body.held()
	}
	return held
}
