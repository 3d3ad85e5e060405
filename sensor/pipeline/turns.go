package pipeline

import (
	"sync"
	"time"
)

// position orders what the workers do. Within a tick, flows come in the order of their first packets.
type position struct{ step, flow uint64 }

func (p position) before(other position) bool {
	return p.step < other.step || p.step == other.step && p.flow < other.flow
}

func (p position) orLater(other position) position {
	if p.before(other) {
		return other
	}
	return p
}

// turns lets workers change shared state in packet order: it is a worker's turn while all
// others are known to be further on.
type turns struct {
	mutex sync.Mutex
	at    []position
	// waiting holds a channel for each worker that wants to hear of progress.
	waiting []chan struct{}
}

func newTurns(workers int) *turns {
	return &turns{at: make([]position, workers), waiting: make([]chan struct{}, workers)}
}

// reach says that a worker will do nothing before a position, and reports whether it is its turn.
// If not, wake is told when to ask again. It may be nil.
func (t *turns) reach(shard int, at position, wake chan struct{}) (turn bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	moved := t.at[shard] != at
	t.at[shard], t.waiting[shard], turn = at, nil, true
	for other, theirs := range t.at {
		turn = turn && !theirs.before(at) && (theirs != at || other >= shard)
		if moved && t.waiting[other] != nil && !at.before(theirs) {
			select {
			case t.waiting[other] <- struct{}{}:
			default:
			}
		}
	}
	if !turn {
		t.waiting[shard] = wake
	}
	return turn
}

// await returns when it is a worker's turn. If that takes long it calls unblock once, since the
// others may be waiting for this worker's output to be merged.
func (t *turns) await(shard int, at position, wake chan struct{}, unblock func()) {
	const long = 2 * time.Millisecond
	var overdue <-chan time.Time
	for !t.reach(shard, at, wake) {
		if overdue == nil {
			overdue = time.After(long)
		}
		select {
		case <-wake:
		case <-overdue:
			unblock()
		}
	}
}
