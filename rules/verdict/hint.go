package verdict

import (
	"slices"
	"strings"
)

// secretNames are what secrets go by, also within a word.
var secretNames = strings.Fields("pass pwd psw secret token key auth sess cookie cred bearer jwt sig csrf xsrf otp code card cvv ssn")

// The lengths from which a run may be a token or a card number.
const tokenLength, cardLength = 20, 12

// hintsAtSecret reports whether text names a secret, or has a run that is long enough to be one.
// A regular expression would be too slow for a flood of attacks.
func hintsAtSecret(text string) bool {
	text = strings.ToLower(text)
	if slices.ContainsFunc(secretNames, func(name string) bool { return strings.Contains(text, name) }) {
		return true
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !inWord(r) }) {
		if word == "pw" || word == "pin" || strings.HasSuffix(word, "sid") {
			return true
		}
	}
	return hasRun(text, cardLength, isDigit) || hasRun(text, tokenLength, func(r rune) bool { return inWord(r) || strings.ContainsRune("+/=-", r) })
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
func inWord(r rune) bool  { return isDigit(r) || 'a' <= r && r <= 'z' || r == '_' }

func hasRun(text string, length int, member func(rune) bool) bool {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !member(r) }) {
		if len(run) >= length {
			return true
		}
	}
	return false
}
