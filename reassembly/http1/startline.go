package http1

import (
	"bytes"
	"strings"
)

type requestLine struct{ method, target, protocol []byte }

// parseRequestLine accepts any token as a method, and blanks inside the target.
func parseRequestLine(line []byte) (requestLine, bool) {
	line = trimBlanks(line)
	last := len(line) - 1
	for stop := max(last-maxVersionLength, 0); last > stop && !isBlank(line[last]); {
		last--
	}
	if last <= 0 || !isBlank(line[last]) || versionLength(line[last+1:]) != len(line)-last-1 {
		return requestLine{}, false
	}
	parsed, ok := parseUnversioned(line[:last])
	parsed.protocol = line[last+1:]
	return parsed, ok
}

// withPlainBlanks returns a trimmed copy of a line, with blanks for all that a server may take for one (RFC 9112, section 3).
func withPlainBlanks(line []byte) []byte {
	line = bytes.Clone(line)
	for i, c := range line {
		if c == '\v' || c == '\f' || c == '\r' {
			line[i] = ' '
		}
	}
	return trimBlanks(line)
}

// parseUnversioned parses a method and a target alone.
func parseUnversioned(line []byte) (requestLine, bool) {
	end := 0
	for end < len(line) && isTokenByte(line[end]) {
		end++
	}
	if end == 0 || end < len(line) && !isBlank(line[end]) {
		return requestLine{}, false
	}
	parsed := requestLine{method: line[:end], target: trimBlanks(line[end:])}
	if string(parsed.method) == "CONNECT" {
		parsed.target, _, _ = bytes.Cut(parsed.target, []byte(" ")) // proxies read only the authority
	}
	return parsed, true
}

// parseFragment recognises a request line without a version: HTTP/0.9, or one that was cut.
func parseFragment(line []byte) (requestLine, bool) {
	parsed, ok := parseUnversioned(line)
	return parsed, ok && len(commonMethodEnding(parsed.method)) == len(parsed.method) &&
		bytes.HasPrefix(parsed.target, []byte("/")) && !bytes.HasSuffix(parsed.target, []byte(" RTSP/1.0"))
}

// findRequestLine also finds a request line glued to the end of a body.
func findRequestLine(line []byte) (requestLine, bool) {
	version := len(line) - len(" HTTP/1.1")
	if version < 0 || !bytes.HasPrefix(line[version:], []byte(" HTTP/1.")) {
		return parseRequestLine(line)
	}
	if space := bytes.LastIndexByte(line[:version], ' '); space > 0 {
		if method := commonMethodEnding(line[:space]); method != "" {
			line = line[space-len(method):]
		}
	}
	return parseRequestLine(line)
}

func commonMethodEnding(text []byte) string {
	for _, method := range [...]string{"GET", "POST", "HEAD", "PUT", "DELETE", "OPTIONS", "PROPPATCH", "PATCH", "CONNECT", "TRACE", "PROPFIND"} {
		if bytes.HasSuffix(text, []byte(method)) {
			return method
		}
	}
	return ""
}

type statusLine struct {
	protocol, text []byte
	status         int
}

func parseStatusLine(line []byte) (statusLine, bool) {
	version := versionLength(line)
	if version == 0 || version == len(line) || !isBlank(line[version]) {
		return statusLine{}, false
	}
	rest := trimBlanks(line[version:])
	status, digits := leadingNumber(rest, 10)
	return statusLine{line[:version], trimBlanks(rest[digits:]), int(status)}, digits == 3 && status >= 100
}

// findStatusLine also finds a status line glued to the end of a body.
func findStatusLine(line []byte) (statusLine, bool) {
	for {
		at := bytes.Index(line, []byte("HTTP/1."))
		if at < 0 {
			return statusLine{}, false
		}
		if parsed, ok := parseStatusLine(line[at:]); ok {
			return parsed, true
		}
		line = line[at+1:]
	}
}

const maxVersionLength = 16

// versionLength returns the length of the "HTTP/1.1" that text begins with, or 0.
func versionLength(text []byte) int {
	const name = "HTTP/"
	if len(text) <= len(name) || !isDigit(text[len(name)]) || !hasPrefixFold(text, name) {
		return 0
	}
	end := len(name)
	for end < min(len(text), maxVersionLength) && (isDigit(text[end]) || text[end] == '.') {
		end++
	}
	return end
}

// leadingNumber parses the digits that text begins with. An overflow counts as no digits.
func leadingNumber(text []byte, base int64) (value int64, digits int) {
	for _, c := range text {
		var digit int64
		switch {
		case isDigit(c):
			digit = int64(c - '0')
		case base == 16 && 'a' <= c|0x20 && c|0x20 <= 'f':
			digit = int64(c|0x20-'a') + 10
		default:
			return value, digits
		}
		if value >= 1<<58 {
			return 0, 0
		}
		value, digits = value*base+digit, digits+1
	}
	return value, digits
}

func hasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isTokenByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || strings.IndexByte("!#$%&'*+-.^_`|~", c) >= 0
}

// BeginsRequest reports whether data begins with a common method and a blank.
func BeginsRequest(data []byte) bool {
	method, _, found := bytes.Cut(data[:min(len(data), len("PROPPATCH "))], []byte(" "))
	return found && len(method) > 0 && len(commonMethodEnding(method)) == len(method)
}
