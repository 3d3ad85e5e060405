package pcre

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// translator rewrites a PCRE pattern in the library's dialect, and refuses what that lacks.
type translator struct {
	rest                string
	out                 strings.Builder
	ungreedy, strictEnd bool
	refers              bool
	looksAhead          bool
	groups, depth       int
	// atoms are those outside all groups. whole is set if no part of the pattern can be taken alone.
	atoms []atom
	whole bool
	err   error
}

var (
	repeatCount  = regexp.MustCompile(`^\{\d+(?:,\d*)?\}`)
	groupOpening = regexp.MustCompile(`^\?(?:[:=!>]|<[=!]|[imsx]*(?:-[imsx]*)?[:)]|#[^)]*\)|\(\d+\))`)
	namedGroup   = regexp.MustCompile(`^\?(?:P?<(\w+)>|'(\w+)')`)
	namedAgain   = regexp.MustCompile(`^\?P=(\w+)\)`)
	reference    = regexp.MustCompile(`^(?:[gk]\{(-?\w+)\}|g(-?\d+)|k<(\w+)>|k'(\w+)')`)
	posixClass   = regexp.MustCompile(`^\[:\^?[a-z]+:\]`)
)

func (t *translator) fail(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
	t.rest = ""
}

func (t *translator) next() byte {
	if t.rest == "" {
		t.fail("the pattern ends too soon")
		return 0
	}
	c := t.rest[0]
	t.rest = t.rest[1:]
	return c
}

