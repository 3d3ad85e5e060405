package fields

import (
	"math/bits"
	"strings"
	"unicode/utf8"
)

// block is how many bytes are looked at together.
const block = 64

// A charSet holds some of ASCII, and all other bytes or none. Vector code reads the first two fields.
type charSet struct {
	// Bit n of nibbles[i] says whether it holds the character n*16 + i.
	nibbles [16]byte
	// high is all ones if it holds the bytes beyond ASCII.
	high uint64
	has  [256]bool
}

const (
	alphanumerics = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	spaces        = " \t\r\n\v\f"
)

var (
	capitalChar = setOf(alphanumerics[:26])
	wordChar    = setOf(alphanumerics + "_")
	plainChar   = setOf(alphanumerics + "_-")
	nameChar    = setOf(alphanumerics + "_-.[]%$:@") // usual in a parameter's name
	hostChar    = setOf(alphanumerics + "_-.:")      // usual in a URL's host and port
	base64Char  = setOf(alphanumerics + "_-+/")      // either alphabet
	wrappedChar = setOf(alphanumerics + "_-+/\r\n")  // the same in lines
	spaceChar   = setOf(spaces)
	commentChar = setOf("/-#") // may begin a comment
	controlChar = setWhere(func(c byte) bool { return c < ' ' && !spaceChar.has[c] })
	fillerChar  = setWhere(func(c byte) bool { return controlChar.has[c] || commentChar.has[c] })
	textChar    = setWhere(func(c byte) bool { return ' ' <= c && c <= '~' || spaceChar.has[c] })
	// wordsChar is usual in a name that people read.
	wordsChar = setWhere(func(c byte) bool { return nameChar.has[c] || c == ' ' || c == '+' || c >= utf8.RuneSelf })
)

func setOf(members string) charSet {
	return setWhere(func(c byte) bool { return strings.IndexByte(members, c) >= 0 })
}

func setWhere(holds func(c byte) bool) (s charSet) {
	for c := range s.has {
		s.has[c] = holds(byte(min(c, utf8.RuneSelf)))
		if s.has[c] && c < utf8.RuneSelf {
			s.nibbles[c%16] |= 1 << (c / 16)
		} else if s.has[c] {
			s.high = 1<<block - 1
		}
	}
	return s
}

func (s *charSet) membersOneByOne(b []byte) (members uint64) {
	for i := min(len(b), block) - 1; i >= 0; i-- {
		if members <<= 1; s.has[b[i]] {
			members |= 1
		}
	}
	return members
}

// span is the length of the longest prefix of b that is in the set. It suits those that are short.
func (s *charSet) span(b []byte) int {
	for i, c := range b {
		if !s.has[c] {
			return i
		}
	}
	return len(b)
}

// longSpan is span for prefixes of more than a few bytes.
func (s *charSet) longSpan(b []byte) int {
	for at := 0; ; at += block {
		if others := ^s.members(b[at:]); others != 0 {
			return at + bits.TrailingZeros64(others)
		}
	}
}

func (s *charSet) occursIn(b []byte) bool {
	for at := 0; at < len(b); at += block {
		if s.members(b[at:]) != 0 {
			return true
		}
	}
	return false
}

// count is the number of members in b.
func (s *charSet) count(b []byte) (n int) {
	for at := 0; at < len(b); at += block {
		n += bits.OnesCount64(s.members(b[at:]))
	}
	return n
}

// run finds the first run of at least shortest members, which is less than a block.
// If there is none, it gives an empty one at the end of b.
func (s *charSet) run(b []byte, shortest int) (start, end int) {
	for at := 0; at+shortest <= len(b); {
		members := s.members(b[at:])
		starts := members
		for length := 1; length < shortest; length *= 2 {
			starts &= starts >> (min(length, shortest-length) % block)
		}
		if starts != 0 {
			start = at + bits.TrailingZeros64(starts)
			return start, start + s.longSpan(b[start:])
		}
		at += block - bits.LeadingZeros64(^members)
	}
	return len(b), len(b)
}

// IsPlain reports whether value holds only ASCII letters, digits, underscores and single hyphens.
func IsPlain(value []byte) bool { return plainLength(value) == len(value) }

// plainLength is the length of the longest prefix of b that is plain.
func plainLength(b []byte) int {
	for at := 0; ; at += block {
		for others := ^wordChar.members(b[at:]); others != 0; others &= others - 1 {
			if i := at + bits.TrailingZeros64(others); i == len(b) || b[i] != '-' || i > 0 && b[i-1] == '-' {
				return i
			}
		}
	}
}

// digit returns the value of c as a digit in bases up to 16, and 255 if it is none.
func digit(c byte) byte { return digits[c] }

var digits = alphabet("0123456789abcdef", "0123456789ABCDEF")

// alphabet maps each byte to its position in one of the spellings, or to 255.
func alphabet(spellings ...string) (table [256]byte) {
	for c := range table {
		table[c] = 255
	}
	for _, spelling := range spellings {
		for position, c := range []byte(spelling) {
			table[c] = byte(position)
		}
	}
	return table
}

// number reads up to most digits from the start of b. Values beyond Unicode saturate.
func number(b []byte, base byte, most int) (value rune, length int) {
	for length < min(len(b), most) && digit(b[length]) < base {
		value = min(value*rune(base)+rune(digit(b[length])), 1<<21)
		length++
	}
	return value, length
}
