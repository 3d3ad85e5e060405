package pcre

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"weir/detectors/lazy"
)

// parser makes a tree of a pattern.
type parser struct {
	rest string
	modes
	ungreedy, strictEnd bool
	groups, depth       int
	numbers             map[string]int
	// readers are the nodes that name a group, which may be yet to come.
	readers map[*node]string
	err     error
}

// modes are the flags that a pattern can change.
type modes struct{ fold, dotAll, multiline, extended bool }

func (m *modes) set(letters string, on bool) {
	for i, mode := range [...]*bool{&m.fold, &m.dotAll, &m.multiline, &m.extended} {
		if strings.IndexByte(letters, Flags[i]) >= 0 {
			*mode = on
		}
	}
}

var (
	repeatCount = lazy.Regexp(`^(\d+(?:,\d*)?)\}`)
	modeChange  = lazy.Regexp(`^([imsx]*(?:-[imsx]*)?[:)])`)
	namedGroup  = lazy.Regexp(`^(?:P?<(\w+)>|'(\w+)')`)
	closedName  = lazy.Regexp(`^(\w+)\)`)
	groupName   = lazy.Regexp(`^(?:[gk]\{(-?\w+)\}|g(-?\d+)|k<(\w+)>|k'(\w+)')`)
	posixClass  = lazy.Regexp(`^(\^?[a-z]+):\]`)
)

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

