package tokenizer

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

type kind int

const (
	letter kind = iota
	number
	space
	other
)

var contractions = [...]string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}

// pieceLength is the length of the first match in text of the pattern below, which package regexp
// cannot express. Text is UTF-8 and not empty.
//
//	's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
func pieceLength(text []byte) int {
	if text[0] == '\'' {
		for _, contraction := range contractions {
			if bytes.HasPrefix(text, []byte(contraction)) {
				return len(contraction)
			}
		}
	}
	end := 0
	if text[0] == ' ' && len(text) > 1 {
		if next, _ := firstKind(text[1:]); next != space {
			end = 1
		}
	}
	run, _ := firstKind(text[end:])
	last := 0
	for end < len(text) {
		next, size := firstKind(text[end:])
		if next != run {
			if run == space && last > 0 {
				return last // The last space goes with what follows.
			}
			break
		}
		last, end = end, end+size
	}
	return end
}

func firstKind(text []byte) (kind, int) {
	r, size := utf8.DecodeRune(text)
	switch {
	case unicode.IsLetter(r):
		return letter, size
	case unicode.IsNumber(r):
		return number, size
	case unicode.IsSpace(r):
		return space, size
	}
	return other, size
}
