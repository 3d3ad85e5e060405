package pdf

import (
	"bytes"
	"unicode/utf8"
)

type jsKind int

const (
	jsEnd jsKind = iota
	jsWord
	jsNumber
	jsString
	jsPattern
	jsMark
)

// A jsToken is a token of JavaScript, with its escapes undone.
type jsToken struct {
	kind jsKind
	text []byte
	// needless counts the escapes that stand for plain letters and digits.
	needless int
}

func (t jsToken) isMark(c byte) bool { return t.kind == jsMark && t.text[0] == c }

// jsLexer splits JavaScript well enough to tell code from comments and strings.
type jsLexer struct {
	rest []byte
	// afterValue is set where a slash divides, and so starts no pattern.
	afterValue bool
}

func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '$' }

func (l *jsLexer) next() (t jsToken) {
	if l.skipSpace(); len(l.rest) == 0 {
		return jsToken{}
	}
	size := 1
	switch c := l.rest[0]; {
	case c == '"' || c == '\'' || c == '`':
		size = quotedSize(l.rest)
		t = unescapeJS(jsString, bytes.TrimSuffix(l.rest[1:size], l.rest[:1]))
	case c == '/' && !l.afterValue:
		size = quotedSize(l.rest)
		t = jsToken{kind: jsPattern, text: l.rest[:size]}
	case isWordByte(c) || c == '\\':
		for size < len(l.rest) && (isWordByte(l.rest[size]) || l.rest[size] == '\\') {
			size++
		}
		if t = unescapeJS(jsWord, l.rest[:size]); isDigit(c) {
			t.kind = jsNumber
		}
	default:
		t = jsToken{kind: jsMark, text: l.rest[:1]}
	}
	// After ++ and -- a slash divides too.
	repeated := (t.isMark('+') || t.isMark('-')) && len(l.rest) > 1 && l.rest[1] == l.rest[0]
	if repeated {
		size++
	}
	l.rest = l.rest[size:]
	l.afterValue = t.kind != jsMark && string(t.text) != "return" || t.isMark(')') || t.isMark(']') || t.isMark('}') || repeated
	return t
}

func (l *jsLexer) skipSpace() {
	for len(l.rest) > 0 {
		switch c := l.rest[0]; {
		case c <= ' ' || c >= utf8.RuneSelf:
			l.rest = l.rest[1:]
		case hasPrefix(l.rest, "/*"):
			_, l.rest, _ = bytes.Cut(l.rest[2:], []byte("*/"))
		case hasPrefix(l.rest, "//"):
			end := bytes.IndexAny(l.rest, "\r\n")
			if end < 0 {
				end = len(l.rest)
			}
			l.rest = l.rest[end:]
		default:
			return
		}
	}
}

// quotedSize is the length of a string or pattern. One that is left open ends with its line.
func quotedSize(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			if i++; hasPrefix(text[i:], "\r\n") {
				i++
			}
		case c == text[0], (c == '\n' || c == '\r') && text[0] != '`':
			return i + 1
		}
	}
	return len(text)
}

func unescapeJS(kind jsKind, text []byte) jsToken {
	t := jsToken{kind: kind, text: text}
	if bytes.IndexByte(text, '\\') < 0 {
		return t
	}
	t.text = make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' || i+1 == len(text) {
			t.text = append(t.text, text[i])
			continue
		}
		r, size := codePoint(text[i+1:])
		if size == 0 {
			var c byte
			c, size = unescape(text[i+1:])
			r = rune(c)
		}
		// The ends of a range, in a pattern that is written as a string, are often escaped.
		inRange := text[max(0, i-1)] == '-' || hasPrefix(text[i+1+size:], "-")
		if size > 1 && r < utf8.RuneSelf && isWordByte(byte(r)) && !inRange {
			t.needless++
		}
		t.text, i = utf8.AppendRune(t.text, r), i+size
	}
	return t
}

// codePoint reads xNN, uNNNN or u{NN}. The size is 0 if text starts with none of them.
func codePoint(text []byte) (r rune, size int) {
	first, ok := hexByte(text, 1)
	second, okSecond := hexByte(text, 3)
	switch {
	case hasPrefix(text, "x") && ok:
		return rune(first), len("x00")
	case hasPrefix(text, "u") && ok && okSecond:
		return rune(first)<<8 | rune(second), len("u0000")
	case hasPrefix(text, "u{") && len(text) >= len("u{00}") && text[4] == '}':
		if c, ok := hexByte(text, 2); ok {
			return rune(c), len("u{00}")
		}
	}
	return 0, 0
}
