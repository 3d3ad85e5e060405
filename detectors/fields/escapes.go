package fields

import (
	"bytes"
	"unicode/utf8"
)

// An escaping is a family of escapes that begin with the same byte.
type escaping struct {
	step string
	mark byte
	// read decodes the escape at the start of b, which begins with mark. It
	// returns the character and the bytes used, 0 if there is no escape.
	read func(b []byte) (r rune, used int)
}

var escapings = [...]escaping{
	{"percent", '%', readPercent},
	{"html", '&', readEntity},
	{"backslash", '\\', readBackslash},
}

// rawByte marks a decoded value as one byte rather than a character to encode.
const rawByte = 1 << 24

// unescape undoes one layer of escapes. If ok, it has taken a step that the caller pops.
func (e *Extractor) unescape(value []byte) (decoded []byte, ok bool) {
	for i := range escapings {
		kind := &escapings[i]
		if kind.occursIn(value) {
			if !e.descend(kind.step) {
				return nil, false
			}
			return kind.decode(e.buffer(len(value)), value), true
		}
	}
	if isWide(value) && e.descend("utf-16") {
		narrow := e.buffer(len(value))
		for _, c := range value {
			if c != 0 {
				narrow = append(narrow, c)
			}
		}
		return narrow, true
	}
	return nil, false
}

// isWide reports whether value looks like ASCII stored as UTF-16 or UTF-32.
func isWide(value []byte) bool {
	return len(value) >= 12 && bytes.Count(value, []byte{0})*5 >= len(value)*2
}

func (k *escaping) occursIn(b []byte) bool {
	for {
		at := bytes.IndexByte(b, k.mark)
		if at < 0 {
			return false
		}
		if _, used := k.read(b[at:]); used > 0 {
			return true
		}
		b = b[at+1:]
	}
}

// decode appends src without its escapes, which never makes it longer.
func (k *escaping) decode(dst, src []byte) []byte {
	for {
		at := bytes.IndexByte(src, k.mark)
		if at < 0 {
			return append(dst, src...)
		}
		dst = append(dst, src[:at]...)
		r, used := k.read(src[at:])
		switch {
		case used == 0:
			dst, used = append(dst, k.mark), 1
		case r >= rawByte:
			dst = append(dst, byte(r))
		default:
			dst = utf8.AppendRune(dst, r)
		}
		src = src[at+used:]
	}
}

func readPercent(b []byte) (rune, int) {
	if len(b) < 3 {
		return 0, 0
	}
	high, low := digit(b[1]), digit(b[2])
	if high|low >= 16 {
		if r, n := number(b[2:], 16, 4); n == 4 && b[1]|0x20 == 'u' {
			return r, 6
		}
		return 0, 0
	}
	c := rune(high<<4 | low)
	// Lenient decoders read overlong UTF-8, such as %c0%ae, as ASCII.
	if c&^1 == 0xc0 && len(b) >= 6 && b[3] == '%' {
		if next, n := number(b[4:], 16, 2); n == 2 {
			return c&1<<6 | next&0x3f, 6
		}
	}
	return rawByte | c, 3
}

// entities are the named character references that stand for ASCII syntax.
var entities = map[string]rune{
	"lt": '<', "LT": '<', "gt": '>', "GT": '>', "amp": '&', "AMP": '&', "quot": '"', "QUOT": '"', "apos": '\'',
	"Tab": '\t', "NewLine": '\n', "nbsp": ' ', "excl": '!', "num": '#', "dollar": '$', "percnt": '%',
	"lpar": '(', "rpar": ')', "ast": '*', "plus": '+', "comma": ',', "period": '.', "sol": '/', "colon": ':',
	"semi": ';', "equals": '=', "quest": '?', "commat": '@', "lsqb": '[', "lbrack": '[', "bsol": '\\',
	"rsqb": ']', "rbrack": ']', "lowbar": '_', "grave": '`', "DiacriticalGrave": '`',
	"lcub": '{', "lbrace": '{', "vert": '|', "verbar": '|', "rcub": '}', "rbrace": '}',
}

const longestEntity = len("&DiacriticalGrave;")

func readEntity(b []byte) (rune, int) {
	if len(b) < 3 {
		return 0, 0
	}
	if b[1] != '#' {
		if end := bytes.IndexByte(b[:min(len(b), longestEntity)], ';'); end > 0 {
			if r, ok := entities[string(b[1:end])]; ok {
				return r, end + 1
			}
		}
		return 0, 0
	}
	start, base := 2, byte(10)
	if b[2]|0x20 == 'x' {
		start, base = 3, 16
	}
	// Browsers allow any number of leading zeros, and no semicolon.
	r, n := number(b[start:], base, len(b))
	if n == 0 || r == 0 {
		return 0, 0
	}
	if end := start + n; end < len(b) && b[end] == ';' {
		n++
	}
	return r, start + n
}

// readBackslash decodes numeric escapes only: \n and the like are also Windows paths.
func readBackslash(b []byte) (rune, int) {
	if len(b) < 4 {
		return 0, 0
	}
	switch b[1] {
	case 'x':
		if c, n := number(b[2:], 16, 2); n == 2 {
			return rawByte | c, 4
		}
	case 'u':
		if r, n := number(b[2:], 16, 4); n == 4 {
			return r, 6
		}
		if r, n := number(b[3:], 16, len(b)); b[2] == '{' && n > 0 && 3+n < len(b) && b[3+n] == '}' {
			return r, n + 4
		}
	case '0', '1':
		if c, n := number(b[1:], 8, 3); n == 3 && textChar.has[byte(c)] {
			return c, 4
		}
	}
	return 0, 0
}

var jsonEscaping = escaping{"json", '\\', func(b []byte) (rune, int) {
	if len(b) < 2 {
		return 0, 0
	}
	if at := bytes.IndexByte([]byte(`"'\/bfnrt`), b[1]); at >= 0 {
		return rune("\"'\\/\b\f\n\r\t"[at]), 2
	}
	return readBackslash(b)
}}
