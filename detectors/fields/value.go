package fields

import "bytes"

const (
	// windowStride makes windows overlap, so that any 96 bytes are seen together.
	windowStride = MaxValue - 96
	// maxWord is how much of one word a long value keeps.
	maxWord = 40
	// minString is the shortest run of text taken from binary data.
	minString = 8
)

func (e *Extractor) value(value []byte) {
	if IsPlain(value) {
		e.plain(value)
		return
	}
	e.once(value, asValue, (*Extractor).readValue)
}

func (e *Extractor) plain(value []byte) {
	if !e.skipPlain {
		e.leaf(value)
	}
	if len(value) >= minEncoded {
		e.encodedRun(value)
	}
}

func (e *Extractor) readValue(value []byte) {
	if e.document(value) {
		return
	}
	if len(value) < longComment || e.withoutLongComments(value) == nil {
		e.readText(value)
		return
	}
	e.commented++
	// A quoted # or -- begins no comment, yet withoutFiller takes the rest of its line.
	if changed := e.readText(value); changed || bytes.IndexByte(value, '\n') >= 0 {
		e.uncommented(value)
	}
	e.commented--
}

// readText reads a value that is no document, and reports whether it was split or decoded.
func (e *Extractor) readText(value []byte) (changed bool) {
	if e.split(value) {
		return true
	}
	if decoded, ok := e.unescape(value); ok {
		e.readValue(decoded)
		e.popStep()
		return true
	}
	e.leaf(value)
	e.withoutFiller(value)
	e.withoutProse(value)
	e.encodedRuns(value)
	return false
}

// document reads the pieces of JSON or XML, and reports whether value was that.
func (e *Extractor) document(value []byte) bool {
	content := value[spaceChar.span(value):]
	if isJSON(content[jsonCommentLength(content):]) {
		return e.json(content)
	}
	return bytes.HasPrefix(content, []byte("<?xml")) && e.xml(content)
}

// split reads the pieces of a form or URL, and reports whether value was that.
func (e *Extractor) split(value []byte) bool {
	if isForm(value) && e.descend("form") {
		e.nestedForm(value)
		e.popStep()
		return true
	}
	if mark := queryStart(value); mark >= 0 && e.descend("url") {
		e.value(value[:mark])
		e.nestedForm(value[mark+1:])
		e.popStep()
		return true
	}
	return false
}

// whole visits a value, decoded but not split, whose pieces were read already.
func (e *Extractor) whole(value []byte) {
	if decoded, ok := e.unescape(value); ok {
		e.whole(decoded)
		e.popStep()
		return
	}
	e.leaf(value)
}

func (e *Extractor) leaf(value []byte) {
	if len(value) <= MaxValue {
		e.emit(value)
		return
	}
	e.pushStep("window")
	e.squeezed = squeeze(e.lend(&e.squeezed, len(value)), value)
	for rest := e.squeezed; ; rest = rest[windowStride:] {
		if len(rest) <= MaxValue {
			e.window(e.squeezed[max(0, len(e.squeezed)-MaxValue):])
			break
		}
		e.window(rest[:MaxValue])
	}
	e.popStep()
}

// window visits text as it is, and of binary data only the runs of text.
func (e *Extractor) window(window []byte) {
	if !isBinary(window) {
		e.emit(window)
		return
	}
	for len(window) >= minString {
		start, end := textChar.run(window, minString)
		e.emit(window[start:end])
		window = window[end:]
	}
}

// squeeze shortens runs of white space and long words, which could otherwise
// push the parts of an attack into different windows.
func squeeze(dst, src []byte) []byte {
	dst = shorten(dst, src, &plainChar, maxWord)
	return shorten(dst[:0], dst, &spaceChar, 1)
}

// shorten appends src with each run of the set cut to keep bytes. dst may be src[:0].
func shorten(dst, src []byte, set *charSet, keep int) []byte {
	for {
		start, end := set.run(src, keep+1)
		if start == end {
			return append(dst, src...)
		}
		// Both ends of a run touch the syntax around it.
		dst, src = append(dst, src[:start+keep/2]...), src[end-(keep+1)/2:]
	}
}

// isBinary reports whether the start of b is rich in control characters, as
// compressed data and protocol buffers are and text in any encoding is not.
func isBinary(b []byte) bool {
	b = b[:min(len(b), MaxValue)]
	controls := controlChar.count(b)
	return controls >= 8 && controls*32 >= len(b)
}
