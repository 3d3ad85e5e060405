package signature

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
)

// transform appends a changed copy of in to out.
type transform func(out, in []byte) []byte

// view is a buffer after some transforms. Equal views of a Set are one value.
type view struct {
	buffer     Buffer
	transforms []transform
}

func init() {
	for name, t := range map[string]transform{
		"dotprefix":            func(out, in []byte) []byte { return append(append(out, '.'), in...) },
		"strip_whitespace":     func(out, in []byte) []byte { return squeeze(out, in, 0) },
		"compress_whitespace":  func(out, in []byte) []byte { return squeeze(out, in, 1) },
		"to_lowercase":         AppendLower,
		"to_uppercase":         func(out, in []byte) []byte { return flipCase(out, in, 'a') },
		"header_lowercase":     lowerHeaderNames,
		"strip_pseudo_headers": stripPseudoHeaders,
		"url_decode":           func(out, in []byte) []byte { return AppendUnescaped(out, in, ' ') },
		"to_md5":               func(out, in []byte) []byte { sum := md5.Sum(in); return append(out, sum[:]...) },
		"to_sha1":              func(out, in []byte) []byte { sum := sha1.Sum(in); return append(out, sum[:]...) },
		"to_sha256":            func(out, in []byte) []byte { sum := sha256.Sum256(in); return append(out, sum[:]...) },
	} {
		keywords[name] = bare(func(p *parser) error { return p.addTransform(name, t) })
	}
	keywords["xor"] = func(p *parser, value string) error {
		key, err := hex.DecodeString(unquoted(value))
		if err != nil || len(key) == 0 {
			return errors.New("needs a key in hexadecimal")
		}
		return p.addTransform("xor"+value, func(out, in []byte) []byte {
			for i, c := range in {
				out = append(out, c^key[i%len(key)])
			}
			return out
		})
	}
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// squeeze keeps the first keep bytes of each run of white space.
func squeeze(out, in []byte, keep int) []byte {
	run := 0
	for _, c := range in {
		if run++; !isSpace(c) {
			run = 0
		}
		if run <= keep {
			out = append(out, c)
		}
	}
	return out
}

// AppendLower appends in with its ASCII letters in lower case.
func AppendLower(out, in []byte) []byte { return flipCase(out, in, 'A') }

func flipCase(out, in []byte, first byte) []byte {
	out = slices.Grow(out, len(in))
	for _, c := range in {
		if c-first < 26 {
			c ^= 'a' - 'A'
		}
		out = append(out, c)
	}
	return out
}

func lowerHeaderNames(out, in []byte) []byte {
	for line := range bytes.Lines(in) {
		name, _, _ := bytes.Cut(line, []byte(":"))
		out = append(AppendLower(out, name), line[len(name):]...)
	}
	return out
}

func stripPseudoHeaders(out, in []byte) []byte {
	for line := range bytes.Lines(in) {
		if line[0] != ':' {
			out = append(out, line...)
		}
	}
	return out
}

// AppendUnescaped appends in with each valid %XX decoded, and with plus for each "+".
func AppendUnescaped(out, in []byte, plus byte) []byte {
	if plus == '+' && bytes.IndexByte(in, '%') < 0 {
		return append(out, in...)
	}
	for i := 0; i < len(in); i++ {
		c := in[i]
		if c == '+' {
			c = plus
		} else if c == '%' && i+2 < len(in) {
			var decoded [1]byte
			if _, err := hex.Decode(decoded[:], in[i+1:i+3]); err == nil {
				c, i = decoded[0], i+2
			}
		}
		out = append(out, c)
	}
	return out
}
