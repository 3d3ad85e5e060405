package ember

import "bytes"

// minWallet is the length of the shortest Bitcoin address.
const minWallet = 26

// tryShapes matches the patterns that have no fixed text, where s has the punctuation that they need.
func (c *stringCensus) tryShapes(s []byte, colons, dashes, dots int) {
	if dots >= 3 && around(s, '.', isIPv4) {
		c.match(patternIPv4)
	}
	if colons >= 2 && around(s, ':', isIPv6) {
		c.match(patternIPv6)
	}
	if colons >= 1 && around(s, ':', isPath) {
		c.match(patternPath)
	}
	if colons+dashes >= 5 && (around(s, ':', isMAC) || around(s, '-', isMAC)) {
		c.match(patternMAC)
		c.match(patternEmail)
	}
	if hasWallet(s) {
		c.match(patternWallet)
	}
}

// around says whether a shape stands in s with some mark as its first one.
func around(s []byte, mark byte, is func(s []byte, mark int) bool) bool {
	for at := 0; ; at++ {
		skip := bytes.IndexByte(s[at:], mark)
		if skip < 0 {
			return false
		}
		if at += skip; is(s, at) {
			return true
		}
	}
}

// peek returns s[at], or 0 outside s.
func peek(s []byte, at int) byte {
	if uint(at) >= uint(len(s)) {
		return 0
	}
	return s[at]
}

func isDigit(c byte) bool { return c-'0' < 10 }

func isHex(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 6 }

func isWord(s []byte, at int) bool {
	c := peek(s, at)
	return isDigit(c) || (c|0x20)-'a' < 26 || c == '_'
}

// number returns the length of the word that begins at s[at] and runs in the direction of step.
// It is 0 unless the word is made of at most limit such digits.
func number(s []byte, at, step, limit int, digit func(byte) bool) int {
	length := 0
	for length < limit && digit(peek(s, at+step*length)) {
		length++
	}
	if isWord(s, at+step*length) {
		return 0
	}
	return length
}

func isIPv4(s []byte, dot int) bool {
	at := dot - number(s, dot-1, -1, 3, isDigit)
	for octet := range 4 {
		length := number(s, at, 1, 3, isDigit)
		if length == 0 || length == 3 && string(s[at:at+3]) > "255" || octet < 3 && peek(s, at+length) != '.' {
			return false
		}
		at += length + 1
	}
	return true
}

// isIPv6 looks for the least that the makers' expression accepts: a group and "::" before
// a word, or a word before two groups.
func isIPv6(s []byte, colon int) bool {
	if peek(s, colon+1) == ':' {
		return number(s, colon-1, -1, 4, isHex) > 0 && isWord(s, colon+2)
	}
	first := number(s, colon+1, 1, 4, isHex)
	return first > 0 && isWord(s, colon-1) && peek(s, colon+1+first) == ':' && number(s, colon+2+first, 1, 4, isHex) > 0
}

func isPath(s []byte, colon int) bool {
	return peek(s, colon-1) == 'C' && peek(s, colon+1) == '/' && !isWord(s, colon-2)
}

func isMAC(s []byte, mark int) bool {
	for pair := range 6 {
		at := mark - 2 + 3*pair
		if after := peek(s, at+2); number(s, at, 1, 2, isHex) != 2 || pair < 5 && after != ':' && after != '-' {
			return false
		}
	}
	return !isWord(s, mark-3)
}

// isBase58 tests a character below 0x80 against the digits and letters other than 0, I, O and l.
func isBase58(c byte) bool {
	set := [2]uint64{0x03fe_0000_0000_0000, 0x07ff_effe_07ff_7dfe}
	return set[c>>6&1]>>(c&63)&1 != 0
}

// hasWallet looks for a 1 or 3 that starts minWallet characters of base 58.
func hasWallet(s []byte) bool {
	for start := 0; start+minWallet <= len(s); {
		// Reading the window backwards lets one wrong character rule out most of it.
		at := start + minWallet - 1
		for at >= start && isBase58(s[at]) {
			at--
		}
		if at >= start {
			start = at + 1
			continue
		}
		for ; s[start] != '1' && s[start] != '3'; start++ {
			if !isBase58(peek(s, start+minWallet)) {
				break
			}
		}
		if s[start] == '1' || s[start] == '3' {
			return true
		}
		start += minWallet + 1
	}
	return false
}
