package fields

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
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
		start, end := wrappedChar.run(value, shortest)
		for lines := value[start:end]; len(lines) >= shortest; {
			n := wrappedLength(lines)
			e.encodedPieces(lines[:n], shortest, "\n/")
			lines = lines[min(n+1, len(lines)):]
		}
		value = value[end:]
	}
}

// wrappedLength is the length of the run that b begins with. As in MIME and PEM,
// it goes on after a line of whole groups.
func wrappedLength(b []byte) (n int) {
	for {
		line := base64Char.longSpan(b[n:])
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
		// Base64 of text has capitals; names and hex identifiers have none.
		if r.bits == 6 && !capitalChar.occursIn(run) || r.beginsAsNoise(run) {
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

// beginsAsNoise tells at a glance most of the runs whose probe would be refused.
func (r *radix) beginsAsNoise(run []byte) bool {
	if len(run) < 8 {
		return false
	}
	var word uint64
	var all byte
	for _, c := range (*[8]byte)(run) {
		word, all = word<<(r.bits%8)|uint64(r.values[c]), all|r.values[c]
	}
	if all == 255 {
		return slices.ContainsFunc(run[:8], func(c byte) bool { return r.values[c] == 255 && c > '\r' })
	}
	// The bytes begin at the top of the word, and each of these has a byte's top bit set for its kind.
	const tops = 0x8080808080808080
	word <<= 64 - 8*r.bits
	whole := uint64(tops) << (64 - 8*r.bits)
	high := word & whole
	lead := high & (word << 1)
	following := high &^ lead
	control := whole &^ (word | word<<1 | word<<2) & (word<<3 | ^(word << 4)) // 0 to 7, 16 to 31
	strays := control | following&^(high>>8) | lead&^(following<<8)&(whole<<8)
	allowed := min(len(run), probeLength) * int(r.bits) / 8 / longProbe
	return bits.OnesCount64(strays) > allowed && word>>32 != uint64(binary.BigEndian.Uint32(javaMagic))
}

// isText reports whether a probe is UTF-8 text. A long one may have one stray byte and a cut character.
func isText(probe []byte) bool {
	strays := len(probe) / longProbe
	for i := 0; i < len(probe); {
		if textChar.has[probe[i]] {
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
