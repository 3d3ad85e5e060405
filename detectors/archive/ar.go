package archive

import (
	"bytes"
	"io"
	"strconv"
	"strings"
)

const arMagic = "!<arch>\n"

// walkAr reads Debian packages and static libraries, with the long names of GNU, Microsoft and BSD.
func walkAr(data []byte, b *Budget, visit Visitor) {
	const headerSize, nameEnd, sizeAt, sizeEnd, longestName = 60, 16, 48, 58, 1024
	var longNames []byte
	for rest := data[len(arMagic):]; len(rest) > 0; {
		if len(rest) < headerSize {
			b.skip(Damaged)
			return
		}
		name := strings.TrimSpace(string(rest[:nameEnd]))
		size, err := strconv.Atoi(strings.TrimSpace(string(rest[sizeAt:sizeEnd])))
		if err != nil || size < 0 {
			b.skip(Damaged)
			return
		}
		content, end := rest[headerSize:min(len(rest), headerSize+size)], io.EOF
		if len(content) < size {
			end = Damaged
		}
		rest = after(rest, headerSize+size+size%2)
		if length, ok := numberAfter(name, "#1/"); ok && length <= len(content) {
			name, content = string(content[:min(length, longestName)]), content[length:]
		} else if at, ok := numberAfter(name, "/"); ok {
			names := after(longNames, at)
			first, _, _ := bytes.Cut(names[:min(len(names), longestName)], []byte("\n"))
			name = string(first)
		} else if name == "//" {
			longNames = content
			continue
		}
		name, _, _ = strings.Cut(name, "\x00")
		if !b.offerStored(strings.TrimSuffix(name, "/"), content, end, visit) {
			return
		}
	}
}

func numberAfter(text, prefix string) (int, bool) {
	digits, found := strings.CutPrefix(text, prefix)
	n, err := strconv.Atoi(digits)
	return n, found && err == nil && n >= 0
}
