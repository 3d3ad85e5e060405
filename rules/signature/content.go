package signature

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/rules/signature/literal"
	"weir/rules/signature/pcre"
)

func init() {
	keywords["content"] = (*parser).addContent
	keywords["uricontent"] = contentIn(URI, false, false)
	keywords["pcre"] = (*parser).addRegexp
	keywords["isdataat"] = (*parser).addPresence
	keywords["bsize"] = func(p *parser, value string) error {
		if p.sticky.buffer == Raw && p.decoding == nil {
			return errors.New("must follow the name of a buffer")
		}
		c, err := parseComparison(value, count)
		p.add(size{c})
		return err
	}
	keywords["urilen"] = func(p *parser, value string) error {
		text, form, _ := strings.Cut(value, ",")
		b, known := map[string]Buffer{"": URI, "norm": URI, "raw": RawURI}[strings.TrimSpace(form)]
		if !known {
			return unknown(form)
		}
		c, err := parseComparison(strings.TrimSpace(text), count)
		if err != nil {
			return err
		}
		t := p.plainPart(b)
		t.checks = slices.Insert(t.checks, 0, check(size{c}))
		return p.require(inRequest)
	}
	for name, modify := range map[string]func(*parser, *content, string) error{
		"nocase":       func(_ *parser, c *content, _ string) error { c.Needle = literal.NewNeedle(c.Text, true); return nil },
		"endswith":     func(_ *parser, c *content, _ string) error { c.atEnd = true; return nil },
		"fast_pattern": func(_ *parser, c *content, _ string) error { c.preferred = true; return nil },
		"rawbytes":     func(*parser, *content, string) error { return nil },
		"startswith":   func(p *parser, c *content, _ string) error { return c.limit(p, fmt.Sprint(len(c.Text)), false) },
		"depth":        func(p *parser, c *content, value string) error { return c.limit(p, value, false) },
		"within":       func(p *parser, c *content, value string) error { return c.limit(p, value, true) },
		"offset":       func(p *parser, c *content, value string) error { return c.shift(p, value, false) },
		"distance":     func(p *parser, c *content, value string) error { return c.shift(p, value, true) },
	} {
		keywords[name] = func(p *parser, value string) error {
			if p.content == nil {
				return errNoContent
			}
			return modify(p, p.content, value)
		}
	}
}

var errNoContent = errors.New("must follow a content")

// content looks for a string within length bytes that begin skip bytes after the cursor, or after the buffer's start.
type content struct {
	literal.Needle
	retrying
	negated, atEnd, preferred  bool
	relative, shifted, limited bool
	skip, length               operand
}

func newContent(value string, fold bool) (*content, error) {
	value, negated := cutNegation(value)
	text, err := quoted(value)
	if err == nil {
		text, err = contentBytes(text)
	}
	if err != nil {
		return nil, err
	}
	if text == "" {
		return nil, errors.New("is empty")
	}
	return &content{Needle: literal.NewNeedle(text, fold), negated: negated}, nil
}

func (p *parser) addContent(value string) (err error) {
	if p.content, err = newContent(value, false); err == nil {
		p.add(p.content)
		p.contentPart = p.latest
	}
	return err
}

// contentIn returns a keyword that is short for a content in a buffer.
func contentIn(b Buffer, fold, whole bool) keyword {
	return func(p *parser, value string) (err error) {
		if p.content, err = newContent(value, fold); err != nil {
			return err
		}
		if whole {
			p.content.atEnd, p.content.limited, p.content.length.value = true, true, int64(len(p.content.Text))
		}
		p.contentPart = p.plainPart(b)
		p.addTo(p.contentPart, p.content)
		return p.require(buffers[b].needs)
	}
}

func (p *parser) moveContent(b Buffer, n needs) error {
	if p.content == nil {
		return errNoContent
	}
	from := p.contentPart
	if from.view == nil || from.view.buffer != Raw {
		return errors.New("cannot move a content that is in a buffer already")
	}
	from.checks = slices.DeleteFunc(from.checks, func(c check) bool { return c == check(p.content) })
	p.contentPart = p.plainPart(b)
	p.addTo(p.contentPart, p.content)
	return p.require(n)
}

func (c *content) place(given *bool, relative bool) error {
	if *given {
		return errors.New("is given twice for one content")
	}
	if (c.shifted || c.limited) && c.relative != relative {
		return errors.New("offset, depth and startswith cannot be mixed with distance and within")
	}
	*given, c.relative = true, relative
	return nil
}

func (c *content) limit(p *parser, value string, relative bool) (err error) {
	if c.length, err = p.operand(value, int64(len(c.Text)), maxDistance); err != nil {
		return err
	}
	return c.place(&c.limited, relative)
}

func (c *content) shift(p *parser, value string, relative bool) (err error) {
	lowest := int64(0)
	if relative {
		lowest = -maxDistance
	}
	if c.skip, err = p.operand(value, lowest, maxDistance); err != nil {
		return err
	}
	return c.place(&c.shifted, relative)
}

func (c *content) hasVariables() bool { return c.skip.variable+c.length.variable > 0 }

func (c *content) pattern() literal.Pattern {
	if !c.limited || c.relative || c.hasVariables() {
		return literal.Pattern{Needle: &c.Needle}
	}
	return literal.Pattern{Needle: &c.Needle, Offset: int(c.skip.value), Depth: int(c.skip.value + c.length.value)}
}

func (c *content) traits() traits {
	return traits{relative: c.relative || c.hasVariables(), moves: !c.negated, looksAhead: c.negated || c.atEnd}
}

