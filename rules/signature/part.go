package signature

import (
	"errors"
	"slices"
)

// part is a rule's checks on one view.
type part struct {
	view   *view
	checks []check
	// hasRegexp is set if a check is one. later then holds the contents after it, which are
	// looked for first since that costs less.
	hasRegexp bool
	later     []*content
}

// span is some of a buffer.
type span struct {
	bytes []byte
	// offset counts the buffer's bytes before these, and open is set if more may follow.
	offset int64
	open   bool
}

type outcome uint8

const (
	matched outcome = iota
	failed
	// hopeless is a failure that no later cursor could cure.
	hopeless
)

// check is a condition on a buffer.
type check interface {
	// run evaluates the check with the cursor at at, and then the rest from wherever it leaves the cursor.
	run(e *Engine, s *span, at int, rest []check) outcome
	traits() traits
}

type traits struct {
	// relative checks read the cursor, and those that move set it.
	relative, moves bool
	// looksAhead is set if more data could undo a match.
	looksAhead bool
}

// retrying is part of the checks that can match in several places.
type retrying struct {
	// retries is set if a later check depends on where this one matched.
	retries bool
}

func (r *retrying) retry() { r.retries = true }

func (e *Engine) run(s *span, at int, checks []check) outcome {
	if len(checks) == 0 {
		return matched
	}
	return checks[0].run(e, s, at, checks[1:])
}

// runIf goes on if a check that leaves the cursor alone holds.
func (e *Engine) runIf(holds bool, s *span, at int, rest []check) outcome {
	if !holds {
		return failed
	}
	return e.run(s, at, rest)
}

// link tells each check whether to try again when later ones fail.
func (t *part) link() error {
	for _, c := range t.checks {
		switch c := c.(type) {
		case *regexp:
			t.hasRegexp = true
		case *content:
			if t.hasRegexp && !c.negated {
				t.later = append(t.later, c)
			}
		}
	}
	cursorRead := false
	for _, c := range slices.Backward(t.checks) {
		if d, ok := c.(*decoding); ok {
			if len(d.inner.checks) == 0 {
				return errors.New("base64_decode needs base64_data, and something to look for there")
			}
			if err := d.inner.link(); err != nil {
				return err
			}
		}
		if r, ok := c.(interface{ retry() }); ok && cursorRead {
			r.retry()
		}
		is := c.traits()
		cursorRead = is.relative || cursorRead && !is.moves
	}
	return nil
}

func (t *part) looksAhead() bool {
	return slices.ContainsFunc(t.checks, func(c check) bool { return c.traits().looksAhead })
}

// isAnchored reports whether the part counts bytes from the start of the raw payload.
func (t *part) isAnchored() bool {
	return t.view.buffer == Raw && slices.ContainsFunc(t.checks, func(c check) bool {
		content, ok := c.(*content)
		return ok && !content.relative && (content.skip != operand{} || content.limited)
	})
}

// operand is a number, or a variable that byte_extract or byte_math has set.
type operand struct {
	value int64
	// variable counts from 1.
	variable int
}

const maxVariables = 8

func (o operand) of(e *Engine) int64 {
	if o.variable > 0 {
		return e.variables[o.variable-1]
	}
	return o.value
}

// distance returns the operand as a count of bytes, which sums cannot overflow.
func (o operand) distance(e *Engine) int64 {
	if n := o.of(e); o.variable == 0 || uint64(n) < maxDistance {
		return n
	}
	return maxDistance
}

const maxDistance = 1 << 40

func (p *parser) operand(text string, lowest, highest int64) (operand, error) {
	if i := slices.Index(p.variables, text); i >= 0 {
		return operand{variable: i + 1}, nil
	}
	n, err := number(text, lowest, highest)
	return operand{value: n}, err
}
