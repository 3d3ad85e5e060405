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
	// longProbe is the number of bytes from which noise hardly ever looks like text.
	longProbe = 20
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

// decode appends the bytes that src spells, and fails on a character that is
// neither in the alphabet nor a line end.
func (r *radix) decode(dst, src []byte) ([]byte, bool) {
	var pending, held uint
	for _, c := range src {
		if r.values[c] == 255 {
			if c == '\r' || c == '\n' {
				continue
			}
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
		// No run that is long enough can begin before this byte without covering it.
		if c := value[shortest-1]; !is(c, base64Char) && c != '\r' && c != '\n' {
			value = value[shortest:]
			continue
		}
		n := span(value, base64Char)
		if n < len(value) && value[n] < ' ' {
			n = wrappedLength(value)
		}
		if n >= shortest {
			e.encodedPieces(value[:n], shortest, "\n/")
		}
		value = value[min(n+1, len(value)):]
	}
}

// wrappedLength is the length of the run that b begins with. As in MIME and PEM,
// it goes on after a line of whole groups.
func wrappedLength(b []byte) (n int) {
	for {
		line := span(b[n:], base64Char)
		n += line
		next := bytes.TrimPrefix(b[n:], []byte("\r"))
		if line == 0 || line%4 != 0 || len(next) == 0 || next[0] != '\n' {
			return n
		}
		n = len(b) - len(next) + 1
	}
}

// encodedPieces reads the text behind run or, if there is none, behind its pieces,
// cut at each of the separators in turn.
func (e *Extractor) encodedPieces(run []byte, shortest int, separators string) {
	if len(run) < shortest || e.encodedRun(run) {
		return
	}
	for i := range len(separators) {
		if bytes.IndexByte(run, separators[i]) >= 0 {
			for piece := range bytes.SplitSeq(run, []byte{separators[i]}) {
				e.encodedPieces(piece, shortest, separators[i+1:])
			}
			return
		}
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

// mayStartText rejects most words at a glance. Base64 of text has capitals;
// names and hex identifiers have none.
func mayStartText(run []byte) bool {
	for _, c := range run {
		if 'A' <= c && c <= 'Z' {
			return true
		}
	}
	return false
}

// isText reports whether a probe is UTF-8 text. A long one may have one stray byte and a cut character.
func isText(probe []byte) bool {
	strays := len(probe) / longProbe
	for i := 0; i < len(probe); {
		if is(probe[i], textChar) {
			i++
			continue
		}
		_, size := utf8.DecodeRune(probe[i:])
		// In a short probe, two-byte characters arise by chance too easily to count as text.
		if size == 1 || size == 2 && len(probe) < longProbe {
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
