package signature

import (
	"cmp"
	"encoding/base64"
	"errors"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

func init() {
	keywords["byte_test"] = (*parser).addByteTest
	keywords["byte_jump"] = (*parser).addByteJump
	keywords["byte_extract"] = (*parser).addByteExtract
	keywords["byte_math"] = (*parser).addByteMath
	keywords["base64_decode"] = (*parser).addDecoding
	keywords["base64_data"] = bare(func(p *parser) error {
		if p.decoding == nil {
			return errors.New("must follow base64_decode")
		}
		p.current, p.latest, p.stickyUnused = &p.decoding.inner, &p.decoding.inner, true
		return nil
	})
}

// reading takes a number out of a buffer.
type reading struct {
	size                     int
	offset                   operand
	relative, little, isText bool
	// base is 0 if the text's own prefix tells it.
	base              int
	mask              uint64
	multiplier, align uint64
}

var errTooFew = errors.New("has too few arguments")

// parse reads the size, the offset and the common options. It passes the rest to other.
func (r *reading) parse(p *parser, size, offset string, options []string, other func(name, value string) error) (err error) {
	const maxBinary, maxText = 8, 23
	r.multiplier, r.align = 1, 1
	for _, option := range options {
		var n int64
		switch name, value := cutWord(strings.ToLower(option)); name {
		case "relative":
			r.relative = true
		case "big", "little", "endian":
			if r.little = name == "little" || value == "little"; value == "dce" {
				err = unknown(value)
			}
		case "string", "hex", "dec", "oct":
			r.isText, r.base = r.isText || name == "string", cmp.Or(map[string]int{"hex": 16, "dec": 10, "oct": 8}[cmp.Or(value, name)], r.base)
		case "bitmask":
			n, err = number(value, 1, math.MaxUint32)
			r.mask = uint64(n)
		case "multiplier":
			n, err = number(value, 1, math.MaxUint16)
			r.multiplier = uint64(n)
		case "align":
			n, err = number(cmp.Or(value, "4"), 2, 4)
			r.align = uint64(n)
		default:
			err = other(name, value)
		}
		if err != nil {
			return err
		}
	}
	longest := int64(maxBinary)
	if r.isText {
		longest = maxText
	}
	n, err := number(size, 0, longest)
	if r.size = int(n); err == nil {
		r.offset, err = p.operand(offset, -maxDistance, maxDistance)
	}
	return err
}

func noOption(name, _ string) error { return unknown(name) }

// read returns the number, and the place after it.
func (r *reading) read(e *Engine, s *span, at int) (value uint64, after int, ok bool) {
	start := r.offset.distance(e) - s.offset
	if r.relative && at != noCursor {
		start += s.offset + int64(at)
	}
	if start < 0 || start+int64(r.size) > int64(len(s.bytes)) {
		return 0, 0, false
	}
	data := s.bytes[start:]
	if r.size > 0 || !r.isText {
		data = data[:r.size]
	}
	used := len(data)
	if r.isText {
		if value, used = leadingNumber(data, r.base); used == 0 {
			return 0, 0, false
		}
	} else {
		for i, c := range data {
			if r.little {
				value |= uint64(c) << (8 * i)
			} else {
				value = value<<8 | uint64(c)
			}
		}
	}
	if r.mask != 0 {
		value = value & r.mask >> bits.TrailingZeros64(r.mask)
	}
	return (value*r.multiplier + r.align - 1) / r.align * r.align, int(start) + used, true
}

// leadingNumber reads a number as C's strtoull does. used is 0 if there is none.
func leadingNumber(data []byte, base int) (value uint64, used int) {
	const longest = 64
	text := strings.ToLower(string(data[:min(len(data), longest)]))
	digits, negative := strings.CutPrefix(strings.TrimLeft(text, " \t\n\v\f\r"), "-")
	digits = strings.TrimPrefix(digits, "+")
	if rest, isHex := strings.CutPrefix(digits, "0x"); isHex && base%16 == 0 {
		digits, base = rest, 16
	} else if base == 0 && strings.HasPrefix(digits, "0") {
		base = 8
	}
	base = cmp.Or(base, 10)
	rest := strings.TrimLeft(digits, "0123456789abcdef"[:base])
	value, err := strconv.ParseUint(digits[:len(digits)-len(rest)], base, 64)
	if err != nil {
		return 0, 0
	}
	if negative {
		value = -value
	}
	return value, len(text) - len(rest)
}

func (r *reading) traits() traits {
	return traits{relative: r.relative || r.offset.variable > 0, looksAhead: r.isText && r.size == 0}
}

type byteTest struct {
	reading
	holds   func(found, given uint64) bool
	negated bool
	value   operand
}

var byteOperators = map[string]func(found, given uint64) bool{
	"=": func(a, b uint64) bool { return a == b }, "": func(a, b uint64) bool { return a == b },
	"<": func(a, b uint64) bool { return a < b }, "<=": func(a, b uint64) bool { return a <= b },
	">": func(a, b uint64) bool { return a > b }, ">=": func(a, b uint64) bool { return a >= b },
	"&": func(a, b uint64) bool { return a&b != 0 }, "^": func(a, b uint64) bool { return a^b != 0 },
}

func (p *parser) addByteTest(value string) (err error) {
	args := arguments(value)
	if len(args) < 4 {
		return errTooFew
	}
	operator, negated := cutNegation(args[1])
	c := &byteTest{holds: byteOperators[operator], negated: negated}
	if c.holds == nil {
		return unknown(operator)
	}
	if n, used := leadingNumber([]byte(args[2]), 0); used > 0 && used == len(args[2]) {
		c.value.value = int64(n)
	} else if c.value, err = p.operand(args[2], 0, math.MaxInt64); err != nil {
		return err
	}
	err = c.parse(p, args[0], args[3], args[4:], noOption)
	p.addAfter(c, c.relative)
	return err
}

func (c *byteTest) traits() traits {
	is := c.reading.traits()
	is.relative = is.relative || c.value.variable > 0
	return is
}

func (c *byteTest) run(e *Engine, s *span, at int, rest []check) outcome {
	found, _, ok := c.read(e, s, at)
	return e.runIf(ok && c.holds(found, uint64(c.value.of(e))) != c.negated, s, at, rest)
}

type byteJump struct {
	reading
	fromStart, fromEnd bool
	extra              int64
}

func (p *parser) addByteJump(value string) error {
	args, c := arguments(value), &byteJump{}
	if len(args) < 2 {
		return errTooFew
	}
	err := c.parse(p, args[0], args[1], args[2:], func(name, value string) (err error) {
		switch name {
		case "from_beginning":
			c.fromStart = true
		case "from_end":
			c.fromEnd = true
		case "post_offset":
			c.extra, err = number(value, -maxDistance, maxDistance)
		default:
			err = unknown(name)
		}
		return err
	})
	p.addAfter(c, c.relative)
	return err
}

func (c *byteJump) traits() traits {
	return traits{relative: c.reading.traits().relative, moves: true, looksAhead: c.fromEnd}
}

func (c *byteJump) run(e *Engine, s *span, at int, rest []check) outcome {
	distance, after, ok := c.read(e, s, at)
	origin := int64(after)
	if c.fromStart {
		origin = -s.offset
	} else if c.fromEnd {
		origin = int64(len(s.bytes))
	}
	target := origin + int64(min(distance, 2*maxDistance)) + c.extra
	if !ok || target < 0 && s.offset > 0 || target > int64(len(s.bytes)) {
		return failed
	}
	return min(e.run(s, int(max(target, 0)), rest), failed)
}

// byteExtract is also byte_math.
type byteExtract struct {
	reading
	variable  int
	calculate func(found, given uint64) uint64
	value     operand
}

func (p *parser) addExtract(c *byteExtract, name string) error {
	if name == "" || slices.Contains(p.variables, name) || len(p.variables) == maxVariables {
		return errors.New("needs a new name for its result, and a rule may have 8")
	}
	c.variable, p.variables = len(p.variables), append(p.variables, name)
	p.addAfter(c, c.relative)
	return nil
}

func (p *parser) addByteExtract(value string) error {
	args, c := arguments(value), &byteExtract{}
	if len(args) < 3 {
		return errTooFew
	}
	if err := c.parse(p, args[0], args[1], args[3:], noOption); err != nil {
		return err
	}
	return p.addExtract(c, args[2])
}

var calculations = map[string]func(found, given uint64) uint64{
	"+": func(a, b uint64) uint64 { return a + b }, "-": func(a, b uint64) uint64 { return a - b },
	"*": func(a, b uint64) uint64 { return a * b }, "/": func(a, b uint64) uint64 { return a / max(b, 1) * min(b, 1) },
	"<<": func(a, b uint64) uint64 { return a << b }, ">>": func(a, b uint64) uint64 { return a >> b },
}

func (p *parser) addByteMath(value string) (err error) {
	named := map[string]string{}
	options := slices.DeleteFunc(arguments(value), func(arg string) bool {
		name, value := cutWord(arg)
		named[name] = value
		return slices.Contains([]string{"bytes", "offset", "oper", "rvalue", "result"}, name)
	})
	c := &byteExtract{calculate: calculations[named["oper"]]}
	if c.calculate == nil {
		return errors.New("needs oper with one of + - * / << >>")
	}
	if c.value, err = p.operand(named["rvalue"], 0, math.MaxUint32); err != nil {
		return err
	}
	if err := c.parse(p, named["bytes"], named["offset"], options, noOption); err != nil {
		return err
	}
	// The mask applies to the result.
	if mask, calculate := c.mask, c.calculate; mask != 0 {
		c.mask, c.calculate = 0, func(a, b uint64) uint64 { return calculate(a, b) & mask >> bits.TrailingZeros64(mask) }
	}
	return p.addExtract(c, named["result"])
}

func (c *byteExtract) traits() traits {
	return traits{relative: c.reading.traits().relative, moves: true}
}

func (c *byteExtract) run(e *Engine, s *span, at int, rest []check) outcome {
	found, after, ok := c.read(e, s, at)
	if !ok {
		return failed
	}
	if c.calculate != nil {
		found = c.calculate(found, uint64(c.value.of(e)))
	}
	e.variables[c.variable] = int64(found)
	return min(e.run(s, after, rest), failed)
}

// decoding is base64_decode, with the checks that follow base64_data.
type decoding struct {
	size, offset int64
	relative     bool
	inner        part
}

func (p *parser) addDecoding(value string) (err error) {
	if p.decoding != nil {
		return errors.New("may stand only once in a rule")
	}
	d := &decoding{}
	for _, arg := range arguments(value) {
		switch name, value := cutWord(arg); name {
		case "bytes":
			d.size, err = number(value, 0, maxDistance)
		case "offset":
			d.offset, err = number(value, 0, maxDistance)
		case "relative":
			d.relative = true
		case "":
		default:
			err = unknown(name)
		}
		if err != nil {
			return err
		}
	}
	p.decoding = d
	p.addAfter(d, d.relative)
	return nil
}

func (d *decoding) traits() traits {
	return traits{relative: d.relative, looksAhead: d.inner.looksAhead()}
}

func (d *decoding) run(e *Engine, s *span, at int, rest []check) outcome {
	const longest = 65535
	start := d.offset - s.offset
	if d.relative && at != noCursor {
		start += s.offset + int64(at)
	}
	if start < 0 || start >= int64(len(s.bytes)) {
		return failed
	}
	text := s.bytes[start:min(start+cmp.Or(d.size, longest), int64(len(s.bytes)))]
	if end := slices.IndexFunc(text, func(c byte) bool { return (c|0x20)-'a' >= 26 && c-'0' >= 10 && c != '+' && c != '/' }); end >= 0 {
		text = text[:end]
	}
	e.decoded, _ = base64.RawStdEncoding.AppendDecode(e.decoded[:0], text) // a lone last character is left out
	e.work += len(text) / 4
	return e.runIf(len(e.decoded) > 0 && e.run(&span{bytes: e.decoded}, noCursor, d.inner.checks) == matched, s, at, rest)
}