func (t *translator) accept(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

// take passes over a match of form, and returns it with whichever of its groups matched.
func (t *translator) take(form *regexp.Regexp) (whole, group string) {
	match := form.FindStringSubmatch(t.rest)
	if match == nil {
		return "", ""
	}
	t.rest = t.rest[len(match[0]):]
	return match[0], strings.Join(match[1:], "")
}

func (t *translator) run() {
	for t.rest != "" {
		if t.rest[0] == '{' {
			if count, _ := t.take(repeatCount); count != "" {
				t.repeat(count)
				continue
			}
		}
		c := t.next()
		if strings.IndexByte("*+?", c) < 0 {
			t.noteAtom(c)
		}
		switch {
		case c == '\\':
			t.escape()
		case c == '[':
			t.class()
		case c == '(':
			t.group()
		case c == '*' || c == '+' || c == '?':
			t.repeat(string(c))
		case c == '$' && t.strictEnd:
			t.out.WriteString(`\z`)
			t.looksAhead = true
		default:
			t.out.WriteRune(runeOf(c))
			t.looksAhead = t.looksAhead || c == '$'
		}
	}
}

func (t *translator) repeat(count string) {
	if last := len(t.atoms) - 1; t.depth == 0 && last >= 0 {
		t.atoms[last].kind = [...]atomKind{plain: class, class: class, dot: other, anchor: other, other: other}[t.atoms[last].kind]
	}
	t.out.WriteString(count)
	if t.accept("+") {
		t.out.WriteByte('+')
	} else if t.accept("?") != t.ungreedy {
		t.out.WriteByte('?')
	}
}

func (t *translator) group() {
	if t.accept("?:") {
		t.out.WriteString("(?:")
	} else if !strings.HasPrefix(t.rest, "?") && !strings.HasPrefix(t.rest, "*") {
		t.groups++
		t.out.WriteByte('(')
	} else if opening, _ := t.take(groupOpening); opening != "" {
		t.out.WriteString("(" + opening)
		t.looksAhead = t.looksAhead || opening == "?!"
		t.whole = t.whole || strings.HasSuffix(opening, ")")
	} else if _, name := t.take(namedGroup); name != "" {
		t.groups++
		t.out.WriteString("(?<" + name + ">")
	} else if _, name := t.take(namedAgain); name != "" {
		t.depth--
		t.refer(name)
	} else {
		t.fail("a group that begins %q is not supported", "("+t.rest[:min(len(t.rest), 3)])
	}
}

func (t *translator) refer(group string) {
	if back, err := strconv.Atoi(group); err == nil && back < 0 {
		group = strconv.Itoa(t.groups + 1 + back)
	}
	t.refers = true
	t.out.WriteString(`\k<` + group + `>`)
}

func (t *translator) literal(c byte) {
	const digits = "0123456789abcdef"
	if c >= 0x80 {
		t.out.WriteRune(runeOf(c))
	} else {
		t.out.Write([]byte{'\\', 'x', digits[c>>4], digits[c&15]})
	}
}

func (t *translator) escape() {
	digits := t.rest[:len(t.rest)-len(strings.TrimLeft(t.rest, "0123456789"))]
	if number, _ := strconv.Atoi(digits); number > 0 && digits[0] != '0' && (number < 10 || number <= t.groups) {
		t.rest = t.rest[len(digits):]
		t.refer(digits)
		return
	}
	if strings.HasPrefix(t.rest, "g") || strings.HasPrefix(t.rest, "k") {
		if _, group := t.take(reference); group != "" {
			t.refer(group)
			return
		}
	}
	switch c := t.next(); c {
	case 'd', 'D', 's', 'S', 'w', 'W', 'A', 'G', 'b', 'B', 'z', 'Z':
		t.out.Write([]byte{'\\', c})
		t.looksAhead = t.looksAhead || strings.IndexByte("bBzZ", c) >= 0
	case 'h', 'H', 'v', 'V':
		t.writeSet(shorthand(c), false)
	case 'N':
		t.out.WriteString(`[^\n]`)
	case 'R':
		t.out.WriteString(`(?>\r\n|`)
		t.writeSet(shorthand('v'), false)
		t.out.WriteByte(')')
	case 'Q':
		var quoted string
		quoted, t.rest, _ = strings.Cut(t.rest, `\E`)
		for _, c := range []byte(quoted) {
			t.literal(c)
		}
		t.whole = true
	case 'E':
		t.whole = true
	default:
		value := t.escapedByte(c)
		if t.literal(value); t.depth == 0 {
			t.atoms[len(t.atoms)-1].value = value
		}
	}
}

// escapedByte returns the byte that a backslash, c and what follows stand for.
func (t *translator) escapedByte(c byte) byte {
	if i := strings.IndexByte("aefnrt", c); i >= 0 {
		return "\a\x1b\f\n\r\t"[i]
	}
	switch {
	case c == 'x' && t.accept("{"):
		var digits string
		digits, t.rest, _ = strings.Cut(t.rest, "}")
		value, err := strconv.ParseUint(digits, 16, 8)
		if err != nil {
			t.fail(`\x{%s} is not a byte`, digits)
		}
		return byte(value)
	case c == 'x':
		return t.digits(0, 16)
	case '0' <= c && c <= '7':
		return t.digits(int(c-'0'), 8)
	case c == 'c':
		return strings.ToUpper(string(rune(t.next())))[0] ^ 0x40
	case 'a' <= c|0x20 && c|0x20 <= 'z':
		t.fail(`\%c is not supported`, c)
	}
	return c
}

// digits reads up to two more digits of value.
func (t *translator) digits(value, base int) byte {
	for range min(2, len(t.rest)) {
		digit, err := strconv.ParseUint(t.rest[:1], base, 8)
		if err != nil {
			break
		}
		value, t.rest = value*base+int(digit), t.rest[1:]
	}
	if value > 0xff {
		t.fail("the octal number %o is not a byte", value)
	}
	return byte(value)
}

type byteSet [256]bool

func (s *byteSet) addAll(other *byteSet) {
	for c, in := range other {
		s[c] = s[c] || in
	}
}

// shorthand returns the bytes of a class such as \d, or nil.
func shorthand(letter byte) *byteSet {
	i := strings.IndexByte("dswhvDSWHV", letter)
	if i < 0 {
		return nil
	}
	members := [...]string{"0123456789", " \t\n\v\f\r", "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", " \t\xa0", "\n\v\f\r\x85"}
	var set byteSet
	for c := range set {
		set[c] = strings.IndexByte(members[i%len(members)], byte(c)) >= 0 == (i < len(members))
	}
	return &set
}

// classItem reads a byte or a named set of a class.
func (t *translator) classItem() (byte, *byteSet) {
	if strings.HasPrefix(t.rest, "[:") {
		if name, _ := t.take(posixClass); name != "" {
			return 0, t.posix(name)
		}
	}
	c := t.next()
	if c != '\\' {
		return c, nil
	}
	if c = t.next(); c == 'b' {
		return '\b', nil
	}
	if set := shorthand(c); set != nil {
		return 0, set
	}
	return t.escapedByte(c), nil
}

func (t *translator) posix(name string) *byteSet {
	var set byteSet
	class, err := regexp.Compile("[" + name + "]")
	if err != nil {
		t.fail("there is no class %s", name)
		return &set
	}
	for c := range set {
		set[c] = class.MatchString(string(runeOf(byte(c))))
	}
	return &set
}

func (t *translator) class() {
	negated := t.accept("^")
	var set byteSet
	for first := true; t.err == nil && (first || !t.accept("]")); first = false {
		low, named := t.classItem()
		if named != nil {
			set.addAll(named)
			continue
		}
		high := low
		if !strings.HasPrefix(t.rest, "-]") && t.accept("-") {
			if high, named = t.classItem(); named != nil || high < low {
				t.fail("a range in a class does not rise from one byte to another")
			}
		}
		for c := int(low); c <= int(high); c++ {
			set[c] = true
		}
	}
	t.writeSet(&set, negated)
}

func (t *translator) writeSet(set *byteSet, negated bool) {
	if t.out.WriteByte('['); negated {
		t.out.WriteByte('^')
	}
	for c := 0; c < len(set); c++ {
		if !set[c] {
			continue
		}
		t.literal(byte(c))
		low := c
		for c != 0x7f && c != 0xff && set[c+1] {
			c++
		}
		if c > low {
			t.out.WriteByte('-')
			t.literal(byte(c))
		}
	}
	t.out.WriteByte(']')
}
