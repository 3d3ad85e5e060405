package fields

import "bytes"

// maxName bounds the look-ahead for a parameter's name.
const maxName = 200

// startsWithName reports whether b begins with an ordinary "name=".
func startsWithName(b []byte) bool {
	n := nameChar.longSpan(b[:min(len(b), maxName)])
	return n > 0 && n < len(b) && b[n] == '='
}

// form reads a query string or form body, split as a server splits it.
func (e *Extractor) form(form []byte) {
	for pair := range bytes.SplitSeq(form, []byte("&")) {
		if e.pair(pair, (*Extractor).formValue) {
			continue
		}
		// A long name, or one of several words, may be a payload's start or just a name.
		if n := wordsChar.span(pair); n < len(pair) && pair[n] == '=' {
			e.formValue(bytes.TrimLeft(pair[n:], "="))
		}
	}
}

// strayPairs reads the parameters of a body that claims to be a form and begins as
// something else. Those with a quotation mark are more likely cut out of JSON.
func (e *Extractor) strayPairs(body []byte) {
	for pair := range bytes.SplitSeq(body, []byte("&")) {
		if startsWithName(pair) && bytes.IndexByte(pair, '"') < 0 {
			e.pair(pair, (*Extractor).formValue)
		}
	}
}

// nestedForm reads a form found inside a value. The application may never split it.
func (e *Extractor) nestedForm(form []byte) {
	for len(form) > 0 {
		var pair []byte
		pair, form = cutPair(form, '&')
		e.pair(pair, (*Extractor).formValue)
	}
}

// cutPair cuts at the first separator that another "name=" follows. Any other
// separator stays in the value, where it may be a shell's or an entity's.
func cutPair(list []byte, separator byte) (pair, rest []byte) {
	for at := 0; ; at++ {
		next := bytes.IndexByte(list[at:], separator)
		if next < 0 {
			return list, nil
		}
		at += next
		if rest = list[at+1:]; startsWithName(bytes.TrimPrefix(rest, []byte(" "))) {
			return list[:at], rest
		}
	}
}

// pair reads "name=value". With an unusual name the equals sign is likely part
// of a payload, so the pair stays in one piece.
func (e *Extractor) pair(pair []byte, read func(*Extractor, []byte)) (split bool) {
	end := plainLength(pair)
	plain := 0 < end && end <= maxName && end < len(pair) && pair[end] == '='
	if !plain && startsWithName(pair) {
		end = bytes.IndexByte(pair, '=')
	}
	name, value := pair[:end], pair[min(end+1, len(pair)):]
	switch {
	// Padded base64 has an equals sign too.
	case string(value) == "=", !plain && (!startsWithName(pair) || isEscapedPayload(name)):
		read(e, pair)
		return false
	case plain:
		e.plain(name)
	default:
		read(e, name)
	}
	e.pushName(name)
	read(e, value)
	e.popName()
	return true
}

// isEscapedPayload reports whether a name hides an unusual ASCII character behind a percent escape.
func isEscapedPayload(name []byte) bool {
	for i, c := range name {
		if c != '%' {
			continue
		}
		if r, n := number(name[i+1:], 16, 2); n == 2 && r < 0x80 && !nameChar.has[byte(r)] {
			return true
		}
	}
	return false
}

func (e *Extractor) formValue(value []byte) {
	if IsPlain(value) {
		e.plain(value)
		return
	}
	e.once(value, asFormValue, (*Extractor).readFormValue)
}

func (e *Extractor) readFormValue(value []byte) {
	hasPlus := bytes.IndexByte(value, '+') >= 0
	if !hasPlus || !e.descend("plus") {
		e.readValue(value)
		return
	}
	// Clients often leave the plus signs of base64 unescaped.
	if unpadded := bytes.TrimRight(value, "="); base64Char.longSpan(unpadded) == len(unpadded) {
		if e.encodedRun(unpadded) {
			e.leaf(value)
			e.popStep()
			return
		}
	}
	spaced := append(e.buffer(len(value)), value...)
	for i, c := range spaced {
		if c == '+' {
			spaced[i] = ' '
		}
	}
	e.readValue(spaced)
	e.popStep()
}

// queryStart returns the position of the question mark if value is a URL with parameters, or -1.
func queryStart(value []byte) int {
	mark := bytes.IndexByte(value, '?')
	if mark < 0 || !startsWithName(bytes.TrimPrefix(value[mark+1:], []byte("&"))) {
		return -1
	}
	if bytes.ContainsAny(value[:mark], " \"'<>(`") {
		return -1
	}
	return mark
}

func isForm(value []byte) bool {
	if !startsWithName(value) {
		return false
	}
	_, rest := cutPair(value, '&')
	return len(rest) > 0
}
