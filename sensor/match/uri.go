package match

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"weir/reassembly/subject"
	"weir/rules/signature"
)

// splitTarget returns the host and port that a request's target names, if any, and the rest.
func splitTarget(request *subject.Request) (authority, rest []byte) {
	target := request.Target
	if string(request.Method) == "CONNECT" {
		return target, nil
	}
	if len(target) == 0 || target[0] == '/' {
		return nil, target
	}
	scheme, after, found := bytes.Cut(target, []byte("://"))
	if !found || bytes.ContainsAny(scheme, ":/?") {
		return nil, target
	}
	end := bytes.IndexAny(after, "/?#")
	if end < 0 {
		end = len(after)
	}
	return after[bytes.LastIndexByte(after[:end], '@')+1 : end], after[end:]
}

// isNormal is true only if appendURI would leave a target as it is.
func isNormal(target []byte) bool {
	path, _, _ := bytes.Cut(target, []byte("?"))
	return len(path) > 0 && path[0] == '/' && bytes.IndexByte(target, '%') < 0 && isPlainPath(path)
}

// pathBytes tells the bytes that may change in a path, and those that may if they follow a slash.
var pathBytes = func() (kinds [256]uint8) {
	for c := range kinds {
		if c == '%' || c == '\\' || c >= utf8.RuneSelf {
			kinds[c] = changes
		}
	}
	kinds['/'], kinds['.'] = changesAfterSlash|slash, changesAfterSlash
	return kinds
}()

const changes, changesAfterSlash, slash = 1, 2, 4

// isPlainPath is true only for a path that needs no change.
func isPlainPath(path []byte) bool {
	var found, previous uint8
	for _, c := range path {
		kind := pathBytes[c]
		found, previous = found|kind&(changes|previous>>1), kind
	}
	return found == 0 && (len(path) == 0 || path[0] != '.')
}

// appendURI appends a path and query as a lenient server would read them: with escapes undone
// once and, in the path only, with one plain slash between segments and no dot segments.
func appendURI(out, uri []byte) []byte {
	end := bytes.IndexAny(uri, "?#")
	if end < 0 {
		end = len(uri)
	}
	if isPlainPath(uri[:end]) {
		out = append(out, uri[:end]...)
	} else {
		start := len(out)
		out = appendDecodedPath(out, uri[:end])
		out = out[:start+len(withoutDotSegments(narrowed(out[start:])))]
	}
	return signature.AppendUnescaped(out, uri[end:], '+')
}

func appendDecodedPath(out, path []byte) []byte {
	afterSlash := false
	for i := 0; i < len(path); i++ {
		c := path[i]
		var code [2]byte
		if rest := path[i+1:]; c == '%' && len(rest) >= 5 && rest[0]|0x20 == 'u' && isHex(code[:], rest[1:5]) {
			c, i = nearestByte(rune(code[0])<<8|rune(code[1])), i+5
		} else if c == '%' && len(rest) >= 2 && isHex(code[:], rest[:2]) {
			c, i = code[0], i+2
		}
		isSlash := c == '/' || c == '\\'
		if !isSlash {
			out = append(out, c)
		} else if !afterSlash {
			out = append(out, '/')
		}
		afterSlash = isSlash
	}
	return out
}

func isHex(decoded, text []byte) bool {
	_, err := hex.Decode(decoded, text)
	return err == nil
}

// nearestByte returns the byte that Windows would take a character for, or "?".
func nearestByte(r rune) byte {
	switch {
	case r <= 0xff:
		return byte(r)
	case r == '\u2044' || r == '\u2215':
		return '/'
	case r == '\u2216':
		return '\\'
	}
	if parts := norm.NFKD.PropertiesString(string(r)).Decomposition(); len(parts) > 0 && parts[0] < utf8.RuneSelf {
		return parts[0]
	}
	return '?'
}

// narrowed turns each UTF-8 sequence, overlong ones too, into one byte, in place.
func narrowed(path []byte) []byte {
	out := path[:0]
	for i := 0; i < len(path); {
		c := path[i]
		if i++; c < utf8.RuneSelf {
			out = append(out, c)
			continue
		}
		missing := 0
		for c<<(missing+1)&0x80 != 0 {
			missing++
		}
		r, valid := rune(c&(0x3f>>missing)), 1 <= missing && missing <= 3
		for ; valid && missing > 0 && i < len(path) && !utf8.RuneStart(path[i]); missing, i = missing-1, i+1 {
			r = r<<6 | rune(path[i]&0x3f)
		}
		if valid && missing == 0 {
			out = append(out, nearestByte(r))
		} else if !valid || i < len(path) {
			out = append(out, '?')
		}
	}
	return out
}

// withoutDotSegments works in place. A path that ends in a dot segment ends without a slash, as in Suricata.
func withoutDotSegments(path []byte) []byte {
	out, rest, needsSlash := path[:0], path, false
	if len(rest) > 0 && rest[0] == '/' {
		rest, needsSlash = rest[1:], true
	}
	for more, afterDots := true, false; more; {
		var segment []byte
		segment, rest, more = bytes.Cut(rest, []byte("/"))
		isDots := string(segment) == "." || string(segment) == ".."
		if string(segment) == ".." {
			out = out[:max(bytes.LastIndexByte(out, '/'), 0)]
		}
		if !isDots && (more || len(segment) > 0 || !afterDots) {
			if needsSlash {
				out = append(out, '/')
			}
			out, needsSlash = append(out, segment...), true
		}
		afterDots = isDots
	}
	return out
}
