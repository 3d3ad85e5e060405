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

// commentKinds has a flag for each of the comments.
type commentKinds [len(comments)]bool

var lineComments = commentKinds{false, true, true}

// longComment is how much must be in comments for them to count as padding.
const longComment = 64

// maxCommented bounds how often the same bytes are visited for the long comments of the values around them.
const maxCommented = 3

// withoutFiller visits value once more with a space for each comment and control
// character, if it has any: an attack can hold any amount of them between its words.
func (e *Extractor) withoutFiller(value []byte) {
	if fillerStart(value, 0, &fillerChar) == len(value) {
		return
	}
	stripped, found := strip(e.lend(&e.stripped, len(value)), value, commentKinds{})
	if !found {
		return
	}
	e.pushStep("filler")
	e.leaf(stripped)
	e.popStep()
}

// withoutLongComments returns value without its /* */ comments if they are long, and otherwise nil.
func (e *Extractor) withoutLongComments(value []byte) []byte {
	if bytes.IndexByte(value, '*') < 0 || !bytes.Contains(value, comments[0].start) {
		return nil
	}
	if stripped, found := strip(e.lend(&e.stripped, len(value)), value, lineComments); found && len(value)-len(stripped) >= longComment {
		return stripped
	}
	return nil
}

// uncommented visits value whole without its long comments. What stands in them can
// make a value look like a form, or end them early once it is decoded.
func (e *Extractor) uncommented(value []byte) {
	if e.commented > maxCommented {
		e.giveUp()
	} else if e.descend("filler") {
		e.whole(e.withoutLongComments(value))
		e.popStep()
	}
}

// strip appends value with a space for all filler but the ignored comments.
func strip(dst, value []byte, ignored commentKinds) (stripped []byte, found bool) {
	// Binary data is full of control characters that separate nothing.
	starts := &commentChar
	if utf8.Valid(value) {
		starts = &fillerChar
	}
	kept := 0
	for at := fillerStart(value, 0, starts); at < len(value); at = fillerStart(value, at, starts) {
		n := 1
		if !controlChar.has[value[at]] {
			n = commentLength(value[at:], &ignored)
		}
		if n == 0 {
			at++
			continue
		}
		if at > kept {
			dst = append(append(dst, value[kept:at]...), ' ')
		}
		at += n
		kept = at
	}
	if kept == 0 {
		return nil, false
	}
	return bytes.TrimSpace(append(dst, value[kept:]...)), true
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

// commentLength is the length of the comment that b begins with, or 0. It adds to
// ignored the kinds that never end, so that their end is sought only once.
func commentLength(b []byte, ignored *commentKinds) int {
	for i := range comments {
		c := &comments[i]
		if ignored[i] || !bytes.HasPrefix(b, c.start) {
			continue
		}
		if end := bytes.Index(b[len(c.start):], c.end); end >= 0 {
			return len(c.start) + end + len(c.end)
		}
		ignored[i] = true
	}
	return 0
}
