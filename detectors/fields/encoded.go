package fields

import (
	"bytes"
	"unicode/utf8"
)

const (
	// minEncoded is the shortest whole value, and minEmbedded the shortest run
	// within one, tried as base64 or hex. Shorter words too often decode by chance.
	minEncoded  = 8
	minEmbedded = 12
	// probeLength is how much of a run is decoded to tell text from noise.
	probeLength = 32
)

// A radix is a binary-to-text encoding. The library decoders insist on one
// alphabet and on whole groups, which the applications under attack do not.
type radix struct {
	step   string
	bits   uint
	values *[256]byte
}

var (
	base64Values = alphabet(alphanumerics+"+/", alphanumerics+"-_")
	radixes      = [...]radix{{"hex", 4, &digits}, {"base64", 6, &base64Values}}
	javaMagic    = []byte("\xac\xed\x00\x05")
)

// decode appends the bytes that src spells, and fails on a character outside the alphabet.
func (r *radix) decode(dst, src []byte) ([]byte, bool) {
	var pending, held uint
	for _, c := range src {
		if r.values[c] == 255 {
			return dst, false
		}
		pending = pending<<r.bits | uint(r.values[c])
		if held += r.bits; held >= 8 {
			held -= 8
			dst = append(dst, byte(pending>>held))
		}
	}
	return dst, true
}

// encodedRuns reads the text behind each run of base64 or hex in value.
func (e *Extractor) encodedRuns(value []byte) {
	shortest := minEmbedded
	if unpadded := bytes.TrimRight(value, "="); len(unpadded) < minEmbedded && len(unpadded) < len(value) {
		shortest = minEncoded
	}
	for len(value) >= shortest {
		n := span(value, base64Char)
		if run := value[:n]; n >= shortest && !e.encodedRun(run) && bytes.IndexByte(run, '/') >= 0 {
			for segment := range bytes.SplitSeq(run, []byte("/")) {
				if len(segment) >= shortest {
					e.encodedRun(segment)
				}
			}
		}
		value = value[min(n+1, len(value)):]
	}
}

// encodedRun reads the text behind run, and reports whether there was any.
func (e *Extractor) encodedRun(run []byte) bool {
	if len(run) < minEncoded {
		return false
	}
	run = bytes.TrimPrefix(run, []byte("0x"))
	var space [probeLength]byte
	for i := range radixes {
		r := &radixes[i]
		// Decimal numbers are often the hex of something printable.
		if r.bits == 4 && (len(run) < 2*minEncoded || digit(run[0]) >= 16) {
			continue
		}
		if r.bits == 6 && !mayStartText(run) {
			continue
		}
		probe, ok := r.decode(space[:0], run[:min(len(run), probeLength)])
		if !ok || !isText(probe) && !bytes.HasPrefix(probe, javaMagic) || !e.descend(r.step) {
			continue
		}
		decoded, ok := r.decode(e.buffer(len(run)), run)
		if ok {
			e.value(decoded)
		}
		e.popStep()
		if ok {
			return true
		}
	}
	return false
}

// mayStartText rejects most words at a glance. Base64 of text has capitals
// among its first characters; names and hex identifiers have none.
func mayStartText(run []byte) bool {
	for _, c := range run[:min(len(run), 16)] {
		if 'A' <= c && c <= 'Z' {
			return true
		}
	}
	return false
}

// isText reports whether a probe is UTF-8 text. A long one may have one stray byte and a cut character.
func isText(probe []byte) bool {
	strays := len(probe) / 20
	for i := 0; i < len(probe); {
		if is(probe[i], textChar) {
			i++
			continue
		}
		_, size := utf8.DecodeRune(probe[i:])
		// Two-byte characters arise by chance too easily to count as text.
		if size < 3 {
			if i >= 12 && !utf8.FullRune(probe[i:]) {
				return true
			}
			if strays--; strays < 0 {
				return false
			}
		}
		i += size
	}
	return true
}
