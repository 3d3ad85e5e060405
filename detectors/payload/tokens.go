package payload

import (
	"bytes"
	_ "embed"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A token is a word, a run of white space or one other character.
type token struct {
	// text identifies the spelling in lower case; all numbers share one, as do all identifiers.
	text uint32
	// shape is the character itself, or the kind or family of a word.
	shape      uint32
	start, end int32
}

// Shapes below 256 are characters.
const (
	shapeWord uint32 = 256 + iota
	shapeLetter
	shapeNumber
	shapeHexNumber
	shapeIdentifier
	shapeForeign
	shapeGarbled // not UTF-8, or what a lossy decoder left of it
	shapeComment
	shapeSplit // comes before a listed word that was written in pieces
	shapeStart
	shapeEnd
	shapePathStart
	shapeFilenameEnd
	shapeHandler // the first family: onclick, onerror
	shapeDunder  // __class__, __import__
	shapeListed  // the first family of lexicon.txt
)

// maxRepeat is how many times in a row one character counts.
const maxRepeat = 4

//go:embed lexicon.txt
var lexiconText string

// families maps the hash of a listed word to its shape.
var families = sync.OnceValue(func() *table {
	var words []entry
	shape := shapeListed - 1
	for line := range strings.Lines(lexiconText) {
		switch line[0] {
		case '#':
		case '[':
			shape++
		default:
			for word := range strings.FieldsSeq(line) {
				words = append(words, entry{hashWord([]byte(word)), shape})
			}
		}
	}
	return newTable(words)
})

// eventStems are the first four letters of the names of DOM events.
var eventStems = func() map[[4]byte]bool {
	stems := map[[4]byte]bool{}
	for stem := range strings.FieldsSeq(`abor acti afte anim auxc befo begi blur boun canc canp cell chan clic clos cont copy
		cuec data dblc deac drag drop dura empt ende erro filt fini focu form full gest gotp hash help inpu inva keyd keyp keyu
		load lose lost medi mess mous move mozf offl page past paus play poin pops prog prop rate read repe rese resi rowe rows
		scro sear secu seek sele show slot stal star stop stor subm susp time togg touc tran unha unlo volu wait webk whee`) {
		stems[[4]byte([]byte(stem))] = true
	}
	return stems
}()

// The kinds of character in a word.
const wordLetter, wordDigit = 1, 2

var wordKinds = func() (kinds [256]uint8) {
	for c := range byte(utf8.RuneSelf) {
		if isDigit(c) {
			kinds[c] = wordDigit
		} else if isLetter(c) || c == '_' {
			kinds[c] = wordLetter
		}
	}
	return kinds
}()

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }
func inWord(c byte) bool   { return wordKinds[c] != 0 }
func isSpace(c byte) bool  { return c == ' ' || '\t' <= c && c <= '\r' }

// hashWord is FNV-1a without regard to letter case.
func hashWord(word []byte) uint32 { return hashMore(2166136261, word) }

func hashMore(h uint32, word []byte) uint32 {
	for _, c := range word {
		h = hashByte(h, c)
	}
	return h
}

func hashByte(h uint32, c byte) uint32 { return (h ^ uint32(c|0x20)) * 16777619 }

// tokenize appends the tokens of value, between a start and an end mark.
func tokenize(tokens []token, value []byte) []token {
	listed := families()
	tokens = append(tokens, token{text: shapeStart, shape: shapeStart})
	for at := 0; at < len(value); {
		rest := value[at:]
		c := rest[0]
		text, shape, n := uint32(c), uint32(c), 1
		switch {
		case inWord(c):
			text, shape, n = readWord(rest, listed)
			if joined, length := readSplitWord(rest, n, listed); length > 0 {
				tokens = append(tokens, token{' ', shapeSplit, int32(at), int32(at)})
				text, n = joined, length
				shape = listed.get(joined)
			}
		case c >= 0x80:
			shape, n = readForeign(rest)
			text = shape
		case isSpace(c):
			for n < len(rest) && isSpace(rest[n]) {
				n++
			}
			text, shape = ' ', ' '
			if bytes.IndexByte(rest[:n], '\n') >= 0 {
				shape = '\n'
			}
		case c == '+' && at > 0 && len(rest) > 1 && inWord(value[at-1]) && inWord(rest[1]) && (!isDigit(value[at-1]) || !isDigit(rest[1])):
			// Some later form decoder may yet make this a space.
			text, shape = ' ', ' '
		case c == '/' && commentLength(rest) > 0:
			text, shape, n = ' ', shapeComment, commentLength(rest)
		case len(tokens) > maxRepeat && at >= maxRepeat && value[at-1] == c && bytes.Count(value[at-maxRepeat:at], rest[:1]) == maxRepeat:
			at++
			continue
		}
		tokens = append(tokens, token{text, shape, int32(at), int32(at + n)})
		at += n
	}
	return append(tokens, token{shapeEnd, shapeEnd, int32(len(value)), int32(len(value))})
}

