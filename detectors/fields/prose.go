package fields

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const (
	// longForeign and longProse are the lengths from which a stretch of text is cut.
	longForeign, longProse = 12, 48
	// proseSpaces tells prose from a token or a list of numbers.
	proseSpaces = 4
	// keptProse is how much stays, in whole words, where prose touches something else.
	// With less, the quotes and brackets of technical text come together and look like an attack.
	keptProse = 16
	// leastCut is how much shorter a value must get to be worth a second look.
	leastCut = 32
)

var (
	foreignChar = setWhere(func(c byte) bool { return c >= utf8.RuneSelf || controlChar.has[c] })
	proseChar   = setWhere(func(c byte) bool {
		return c >= utf8.RuneSelf || plainChar.has[c] || spaceChar.has[c] || strings.IndexByte(",.:!?", c) >= 0
	})
	syntaxChar = setOf("'\"`<>()[]{};|&$=/\\#")
)

// withoutProse visits value once more with its long stretches of text cut, if that leaves any syntax.
// The models take text around an attack for a sign that it is none.
func (e *Extractor) withoutProse(value []byte) {
	if len(value) <= leastCut {
		return
	}
	short := cutForeign(e.lend(&e.stripped, len(value)), value)
	short = cutProse(short[:0], short)
	if len(value)-len(short) >= leastCut && syntaxChar.count(short) >= 2 {
		e.pushStep("prose")
		e.leaf(bytes.TrimSpace(short))
		e.popStep()
	}
}

// cutForeign appends src with a space for each long run of bytes that are not ASCII text.
func cutForeign(dst, src []byte) []byte {
	for {
		start, end := foreignChar.run(src, longForeign)
		if start == end {
			return append(dst, src...)
		}
		dst, src = append(append(dst, src[:start]...), ' '), src[end:]
	}
}

// cutProse appends src without the middle of each long run of words. dst may be src[:0].
func cutProse(dst, src []byte) []byte {
	for first := true; len(src) > 0; first = false {
		start, end := proseChar.run(src, longProse)
		from, to := end, end
		if bytes.Count(src[start:end], []byte(" ")) >= proseSpaces {
			from, to = start+keptProse+wordChar.span(src[start+keptProse:end]), end-keptProse
			for to > from && wordChar.has[src[to-1]] {
				to--
			}
			if first && start == 0 {
				from = 0
			}
			if end == len(src) {
				to = end
			}
		}
		dst, src = append(append(dst, src[:min(from, to)]...), src[to:end]...), src[end:]
	}
	return dst
}
