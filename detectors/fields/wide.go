package fields

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// wideEncodings are those that JSON and XML parsers tell from a document's first bytes.
var wideEncodings = [...]struct {
	encoding.Encoding
	// mark is the byte-order mark, and ascii the position of the one byte that an ASCII character fills.
	mark  []byte
	ascii int
}{
	{utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), []byte("\xff\xfe\x00\x00"), 0},
	{utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), []byte("\x00\x00\xfe\xff"), 3},
	{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), []byte("\xff\xfe"), 0},
	{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), []byte("\xfe\xff"), 1},
}

// wideDocument returns body in UTF-8 if it is JSON or XML in UTF-16 or UTF-32, and otherwise nil.
func wideDocument(body []byte) []byte {
	for i := range wideEncodings {
		w := &wideEncodings[i]
		content, width := bytes.TrimPrefix(body, w.mark), len(w.mark)
		first := content
		for len(first) >= width && bytes.Count(first[:width], []byte{0}) == width-1 {
			if c := first[w.ascii]; c == '{' || c == '[' || c == '<' {
				document, _ := w.NewDecoder().Bytes(content) // what is invalid is replaced
				return document
			} else if !spaceChar.has[c] {
				break
			}
			first = first[width:]
		}
	}
	return nil
}