// bounds returns where in s the string may stand.
func (c *content) bounds(e *Engine, s *span, at int) (from, to int) {
	size := int64(len(s.bytes))
	start, end := c.skip.distance(e)-s.offset, size
	if c.relative && at != noCursor {
		start += s.offset + int64(at)
	}
	if c.limited {
		end = max(min(start+c.length.distance(e), size), 0)
	}
	if c.atEnd {
		if start = max(start, size-int64(len(c.Text))); s.open {
			start = end
		}
	}
	return int(min(max(start, 0), end)), int(end)
}

// noCursor is the cursor until something has matched. It stands for the buffer's start.
const noCursor = -1

func (c *content) run(e *Engine, s *span, at int, rest []check) outcome {
	from, to := c.bounds(e, s, at)
	if c.negated {
		// What has slid out of a window, or is yet to come, may hold the string.
		unseen := s.offset > 0 && c.limited && !c.relative && c.skip.distance(e) < s.offset || c.atEnd && s.open
		return e.runIf(!unseen && e.index(c, s.bytes[from:to]) < 0, s, at, rest)
	}
	for {
		found := e.index(c, s.bytes[from:to])
		if found < 0 {
			break
		}
		result := e.run(s, from+found+len(c.Text), rest)
		if result == matched || result == hopeless && !c.hasVariables() {
			return result
		}
		if !c.retries || !e.mayRetry() {
			return failed
		}
		from += found + 1
	}
	if c.relative && c.limited || c.hasVariables() {
		return failed
	}
	return hopeless
}

func (e *Engine) index(c *content, data []byte) int {
	at, work := c.Search(data)
	e.work += work
	return at
}

// regexp is the keyword pcre.
type regexp struct {
	*pcre.Regexp
	retrying
	negated, relative bool
}

func (p *parser) addRegexp(value string) error {
	value, negated := cutNegation(value)
	text, err := quoted(value)
	if err != nil {
		return err
	}
	last := strings.LastIndexByte(text, '/')
	if last < 1 || text[0] != '/' {
		return errors.New(`needs the form "/pattern/flags"`)
	}
	r, flags := &regexp{negated: negated}, ""
	var target *part
	for _, letter := range []byte(text[last+1:]) {
		known := strings.IndexByte(pcre.Flags+"RBO", letter) >= 0
		eachBuffer(func(b Buffer, info *bufferInfo) {
			if info.letter == letter && letter != 0 && target == nil {
				known, target, err = true, p.plainPart(b), p.require(info.needs)
			}
		})
		if !known {
			return fmt.Errorf("the flag %q is not supported here", letter)
		}
		if r.relative = r.relative || letter == 'R'; strings.IndexByte(pcre.Flags, letter) >= 0 {
			flags += string(rune(letter))
		}
	}
	if err != nil {
		return err
	}
	if r.Regexp, err = pcre.Parse(text[1:last], flags); target == nil {
		p.add(r)
	} else {
		p.stickyUnused = p.stickyUnused && p.sticky.buffer != target.view.buffer
		p.addTo(target, r)
	}
	return err
}

func (r *regexp) traits() traits {
	return traits{relative: r.relative, moves: !r.negated, looksAhead: r.negated || r.LooksAhead}
}

func (r *regexp) run(e *Engine, s *span, at int, rest []check) outcome {
	base := 0
	if r.relative {
		base = max(at, 0)
	}
	// The edges of a body's window are not the body's. In a raw stream, each piece has its own.
	from, isBody := 0, e.ownBuffer != Raw
	if isBody && s.offset > 0 && (!r.relative || at == noCursor) {
		if from = min(1, len(s.bytes)); r.AtStart {
			return failed
		}
	}
	for {
		start, end, ok := e.find(r, s.bytes[base:], from)
		switch {
		case !ok:
			return failed
		case r.negated:
			return e.runIf(start < 0, s, at, rest)
		case start < 0 && r.relative:
			return failed
		case start < 0:
			return hopeless
		case isBody && s.open && r.LooksAhead && base+end >= len(s.bytes)-1 && base+start > len(s.bytes)-len(s.bytes)/4:
			// The window keeps these bytes, so the match can wait for what follows them.
			return failed
		case e.run(s, base+end, rest) == matched:
			return matched
		}
		if from = start + 1; !r.retries || base+from > len(s.bytes) || !e.mayRetry() {
			return failed
		}
	}
}

// presence is the keyword isdataat.
type presence struct {
	position          operand
	negated, relative bool
}

func (p *parser) addPresence(value string) (err error) {
	args := arguments(value)
	text, negated := cutNegation(args[0])
	c := &presence{negated: negated}
	if c.position, err = p.operand(text, 0, maxDistance); err != nil {
		return err
	}
	for _, arg := range args[1:] {
		if c.relative = c.relative || arg == "relative"; arg != "relative" && arg != "rawbytes" {
			return unknown(arg)
		}
	}
	p.addAfter(c, c.relative)
	return nil
}

func (c *presence) traits() traits {
	return traits{relative: c.relative || c.position.variable > 0, looksAhead: c.negated}
}

func (c *presence) run(e *Engine, s *span, at int, rest []check) outcome {
	present := c.position.distance(e) < s.offset+int64(len(s.bytes))
	if c.relative {
		present = int64(max(at, 0))+c.position.distance(e) <= int64(len(s.bytes))
	}
	return e.runIf(present != c.negated && (present || !s.open), s, at, rest)
}

// size is the keywords bsize and urilen.
type size struct{ comparison }

func (c size) traits() traits { return traits{looksAhead: c.negated || c.high < maxNumber} }

func (c size) run(e *Engine, s *span, at int, rest []check) outcome {
	if !c.holds(s.offset+int64(len(s.bytes))) || s.open && c.traits().looksAhead {
		return hopeless
	}
	return e.run(s, at, rest)
}
