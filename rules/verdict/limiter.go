package verdict

import (
	"net/netip"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const maxTracked = 1 << 16

// Repeat identifies the alerts that count as repeats of each other.
type Repeat struct {
	Source, Destination netip.Addr
	SID                 uint32
}

type tally struct {
	since int64
	count int
}

// Limiter keeps one scanner from filling the log. It is not safe for concurrent use.
type Limiter struct {
	limit   int
	window  int64
	tallies *simplelru.LRU[Repeat, tally]
}

// NewLimiter allows limit repeats in each window. A limit of 0 allows all.
func NewLimiter(limit int, window time.Duration) *Limiter {
	tallies, _ := simplelru.NewLRU[Repeat, tally](maxTracked, nil)
	return &Limiter{limit: limit, window: int64(window), tallies: tallies}
}

// Allow reports whether an alert at a packet time, in nanoseconds, should be written.
func (l *Limiter) Allow(key Repeat, now int64) bool {
	t, known := l.tallies.Get(key)
	if !known || now-t.since >= l.window || t.since-now >= l.window {
		t = tally{since: now}
	}
	t.count++
	l.tallies.Add(key, t)
	return l.limit == 0 || t.count <= l.limit
}
