package fields

import "bytes"

// isJSON reports whether content begins as a JSON object, array or string that could hold text.
func isJSON(content []byte) bool {
	if len(content) < 2 {
		return false
	}
	if content[0] == '"' {
		return len(content) > 2 && (content[1] == '{' || content[1] == '[') && isString(content)
	}
	if content[0] != '{' && content[0] != '[' {
		return false
	}
	return bytes.IndexByte(content, '"') >= 0 || bytes.Contains(content, []byte("':")) || len(bytes.Trim(content, "[]{},.-0123456789nul ")) == 0
}

// isString reports whether content, which begins with a quote, is one string.
func isString(content []byte) bool { return stringEnd(content[1:], content[0]) == len(content)-2 }

// jsonCommentLength is the length of the comments, with the white space after each,
// that b begins with. Lenient parsers skip them.
func jsonCommentLength(b []byte) (n int) {
	for len(b) > n+1 && b[n] == '/' && (b[n+1] == '*' || b[n+1] == '/') {
		end := "\n"
		if b[n+1] == '*' {
			end = "*/"
		}
		_, rest, _ := bytes.Cut(b[n+2:], []byte(end))
		n = len(b) - len(rest) + spaceChar.span(rest)
	}
	return n
}

// json reads every key and string. It checks no grammar, so a truncated or sloppy
// document gives up its strings too; and if anything else stands between them,
// the document is also visited whole. It returns false if it read nothing.
func (e *Extractor) json(document []byte) bool {
	if !e.descend("json") {
		return false
	}
	outer := len(e.field.names)
	// Bit n of named says whether the container n levels up has pushed a key.
	var named uint64
	stray := false
	// Only where a key or value is due can an apostrophe begin a string.
	due := true
	for rest := document; len(rest) > 0; {
		n, wasDue := 1, due
		due = false
		switch c := rest[0]; {
		case c == '{' || c == '[':
			named, due = named<<1, true
		case c == '}' || c == ']':
			if named&1 != 0 {
				e.popName()
			}
			named >>= 1
		case c == ',' || c == ':':
			due = true
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			due = wasDue
		case c == '"' || c == '\'' && wasDue:
			stray = stray || c != '"'
			end := 1 + plainLength(rest[1:])
			plain := end == len(rest) || rest[end] == c
			if !plain {
				end += stringEnd(rest[end:], c)
			}
			text := rest[1:end]
			n = min(end+1, len(rest))
			n += spaceChar.span(rest[n:])
			isKey := n < len(rest) && rest[n] == ':'
			if isKey && named&1 != 0 {
				e.popName()
				named &^= 1
			}
			if plain {
				e.plain(text)
			} else {
				e.jsonString(text)
			}
			if isKey && len(e.field.names) < maxNameParts {
				e.pushName(text)
				named |= 1
			}
		case jsonCommentLength(rest) > 0:
			n, stray, due = jsonCommentLength(rest), true, wasDue
			e.encodedRuns(rest[:n])
		default:
			if n = literalLength(rest); n == 0 {
				n, stray = max(1, base64Char.span(rest)), true
				e.encodedRun(rest[:n])
			}
		}
		rest = rest[n:]
	}
	e.field.names = e.field.names[:outer]
	e.popStep()
	if stray {
		e.whole(document)
	}
	return true
}

// jsonString reads a string that is not plain.
func (e *Extractor) jsonString(text []byte) {
	if bytes.IndexByte(text, '\\') >= 0 {
		text = jsonEscaping.decode(e.buffer(len(text)), text)
	}
	e.once(text, asValue, (*Extractor).readValue)
}

// stringEnd returns the position of the closing quote, or len(b).
func stringEnd(b []byte, quote byte) int {
	for at := 0; ; at++ {
		next := bytes.IndexByte(b[at:], quote)
		if next < 0 {
			return len(b)
		}
		at += next
		backslashes := 0
		for backslashes < at && b[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

// literalLength is the length of the number, boolean or null that b begins with, or 0.
func literalLength(b []byte) int {
	if b[0] == '-' && len(b) > 1 && digit(b[1]) < 10 || digit(b[0]) < 10 {
		n := 1
		for n < len(b) && (digit(b[n]) < 10 || b[n] == '.' || b[n]|0x20 == 'e' || b[n-1]|0x20 == 'e' && (b[n] == '-' || b[n] == '+')) {
			n++
		}
		return n
	}
	for _, word := range [...]string{"true", "false", "null"} {
		if len(b) >= len(word) && string(b[:len(word)]) == word {
			return len(word)
		}
	}
	return 0
}
