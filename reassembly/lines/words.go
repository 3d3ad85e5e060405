package lines

import (
	"bytes"
	"strings"
	"unicode"

	"weir/reassembly/app"
	"weir/reassembly/packet"
)

// Trim returns a line without its ending.
func Trim(line []byte) []byte {
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return line
}

// HasPrefix reports whether text begins with prefix, in any case.
func HasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(string(text[:len(prefix)]), prefix)
}

const longestVerb = 16

// Verbs is a set of commands in upper case.
type Verbs map[string]string

// NewVerbs returns the set of the words in list.
func NewVerbs(list string) Verbs {
	verbs := Verbs{}
	for verb := range strings.FieldsSeq(list) {
		verbs[verb] = verb
	}
	return verbs
}

// Cut returns the command that text begins with, in any case, and what follows it. The verb is
// empty unless it is in the set and white space follows it.
func (v Verbs) Cut(text []byte) (verb string, rest []byte) {
	var upper [longestVerb]byte
	for i, c := range text[:min(len(text), longestVerb)] {
		switch {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			return v[string(upper[:i])], Trim(text[i+1:])
		case 'a' <= c && c <= 'z':
			c -= 'a' - 'A'
		case c < '-' || c > 'Z':
			return "", nil
		}
		upper[i] = c
	}
	return "", nil
}

// Begin reports whether text begins with a command of the set.
func (v Verbs) Begin(text []byte) bool {
	verb, _ := v.Cut(text)
	return verb != ""
}

// Code returns the three digits that a reply of FTP or SMTP begins with, or 0. more is set if its lines go on.
func Code(line []byte) (code int, more bool) {
	if len(line) < 4 || line[3] != ' ' && line[3] != '-' && line[3] != '\r' && line[3] != '\n' {
		return 0, false
	}
	for _, digit := range line[:3] {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		code = code*10 + int(digit-'0')
	}
	return code, line[3] == '-'
}

// WordedCode is Code for telling a protocol. It is 0 unless words follow, as they do not in a table of numbers.
func WordedCode(line []byte) int {
	if len(line) <= 4 || !unicode.IsLetter(rune(line[4])) && line[4] != '"' {
		return 0
	}
	code, _ := Code(line)
	return code
}

// AreCommands reports whether text is a few whole lines, unlike a segment from the middle of some document.
func AreCommands(text []byte) bool {
	const longest = 1024
	return len(text) <= longest && bytes.HasSuffix(text, []byte("\r\n"))
}

// Any reports whether a line of text passes the test.
func Any(text []byte, test func(line []byte) bool) bool {
	for line := range bytes.Lines(text) {
		if test(line) {
			return true
		}
	}
	return false
}

// Recogniser returns an app.Protocol's Recognise, which tries test with each side as the client.
func Recogniser(test func(client, server []byte) bool) func(*app.Opening) (packet.Side, bool) {
	return func(o *app.Opening) (packet.Side, bool) {
		for _, client := range [...]packet.Side{o.Client, o.Client.Peer()} {
			if test(o.Bytes[client], o.Bytes[client.Peer()]) {
				return client, true
			}
		}
		return 0, false
	}
}
