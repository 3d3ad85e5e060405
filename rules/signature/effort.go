package signature

import (
	"slices"
	"time"
)

const (
	// Past someDebt, a flow's slow regular expressions are given up. Past maxDebt, all are.
	someDebt, maxDebt = 500 * time.Millisecond, 1500 * time.Millisecond
	// A flow earns time with each byte of payload, and a share of the time that passes.
	earnedPerByte, earnedShare = 250 * time.Nanosecond, 100
	// maxCharge keeps a pause of the whole process from counting against one flow.
	maxCharge = 300 * time.Millisecond
)

// effort bounds the time that one flow's searches take. Only flows with a slow search have one.
type effort struct {
	// debt is what was spent beyond the earnings, which stood at earned when it was last worked out.
	debt, earned time.Duration
	slow         []*regexp
}

// debt returns how much longer the flow's searches have taken than it has earned.
func (c *Context) debt() time.Duration {
	f := c.Memory.effort
	if f == nil {
		return 0
	}
	earned := time.Duration(c.Now/earnedShare) + time.Duration(c.Bytes)*earnedPerByte
	if earned > f.earned {
		f.debt, f.earned = max(f.debt-(earned-f.earned), 0), earned
	}
	return f.debt
}

// charge counts the time of a search, which may be that of r.
func (c *Context) charge(took time.Duration, r *regexp) {
	const quick, slow = 20 * time.Microsecond, time.Millisecond
	if took < quick {
		return
	}
	if c.Memory.effort == nil {
		c.Memory.effort = &effort{}
	}
	f := c.Memory.effort
	if c.debt() == 0 {
		f.slow = nil
	}
	if f.debt += min(took, maxCharge); r != nil && took >= slow {
		f.slow = appendNew(f.slow, r)
	}
}

func (c *Context) canAfford(r *regexp) bool {
	debt := c.debt()
	return debt < someDebt || debt < maxDebt && !slices.Contains(c.Memory.effort.slow, r)
}

// find is Regexp.Find within the flow's means. If it gives up, so does the rule.
func (e *Engine) find(r *regexp, data []byte, from int) (start, end int, ok bool) {
	if e.canAfford(r) {
		began := time.Now()
		start, end, err := r.Find(e.regexpSubject(data), from)
		if e.charge(time.Since(began), r); err == nil {
			return start, end, true
		}
	}
	e.GaveUp |= RegexpLimit
	e.retries = maxDistance
	return 0, 0, false
}

// mayRetry counts an attempt, and reports whether the rule has any left.
func (e *Engine) mayRetry() bool {
	// Each attempt may search a whole window, so their number alone does not bound the time.
	const maxRetries, lap = 10000, 32
	if e.retries++; e.retries > maxDistance {
		return false
	}
	may := e.retries <= maxRetries
	if e.retries%lap == 0 {
		now := time.Now()
		if e.retries > lap {
			e.charge(now.Sub(e.lapBegan), nil)
		}
		if e.lapBegan = now; e.debt() >= maxDebt {
			may = false
		}
	}
	if !may {
		e.GaveUp |= TooManyRetries
		e.retries = maxDistance
	}
	return may
}
