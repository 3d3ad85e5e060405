package multipart

import (
	"bytes"
	"iter"
	"net/url"
)

// Parameter returns a copy of the named parameter of a Content-Type or
// Content-Disposition value, or nil. Unlike mime.ParseMediaType it accepts the
// duplicates, stray quotes and bare backslashes that servers accept.
func Parameter(header []byte, name string) []byte {
	for key, value := range parameters(header) {
		if bytes.EqualFold(key, []byte(name)) {
			return bytes.ReplaceAll(value, []byte(`\"`), []byte(`"`))
		}
	}
	return nil
}

// HasTwoBoundaries reports whether receivers may differ on which boundary a Content-Type value gives.
func HasTwoBoundaries(contentType []byte) bool {
	plain, extended := 0, 0
	for key := range parameters(contentType) {
		switch name, _, starred := bytes.Cut(key, []byte("*")); {
		case !bytes.EqualFold(name, []byte("boundary")):
		case starred:
			extended = 1 // RFC 2231 may spread it over several
		default:
			plain++
		}
	}
	return plain+extended > 1
}

func parameters(header []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for end := bytes.IndexAny(header, "=;"); end >= 0; end = bytes.IndexAny(header, "=;") {
			key, separator := bytes.TrimSpace(header[:end]), header[end]
			if header = header[end+1:]; separator == ';' {
				continue
			}
			var value []byte
			if value, header = cutValue(bytes.TrimLeft(header, " \t")); !yield(key, value) {
				return
			}
		}
	}
}

func cutValue(text []byte) (value, rest []byte) {
	if len(text) == 0 || text[0] != '"' {
		value, rest, _ = bytes.Cut(text, []byte(";"))
		return bytes.TrimSpace(value), rest
	}
	for i := 1; i < len(text); i++ {
		if text[i] == '"' && text[i-1] != '\\' {
			return text[1:i], text[i+1:]
		}
	}
	return text[1:], nil
}

// Filename returns the file name in a Content-Disposition value, or nil. It is not certain
// if only filename* gives it, which some servers do not know.
func Filename(disposition []byte) (name []byte, certain bool) {
	if name := Parameter(disposition, "filename"); len(name) > 0 {
		return name, true
	}
	// RFC 8187: charset'language'percent-encoded
	extended := bytes.SplitN(Parameter(disposition, "filename*"), []byte("'"), 3)
	name = extended[len(extended)-1]
	if decoded, err := url.PathUnescape(string(name)); err == nil && decoded != "" {
		return []byte(decoded), false
	}
	return name, false
}