// foreignShape folds the characters that servers are known to narrow to ASCII
// syntax. Full-width commas, colons and brackets are ordinary in East Asian text.
func foreignShape(r rune) uint32 {
	switch r {
	case utf8.RuneError:
		return shapeGarbled
	case '．', '／', '＼', '＜', '＞', '＇', '＂':
		return uint32(r - '．' + '.')
	case '∕':
		return '/'
	case '∖':
		return '\\'
	}
	return shapeForeign
}

func readForeign(b []byte) (shape uint32, n int) {
	r, n := utf8.DecodeRune(b)
	shape = foreignShape(r)
	for shape >= shapeWord && n < len(b) && b[n] >= utf8.RuneSelf {
		next, size := utf8.DecodeRune(b[n:])
		if foreignShape(next) != shape {
			break
		}
		n += size
	}
	return shape, n
}

// commentLength is the length of a leading /* comment */ of words alone, which
// stands for a space in SQL and scripts. Any other comment might hide an attack.
func commentLength(b []byte) int {
	if len(b) < 4 || b[1] != '*' {
		return 0
	}
	n := 2
	for n < len(b) && inWord(b[n]) {
		n++
	}
	if !bytes.HasPrefix(b[n:], []byte("*/")) {
		return 0
	}
	return n + 2
}

// readSplitWord recognises a listed word that quotes or escapes cut into pieces,
// as in w'h'oami or 'al'+'ert', given the first piece's length. Otherwise n is 0.
func readSplitWord(b []byte, first int, listed *table) (text uint32, n int) {
	const longest = 14
	if glueLength(b[first:]) == 0 {
		return 0, 0
	}
	h, letters := hashWord(b[:first]), first
	for at := first; letters < longest; {
		start := at + glueLength(b[at:])
		end := start
		for end < len(b) && isLetter(b[end]) {
			end++
		}
		if start == at || end == start {
			break
		}
		h, letters, at = hashMore(h, b[start:end]), letters+end-start, end
		if listed.get(h) != 0 && letters > 2 {
			text, n = h, end
		}
	}
	return text, n
}

// glueLength is the length of what a shell or script would drop between two pieces of a word.
func glueLength(b []byte) int {
	if len(b) < 2 {
		return 0
	}
	switch b[0] {
	case '\\', '^':
		return 1
	case '\'', '"', '`', '$':
		for _, glue := range [...]string{"''", `""`, "``", "$@", "$()", "'+'", `"+"`, "'.'", `"."`, "' '", "'||'", "'", `"`} {
			if len(b) > len(glue) && string(b[:len(glue)]) == glue && isLetter(b[len(glue)]) {
				return len(glue)
			}
		}
	}
	return 0
}

func readWord(b []byte, listed *table) (text, shape uint32, n int) {
	digits, text := 0, hashWord(nil)
	for _, c := range b {
		kind := wordKinds[c]
		if kind == 0 {
			break
		}
		n, digits, text = n+1, digits+int(kind/wordDigit), hashByte(text, c)
	}
	if digits == n {
		return shapeNumber, shapeNumber, n
	}
	word := b[:n]
	if family := listed.get(text); family != 0 {
		return text, family, n
	}
	switch {
	case n > 2 && word[0] == '0' && word[1]|0x20 == 'x':
		return shapeHexNumber, shapeHexNumber, n
	case isDigit(word[0]) && n-digits >= 3 && !slices.ContainsFunc(word[digits:], isDigit):
		// SQL needs no space after a number: 1union, /*!50000select.
		if listed.get(hashWord(word[digits:])) != 0 {
			return shapeNumber, shapeNumber, digits
		}
	}
	switch {
	case digits > 0 || n > 32:
		return shapeIdentifier, shapeIdentifier, n
	case n == 1:
		return text, shapeLetter, n
	case n >= 6 && word[0]|0x20 == 'o' && word[1]|0x20 == 'n' &&
		eventStems[[4]byte{word[2] | 0x20, word[3] | 0x20, word[4] | 0x20, word[5] | 0x20}]:
		return text, shapeHandler, n
	case n > 4 && string(word[:2]) == "__" && string(word[n-2:]) == "__":
		return text, shapeDunder, n
	}
	return text, shapeWord, n
}
