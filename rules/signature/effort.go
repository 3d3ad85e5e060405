package signature

import (
	"slices"
	"time"
)

// Work is counted in steps of a few nanoseconds, and not by the clock, so that no result depends on the machine's load.
const (
	// A search may take leastSteps, and stepsPerByte for each byte of its data.
	leastSteps, stepsPerByte = 1 << 17, 256
	// A flow may owe as much as two searches of all its bytes take, counting up to maxCredited of them. Past that,
	// its slow regular expressions are given up. Past maxDebt times as much, all are.
	maxCredited, maxDebt = 1 << 18, 3
	// A rule that takes under fewSteps is not charged for.
	fewSteps = 1 << 10
	// A flow earns steps with each byte, and as time passes.
	earnedPerByte, earnedEvery = 64, 400 * time.Nanosecond
)

// effort bounds the work that one flow's searches take. Only flows with a long search have one.
type effort struct {
	// debt is what was spent beyond the earnings, which stood at earned when it was last worked out.
	debt, earned int64
	slow         []*regexp
}

// owes reports whether the flow's searches have taken so many times more than it may owe.
func (c *Context) owes(times int64) bool {
	f := c.Memory.effort
	if f == nil {
		return false
	}
	if earned := c.Now/int64(earnedEvery) + int64(c.Bytes)*earnedPerByte; earned > f.earned {
		f.debt, f.earned = max(f.debt-(earned-f.earned), 0), earned
	}
	return f.debt >= times*2*int64(searchLimit(int(min(c.Bytes, maxCredited))))
}

func searchLimit(size int) int { return leastSteps + stepsPerByte*size }

// charge counts the steps of a search.
func (c *Context) charge(steps int) {
	if steps < fewSteps {
		return
	}
	if c.Memory.effort == nil {
		c.Memory.effort = &effort{}
	}
	f := c.Memory.effort
	if c.owes(1); f.debt == 0 {
		f.slow = nil
	}
	f.debt += int64(steps)
}

// find searches within the flow's means. If it gives up, so does the rule.
func (e *Engine) find(r *regexp, data []byte, from int) (start, end int, ok bool) {
	if !e.owes(1) || !e.owes(maxDebt) && !slices.Contains(e.Memory.effort.slow, r) {
		limit := searchLimit(len(data))
		found := e.machine.Find(r.Regexp, data, from, limit)
		if e.work += found.Steps; found.Steps > limit/4 {
			e.settle()
			e.Memory.effort.slow = appendNew(e.Memory.effort.slow, r)
		}
		if !found.GaveUp {
			return found.Start, found.End, true
		}
	}
	e.giveUp(RegexpLimit)
	return 0, 0, false
}

// settle charges the flow with the work that has been done for it.
func (e *Engine) settle() {
	e.charge(e.work)
	e.ruleWork, e.work = e.ruleWork+e.work, 0
}

// giveUp makes the rule that is being evaluated fail without another attempt.
func (e *Engine) giveUp(why Surrender) { e.GaveUp, e.ruleGivenUp = e.GaveUp|why, true }

// mayRetry counts an attempt, and reports whether the rule can afford it. All its attempts may take as much as two searches.
func (e *Engine) mayRetry() bool {
	const stepsPerAttempt = 4
	if e.work += stepsPerAttempt; e.work >= fewSteps && !e.ruleGivenUp {
		if e.settle(); e.ruleWork > 2*searchLimit(len(e.current.bytes)) || e.owes(maxDebt) {
			e.giveUp(TooManyRetries)
		}
	}
	return !e.ruleGivenUp
}