func (p *parser) next() byte {
	if p.rest == "" {
		p.fail("the pattern ends too soon")
		return 0
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *parser) accept(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

// take passes over a prefix and a match of form, and returns whichever of its groups matched.
func (p *parser) take(prefix string, form func() *regexp.Regexp) string {
	if rest, ok := strings.CutPrefix(p.rest, prefix); ok {
		if match := form().FindStringSubmatch(rest); match != nil {
			p.rest = rest[len(match[0]):]
			return strings.Join(match[1:], "")
		}
	}
	return ""
}

func newNode(k kind, parts ...*node) *node { return &node{item: item{kind: k}, parts: parts} }

func classOf(set byteSet) *node { return &node{item: item{kind: class, set: set}} }

func (p *parser) pattern() *node {
	tree := p.choice()
	if p.rest != "" {
		p.fail("a ) closes no group")
	}
	for n, name := range p.readers {
		if n.group = p.numbers[name]; n.group == 0 {
			n.group, _ = strconv.Atoi(name)
		}
		if n.group < 1 || n.group > p.groups {
			p.fail("a group that is referred to does not exist")
		}
	}
	return tree
}

// branches reads up to the end of a group.
func (p *parser) branches() []*node {
	const maxDepth = 250
	if p.depth++; p.depth > maxDepth {
		p.fail("groups are nested too deeply")
	}
	all := []*node{p.sequence()}
	for p.accept("|") {
		all = append(all, p.sequence())
	}
	p.depth--
	return all
}

func (p *parser) choice() *node {
	all := p.branches()
	if len(all) == 1 {
		return all[0]
	}
	return newNode(choice, all...)
}

func (p *parser) sequence() *node {
	s := newNode(sequence)
	for p.skipBlanks(); p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')'; p.skipBlanks() {
		if fewest, most, found := p.count(); found {
			p.repeat(s, fewest, most)
			continue
		}
		switch c := p.next(); {
		case c == '\\':
			p.escape(s)
		case c == '(':
			if group := p.group(); group != nil {
				s.parts = append(s.parts, group)
			}
		case c == '[':
			s.parts = append(s.parts, classOf(p.class()))
		case c == '.' && p.dotAll:
			s.parts = append(s.parts, classOf(allBytes))
		case c == '.':
			s.parts = append(s.parts, classOf(notNewline))
		case c == '^', c == '$':
			s.parts = append(s.parts, newNode(p.edge(c)))
		default:
			p.literal(s, c)
		}
	}
	return s
}

func (p *parser) edge(c byte) kind {
	switch {
	case c == '^' && p.multiline:
		return atLineStart
	case c == '^':
		return atStart
	case p.multiline:
		return atLineEnd
	case p.strictEnd:
		return atEnd
	}
	return atLastLineEnd
}

// skipBlanks passes over what means nothing, such as comments.
func (p *parser) skipBlanks() {
	for {
		if p.extended {
			p.rest = strings.TrimLeft(p.rest, " \t\n\v\f\r")
		}
		switch {
		case p.extended && p.accept("#"):
			_, p.rest, _ = strings.Cut(p.rest, "\n")
		case strings.HasPrefix(p.rest, "(?#") && strings.Contains(p.rest, ")"):
			_, p.rest, _ = strings.Cut(p.rest, ")")
		case !p.accept(`\E`):
			return
		}
	}
}

func (p *parser) literal(s *node, c byte) {
	if last := len(s.parts) - 1; last < 0 || s.parts[last].kind != text || s.parts[last].fold != p.fold {
		s.parts = append(s.parts, &node{item: item{kind: text, fold: p.fold}})
	}
	n := s.parts[len(s.parts)-1]
	n.text = append(n.text, c)
}

// count reads how often something is to repeat.
func (p *parser) count() (fewest, most int32, found bool) {
	switch {
	case p.accept("*"):
		return 0, unbounded, true
	case p.accept("+"):
		return 1, unbounded, true
	case p.accept("?"):
		return 0, 1, true
	}
	low, high, isRange := strings.Cut(p.take("{", repeatCount), ",")
	if low == "" {
		return 0, 0, false
	}
	number := func(digits string) int32 {
		n, err := strconv.ParseInt(digits, 10, 31)
		if err != nil {
			p.fail("the count %.20s is too large", digits)
		}
		return int32(n)
	}
	if fewest, most = number(low), unbounded; !isRange {
		most = fewest
	} else if high != "" {
		most = number(high)
	}
	if most < fewest {
		p.fail("a range of counts does not rise")
	}
	return fewest, most, true
}

// repeat applies to the last thing in a sequence.
func (p *parser) repeat(s *node, fewest, most int32) {
	if len(s.parts) == 0 || s.parts[len(s.parts)-1].kind == repeat {
		p.fail("there is nothing to repeat")
		return
	}
	body := s.parts[len(s.parts)-1]
	if last := len(body.text) - 1; last > 0 {
		body.text, body = body.text[:last], classOf(setOf(body.text[last], body.fold))
	} else if s.parts = s.parts[:len(s.parts)-1]; last == 0 {
		body = classOf(setOf(body.text[0], body.fold))
	} else if body.kind == sequence && len(body.parts) == 1 && body.parts[0].kind == class {
		body = body.parts[0]
	}
	n := newNode(repeat, body)
	n.min, n.max = fewest, most
	if p.skipBlanks(); p.accept("+") {
		n.greed = possessive
	} else if p.accept("?") != p.ungreedy {
		n.greed = reluctant
	}
	s.parts = append(s.parts, n)
}

var groupOpenings = [...]struct {
	text    string
	kind    kind
	negated bool
}{{"?:", sequence, false}, {"?>", atomic, false}, {"?=", lookAhead, false}, {"?!", lookAhead, true}, {"?<=", lookBehind, false}, {"?<!", lookBehind, true}}

// group reads what follows a "(". It returns nil for a change of modes.
func (p *parser) group() *node {
	for _, opening := range groupOpenings {
		if p.accept(opening.text) {
			inner := p.groupBody(p.modes)
			if opening.kind == sequence {
				return inner
			}
			return &node{item: item{kind: opening.kind, negated: opening.negated}, parts: []*node{inner}}
		}
	}
	if !strings.HasPrefix(p.rest, "?") && !strings.HasPrefix(p.rest, "*") {
		return p.capture("")
	}
	if name := p.take("?", namedGroup); name != "" {
		return p.capture(name)
	}
	if name := p.take("?P=", closedName); name != "" {
		return p.reader(reference, name)
	}
	if name := p.take("?(", closedName); name != "" {
		return p.condition(name)
	}
	if change := p.take("?", modeChange); change != "" {
		outer := p.modes
		on, off, _ := strings.Cut(change, "-")
		p.set(on, true)
		if p.set(off, false); strings.HasSuffix(change, ":") {
			return p.groupBody(outer)
		}
	} else {
		p.fail("a group that begins %q is not supported", "("+p.rest[:min(len(p.rest), 3)])
	}
	return nil
}

func (p *parser) groupBody(outer modes) *node {
	inner := p.choice()
	p.closeGroup(outer)
	return inner
}

func (p *parser) closeGroup(outer modes) {
	if p.modes = outer; !p.accept(")") {
		p.fail("a group is not closed")
	}
}

func (p *parser) capture(name string) *node {
	p.groups++
	n := &node{item: item{kind: capture}, group: p.groups}
	if first, known := p.numbers[name]; known {
		n.group = first
	} else if name != "" {
		p.numbers[name] = n.group
	}
	n.parts = []*node{p.groupBody(p.modes)}
	return n
}

func (p *parser) condition(name string) *node {
	n, outer := p.reader(condition, name), p.modes
	if n.parts = append(p.branches(), newNode(sequence)); len(n.parts) > 3 {
		p.fail("a condition has more than two branches")
	}
	n.parts = n.parts[:2]
	p.closeGroup(outer)
	return n
}

func (p *parser) reader(k kind, group string) *node {
	if back, err := strconv.Atoi(group); err == nil && back < 0 {
		group = strconv.Itoa(p.groups + 1 + back)
	}
	n := &node{item: item{kind: k, fold: p.fold}}
	p.readers[n] = group
	return n
}

func (p *parser) escape(s *node) {
	add := func(n *node) { s.parts = append(s.parts, n) }
	digits := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "0123456789"))]
	if digits != "" && digits[0] != '0' {
		if number, _ := strconv.Atoi(digits); number < 10 || number <= p.groups {
			p.rest = p.rest[len(digits):]
			add(p.reader(reference, digits))
			return
		}
	}
	if strings.HasPrefix(p.rest, "g") || strings.HasPrefix(p.rest, "k") {
		if group := p.take("", groupName); group != "" {
			add(p.reader(reference, group))
			return
		}
	}
	c := p.next()
	if set, isClass := shorthand(c); isClass {
		add(classOf(set))
		return
	}
	switch i := strings.IndexByte("AGzZbB", c); {
	case i >= 0:
		add(&node{item: item{kind: [...]kind{atStart, atSearchStart, atEnd, atLastLineEnd, atWordEdge, atWordEdge}[i], negated: c == 'B'}})
	case c == 'N':
		add(classOf(notNewline))
	case c == 'R':
		vertical, _ := shorthand('v')
		add(newNode(atomic, newNode(choice, &node{item: item{kind: text, text: []byte("\r\n")}}, classOf(vertical))))
	case c == 'Q':
		var quoted string
		quoted, p.rest, _ = strings.Cut(p.rest, `\E`)
		for _, c := range []byte(quoted) {
			p.literal(s, c)
		}
	default:
		p.literal(s, p.escapedByte(c))
	}
}
