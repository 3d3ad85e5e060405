package pdf

import "bytes"

// The classes of bytes, from ISO 32000-1, section 7.2.2.
const (
	regular = iota
	space
	delimiter
)

var classes = func() (table [256]byte) {
	for _, c := range []byte("\x00\t\n\f\r ") {
		table[c] = space
	}
	for _, c := range []byte("()<>[]{}/%") {
		table[c] = delimiter
	}
	return table
}()

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// skipSpace returns the first offset from at that is neither white space nor in a comment.
func skipSpace(data []byte, at int) int {
	for ; at < len(data); at++ {
		if c := data[at]; c == '%' {
			for at+1 < len(data) && data[at+1] != '\n' && data[at+1] != '\r' {
				at++
			}
		} else if classes[c] != space {
			break
		}
	}
	return at
}

// token returns the bounds of the next token, which are equal at the end of data.
func token(data []byte, at int) (start, end int) {
	if start = skipSpace(data, at); start >= len(data) {
		return len(data), len(data)
	}
	end = start + 1
	switch c := data[start]; {
	case c == '/' || classes[c] == regular:
		for end < len(data) && classes[data[end]] == regular {
			end++
		}
	case c == '(':
		for depth := 1; end < len(data) && depth > 0; end++ {
			switch data[end] {
			case '\\':
				end++
			case '(':
				depth++
			case ')':
				depth--
			}
		}
	case (c == '<' || c == '>') && end < len(data) && data[end] == c:
		end++
	case c == '<':
		if i := bytes.IndexByte(data[end:], '>'); i >= 0 {
			return start, end + i + 1
		}
		end = len(data)
	}
	return start, min(end, len(data))
}

// span returns the bounds of the next value: a token, a reference, or a whole array or dictionary.
// onName, if set, is shown each name. whole is false for a container that is never closed.
func span(data []byte, at int, onName func([]byte)) (start, end int, whole bool) {
	start, end = token(data, at)
	if start < end && (isDigit(data[start]) || data[start] == '+') {
		return start, referenceEnd(data, end), true
	}
	// A bit for each open container, set for a dictionary. A bracket of the other kind closes nothing.
	var open uint64
	for from, depth := start, 0; from < end; from, end = token(data, end) {
		switch c := data[from]; {
		case c == '/':
			if onName != nil {
				onName(data[from+1 : end])
			}
		case c == '[':
			open, depth = open<<1, depth+1
		case c == '<' && end-from == 2 && data[from+1] == '<':
			open, depth = open<<1|1, depth+1
		case depth > 0 && (c == ']' && open&1 == 0 || c == '>' && end-from == 2 && open&1 == 1):
			open, depth = open>>1, depth-1
		case depth > 0 && (c == 'o' || c == 's') && (string(data[from:end]) == "obj" || string(data[from:end]) == "stream"):
			return start, from, false
		}
		if depth == 0 {
			return start, end, true
		}
	}
	return start, end, start == end
}

// referenceEnd returns the end of the reference whose first number ends at at, or at if there is none.
func referenceEnd(data []byte, at int) int {
	generation := skipSpace(data, at)
	end := generation
	for end < len(data) && isDigit(data[end]) {
		end++
	}
	if r := skipSpace(data, end); end > generation && r < len(data) && data[r] == 'R' {
		return r + 1
	}
	return at
}

// integer reads the number that text starts with. Large ones saturate, with room left to add and multiply two.
func integer(text []byte) (n int, ok bool) {
	sign := 1
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		sign, text = int(','-int8(text[0])), text[1:]
	}
	for _, c := range text {
		if !isDigit(c) {
			break
		}
		n, ok = min(n*10+int(c-'0'), 1<<31-1), true
	}
	return sign * n, ok
}

func unhex(c byte) (value byte, ok bool) {
	if isDigit(c) {
		return c - '0', true
	}
	return c | 0x20 - 'a' + 10, c|0x20-'a' < 6
}

// hexByte reads two hexadecimal digits at an offset.
func hexByte(text []byte, at int) (value byte, ok bool) {
	if at+2 > len(text) {
		return 0, false
	}
	high, okHigh := unhex(text[at])
	low, okLow := unhex(text[at+1])
	return high<<4 | low, okHigh && okLow
}

// decodeName undoes the #xx escapes of a name, given without its slash.
func decodeName(name []byte) []byte {
	if bytes.IndexByte(name, '#') < 0 {
		return name
	}
	plain := make([]byte, 0, len(name))
	for i := 0; i < len(name); i++ {
		c := name[i]
		if escaped, ok := hexByte(name, i+1); c == '#' && ok {
			c, i = escaped, i+2
		}
		plain = append(plain, c)
	}
	return plain
}

// decodeHex reads up to the closing bracket, and passes over all that is no digit.
func decodeHex(text []byte) []byte {
	text, _, _ = bytes.Cut(text, []byte(">"))
	plain, digits := make([]byte, 0, len(text)/2+1), 0
	for _, c := range text {
		if value, ok := unhex(c); ok {
			if digits++; digits%2 == 1 {
				plain = append(plain, value<<4)
			} else {
				plain[len(plain)-1] |= value
			}
		}
	}
	return plain
}

// decodeString returns the bytes of a literal or hexadecimal string token.
func decodeString(text []byte) []byte {
	if text[0] == '<' {
		return decodeHex(text[1:])
	}
	text = bytes.TrimSuffix(text[1:], []byte(")"))
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			var size int
			if c, size = unescape(text[i+1:]); text[i+1] == '\r' || text[i+1] == '\n' {
				i += size
				continue
			}
			i += size
		}
		plain = append(plain, c)
	}
	return plain
}

// unescape reads what follows a backslash. Strings of PDF and of JavaScript agree on these escapes.
func unescape(text []byte) (c byte, size int) {
	for size < min(3, len(text)) && text[size]-'0' < 8 {
		c, size = c<<3|(text[size]-'0'), size+1
	}
	if size > 0 {
		return c, size
	}
	if hasPrefix(text, "\r\n") {
		return '\n', 2
	}
	if i := bytes.IndexByte([]byte("nrtbf"), text[0]); i >= 0 {
		return "\n\r\t\b\f"[i], 1
	}
	return text[0], 1
}
