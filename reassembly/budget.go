package reassembly

import "sync/atomic"

// budget bounds the bytes that the flows of several engines take. An engine may use more
// than its even share while the others leave room.
type budget struct {
	limit, share int
	used         atomic.Int64
}

func newBudget(limit, engines int) *budget { return &budget{limit: limit, share: limit / engines} }

// account is one engine's use of a budget.
type account struct {
	budget *budget
	held   int
	// unposted keeps small changes off the counter that all cores share.
	unposted int
}

func (a *account) add(bytes int) {
	const postAbove = 32 << 10
	a.held += bytes
	if a.unposted += bytes; a.unposted > postAbove || a.unposted < -postAbove {
		a.budget.used.Add(int64(a.unposted))
		a.unposted = 0
	}
}

// overdrawn reports whether this engine must give something up.
func (a *account) overdrawn() bool {
	return a.held > a.budget.share && int(a.budget.used.Load())+a.unposted > a.budget.limit
}
