package list

import (
	"strings"
	"unicode"

	"weir/rules/hashes/digest"
)

const separators = "\t,;|"

// separatorOf returns the separator that line uses most outside quotes, or 0 if it has none.
func separatorOf(line string) byte {
	var counts [len(separators)]int
	quoted := false
	for i := range len(line) {
		if line[i] == '"' {
			quoted = !quoted
		} else if which := strings.IndexByte(separators, line[i]); which >= 0 && !quoted {
			counts[which]++
		}
	}
	best, most := byte(0), 0
	for which, count := range counts {
		if count > most {
			best, most = separators[which], count
		}
	}
	return best
}

// split appends the trimmed cells of row, and reports whether every quote was closed. Unlike
// encoding/csv it allows spaces around quotes and bare quotes within them, as abuse.ch's exports have.
func split(cells []string, row string, separator byte) (_ []string, closed bool) {
	switch separator {
	case 0:
		return append(cells, row), true
	case ' ':
		return append(cells, strings.Fields(row)...), true
	}
	for more := true; more; {
		var cell string
		if rest, quoted := strings.CutPrefix(strings.TrimLeft(row, " "), `"`); quoted {
			if cell, row, closed = cutQuoted(rest, separator); !closed {
				return append(cells, rest), false
			}
			_, row, more = strings.Cut(row, string(separator))
		} else {
			cell, row, more = strings.Cut(row, string(separator))
		}
		cells = append(cells, strings.TrimSpace(cell))
	}
	return cells, true
}

// cutQuoted cuts text at the first single quote mark that a separator or the end follows.
func cutQuoted(text string, separator byte) (cell, rest string, closed bool) {
	for i := 0; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		if strings.HasPrefix(text[i+1:], `"`) {
			i++
		} else if rest = strings.TrimLeft(text[i+1:], " "); rest == "" || rest[0] == separator {
			return strings.ReplaceAll(text[:i], `""`, `"`), rest, true
		}
	}
	return "", "", false
}

// parseHash reads a hash out of what surrounds it when it is pasted from a page, code or a spreadsheet.
func parseHash(text string) (digest.Digest, bool) {
	if len(text) < 2*digest.MD5.Size() {
		return digest.Digest{}, false
	}
	if d, ok := digest.Parse(text); ok {
		return d, true
	}
	if strings.HasSuffix(text, "...") || strings.HasSuffix(text, "…") { // shortened to fit a column
		return digest.Digest{}, false
	}
	return digest.Parse(strings.TrimPrefix(strings.TrimFunc(text, isDecoration), "0x"))
}

func isDecoration(r rune) bool {
	return r != '/' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// hexDigits is a table because comparisons mispredict on random digits.
var hexDigits = func() (table [256]int) {
	for _, digit := range "0123456789abcdefABCDEF" {
		table[digit] = 1
	}
	return table
}()

// longestHex is the length of the longest run of hexadecimal digits in text.
func longestHex(text string) (longest int) {
	run := 0
	for i := range len(text) {
		run = (run + 1) * hexDigits[text[i]]
		longest = max(longest, run)
	}
	return longest
}

// hashLike is the number of hexadecimal digits in a row that no word, date or size has.
const hashLike = 20

func whyNoHash(text string) string {
	switch length := longestHex(text); {
	case length < hashLike:
		return noHash
	case length == 32 || length == 40 || length == 64:
		return unplaced
	}
	return wrongLength
}
