package fields

import (
	"bytes"
	"math/bits"
	"unicode/utf8"
)

// comments are those of SQL and scripts, where each counts as a space.
var comments = [...]struct{ start, end []byte }{
	{[]byte("/*"), []byte("*/")},
	{[]byte("--"), []byte("\n")},
	{[]byte("#"), []byte("\n")},
}

// withoutFiller visits value once more with a space for each comment and control
// character, if it has any: an attack can hold any amount of them between its words.
func (e *Extractor) withoutFiller(value []byte) {
	first := fillerStart(value, 0, &fillerChar)
	if first == len(value) {
		return
	}
	// Binary data is full of control characters that separate nothing.
	starts := &commentChar
	if utf8.Valid(value) {
		starts = &fillerChar
	}
	var unclosed [len(comments)]bool
	stripped, kept := e.lend(&e.stripped, len(value)), 0
	for at := first; at < len(value); at = fillerStart(value, at, starts) {
		n := commentLength(value[at:], &unclosed)
		if starts.has[value[at]] && controlChar.has[value[at]] {
			n = 1
		}
		if n == 0 {
			at++
			continue
		}
		if at > kept {
			stripped = append(append(stripped, value[kept:at]...), ' ')
		}
		at += n
		kept = at
	}
	if kept > 0 {
		e.pushStep("filler")
		e.leaf(bytes.TrimSpace(append(stripped, value[kept:]...)))
		e.popStep()
	}
}

// fillerStart returns the first position from at on where filler may begin with one of starts, or len(b).
func fillerStart(b []byte, at int, starts *charSet) int {
	for ; at < len(b); at += block {
		for found := starts.members(b[at:]); found != 0; found &= found - 1 {
			i := at + bits.TrailingZeros64(found)
			switch rest := b[i+1:]; b[i] {
			case '/':
				// MySQL runs what stands in /*! */.
				if len(rest) > 1 && rest[0] == '*' && rest[1] != '!' {
					return i
				}
			case '-':
				// The dashes of <!-- --> are markup.
				if len(rest) > 1 && rest[0] == '-' && rest[1] != '>' && !bytes.HasSuffix(b[:i], []byte("<!")) {
					return i
				}
			default:
				return i
			}
		}
	}
	return len(b)
}

// commentLength is the length of the comment that b begins with, or 0. It notes in
// unclosed the kinds that never end, so that their end is sought only once.
func commentLength(b []byte, unclosed *[len(comments)]bool) int {
	for i := range comments {
		c := &comments[i]
		if unclosed[i] || !bytes.HasPrefix(b, c.start) {
			continue
		}
		if end := bytes.Index(b[len(c.start):], c.end); end >= 0 {
			return len(c.start) + end + len(c.end)
		}
		unclosed[i] = true
	}
	return 0
}
