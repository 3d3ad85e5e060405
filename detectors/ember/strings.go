package ember

import "math/bits"

// minString is the length from which a run of bytes from 0x20 to 0x7f is a string.
const minString = 5

// stringCensus counts a file's strings, their characters, and the strings that match each pattern.
type stringCensus struct {
	index      *literalIndex
	strings    int
	characters [256]int
	matches    [patternCount]int
	// lastMatch holds the number of the last string that each pattern matched.
	lastMatch [patternCount]int
}

func (x *sums) strings(data []byte) {
	c := stringCensus{index: literals()}
	c.scan(data)
	characters, length := c.characters[0x20:0x80], 0
	for _, count := range characters {
		length += count
	}
	x.set(atStrings, float64(c.strings), ratio(length, c.strings), float64(length))
	for i, count := range characters {
		x[atStrings+3+i] = ratio(count, length)
	}
	x[atPatterns-1] = entropy(characters)
	for i, count := range c.matches {
		x[atPatterns+i] = float64(count)
	}
}

// scan finds the strings 64 bytes at a time, without a branch for each byte.
func (c *stringCensus) scan(data []byte) {
	var start int
	var carry uint64
	here := printable(data)
	for at := 0; at <= len(data); at += 64 {
		next := printable(data[min(at+64, len(data)):])
		// A bit of opens says that minString printable bytes start there. Its edges are where
		// a string starts, and then where fewer than minString of its bytes are left.
		opens := here & (here>>1 | next<<63) & (here>>2 | next<<62) & (here>>3 | next<<61) & (here>>4 | next<<60)
		for edges := opens ^ (opens<<1 | carry); edges != 0; edges &= edges - 1 {
			if bit := bits.TrailingZeros64(edges); opens>>bit&1 != 0 {
				start = at + bit
			} else {
				c.add(data[start : at+bit+minString-1])
			}
		}
		here, carry = next, opens>>63
	}
}

// printable returns a bit for each of the first 64 bytes that is from 0x20 to 0x7f.
func printable(data []byte) uint64 {
	if len(data) < 64 {
		var padded [64]byte
		copy(padded[:], data)
		data = padded[:]
	}
	b := (*[64]byte)(data)
	return eight(b[0:]) | eight(b[8:])<<8 | eight(b[16:])<<16 | eight(b[24:])<<24 |
		eight(b[32:])<<32 | eight(b[40:])<<40 | eight(b[48:])<<48 | eight(b[56:])<<56
}

func eight(b []byte) uint64 {
	w := le.Uint64(b)
	// Bit 7 is clear and bit 6 or 5 set. The product gathers each byte's answer in the top byte.
	return (w<<1 | w<<2) &^ w & 0x8080808080808080 * 0x0002040810204081 >> 56
}

func (c *stringCensus) add(s []byte) {
	c.strings++
	counts := &c.characters
	colons, dashes, dots := counts[':'], counts['-'], counts['.']
	for at := 0; ; at++ {
		if at = c.index.next(s, at, counts); at < 0 {
			break
		}
		c.tryLiterals(s, at)
	}
	for _, character := range s[len(s)-prefixSize+1:] {
		counts[character]++
	}
	if colons != counts[':'] || dashes != counts['-'] || dots != counts['.'] || len(s) >= minWallet {
		c.tryShapes(s, counts[':']-colons, counts['-']-dashes, counts['.']-dots)
	}
}

func (c *stringCensus) match(pattern int) {
	if c.lastMatch[pattern] != c.strings {
		c.lastMatch[pattern] = c.strings
		c.matches[pattern]++
	}
}
