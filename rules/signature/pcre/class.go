package pcre

import (
	"strconv"
	"strings"
)

// byteSet has a bit for each byte.
type byteSet [4]uint64

var allBytes = byteSet{}.negated()

func (s *byteSet) has(c byte) bool { return s[c>>6]>>(c&63)&1 != 0 }

func (s *byteSet) addRange(low, high byte) {
	for c := int(low); c <= int(high); c++ {
		s[c>>6] |= 1 << (c & 63)
	}
}

func (s byteSet) union(t byteSet) byteSet {
	return byteSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}

func (s byteSet) negated() byteSet { return byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

// folded adds the other case of each ASCII letter.
func (s byteSet) folded() byteSet {
	const capitals, toLower = (1<<26 - 1) << ('A' - 64), 'a' - 'A'
	s[1] |= s[1]&capitals<<toLower | s[1]>>toLower&capitals
	return s
}

// ranges returns the set of the bytes from each even one of bounds to the next.
func ranges(bounds string) (s byteSet) {
	for i := 0; i < len(bounds); i += 2 {
		s.addRange(bounds[i], bounds[i+1])
	}
	return s
}

func setOf(c byte, fold bool) (s byteSet) {
	if s.addRange(c, c); fold {
		return s.folded()
	}
	return s
}

var (
	wordBytes  = ranges("09AZaz__")
	notNewline = ranges("\n\n").negated()
	shorthands = [...]byteSet{ranges("09"), ranges("\t\r  "), wordBytes, ranges("\t\t  \xa0\xa0"), ranges("\n\r\x85\x85")}
	// posixClasses holds bounds for ranges.
	posixClasses = map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "ascii": "\x00\x7f", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
		"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ", "upper": "AZ", "word": "09AZaz__", "xdigit": "09AFaf",
	}
)

// shorthand returns the bytes of a class such as \d.
func shorthand(letter byte) (s byteSet, ok bool) {
	switch i := strings.IndexByte("dswhvDSWHV", letter); {
	case i < 0:
		return s, false
	case i < len(shorthands):
		return shorthands[i], true
	default:
		return shorthands[i-len(shorthands)].negated(), true
	}
}

// class reads what follows a "[".
func (p *parser) class() (set byteSet) {
	negated := p.accept("^")
	for first := true; p.err == nil && (first || !p.accept("]")); first = false {
		low, named, isNamed := p.classItem()
		if isNamed {
			set = set.union(named)
			continue
		}
		high := low
		if !strings.HasPrefix(p.rest, "-]") && p.accept("-") {
			if high, _, isNamed = p.classItem(); isNamed || high < low {
				p.fail("a range in a class does not rise from one byte to another")
			}
		}
		set.addRange(low, high)
	}
	if p.fold {
		set = set.folded()
	}
	if negated {
		return set.negated()
	}
	return set
}

// classItem reads a byte or a named set of a class.
func (p *parser) classItem() (c byte, named byteSet, isNamed bool) {
	if name := p.take("[:", posixClass); name != "" {
		name, negated := strings.CutPrefix(name, "^")
		if named = ranges(posixClasses[name]); named == (byteSet{}) {
			p.fail("there is no class [:%s:]", name)
		}
		if p.fold {
			named = named.folded()
		}
		if negated {
			named = named.negated()
		}
		return 0, named, true
	}
	if c = p.next(); c != '\\' {
		return c, named, false
	}
	if c = p.next(); c == 'b' {
		return '\b', named, false
	}
	if named, isNamed = shorthand(c); isNamed {
		return 0, named, true
	}
	return p.escapedByte(c), named, false
}

// escapedByte returns the byte that a backslash, c and what follows stand for.
func (p *parser) escapedByte(c byte) byte {
	if i := strings.IndexByte("aefnrt", c); i >= 0 {
		return "\a\x1b\f\n\r\t"[i]
	}
	switch {
	case c == 'x' && p.accept("{"):
		var digits string
		digits, p.rest, _ = strings.Cut(p.rest, "}")
		value, err := strconv.ParseUint(digits, 16, 8)
		if err != nil {
			p.fail(`\x{%s} is not a byte`, digits)
		}
		return byte(value)
	case c == 'x':
		return p.digits(0, 16)
	case '0' <= c && c <= '7':
		return p.digits(int(c-'0'), 8)
	case c == 'c':
		return strings.ToUpper(string(rune(p.next())))[0] ^ 0x40
	case isLetter(c):
		p.fail(`\%c is not supported`, c)
	}
	return c
}

// digits reads up to two more digits of value.
func (p *parser) digits(value, base int) byte {
	for range min(2, len(p.rest)) {
		digit, err := strconv.ParseUint(p.rest[:1], base, 8)
		if err != nil {
			break
		}
		value, p.rest = value*base+int(digit), p.rest[1:]
	}
	if value > 0xff {
		p.fail("the octal number %o is not a byte", value)
	}
	return byte(value)
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
