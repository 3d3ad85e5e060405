package subject

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text turns bytes from traffic into valid UTF-8. Other bytes are written as \xNN,
// since a replacement character would lose evidence.
func Text(raw []byte) string { return escape(string(raw), func(rune) bool { return true }) }

// Printable makes text safe for a terminal: it escapes control and invisible characters too.
func Printable(text string) string { return escape(text, unicode.IsPrint) }

func escape(text string, keep func(rune) bool) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case keep(r):
			out.WriteString(text[:size])
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		text = text[size:]
	}
	return out.String()
}
