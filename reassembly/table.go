package reassembly

import (
	"container/list"
	"math/bits"
	"slices"
	"time"

	"weir/reassembly/flow"
)

// Timeouts say how long a flow may be idle.
type Timeouts struct {
	// New is for a flow that has had no answer and no TCP data, and for one that was reset.
	New time.Duration `yaml:"new"`
	// Established is for a flow in use.
	Established time.Duration `yaml:"established"`
	// Closed lets the duplicates of a closed flow's last packets find it.
	Closed time.Duration `yaml:"closed"`
}

// DefaultTimeouts outlast the keep-alive of web servers and browsers.
var DefaultTimeouts = Timeouts{New: 30 * time.Second, Established: 10 * time.Minute, Closed: 5 * time.Second}

// watchInterval is how often a flow that holds back data is looked at.
const watchInterval = int64(time.Second)

// A flow with a transaction under way is busy, which is a class of time-out beside those of flow.State.
// After stallTimeout its downloads may be resumed elsewhere, and it counts as flow.Established.
const (
	busy         = flow.Closed + 1
	stallTimeout = 5 * time.Second
)

// kind groups flows by their class of time-out, by how much they hold, and by whether they are at rest.
type kind uint8

const (
	// The smallest size holds under smallBytes beside its session, and each further one four times as much.
	smallBytes = 512
	sizes      = 8
	kinds      = (busy + 1) * sizes * 2
	// restingBytes is more than TCP and a parser hold between messages, and less than within one.
	restingBytes = 128
)

// shape is the part of a kind that follows from what a flow holds.
type shape uint8

func shapeOf(bytes int, resting bool) shape {
	s := 2 * shape(min((bits.Len(uint(bytes)/smallBytes)+1)/2, sizes-1))
	if resting {
		s++
	}
	return s
}

func kindOf(class flow.State, s *session) kind { return kind(class)*sizes*2 + kind(s.shape) }

func (k kind) timeoutClass() flow.State { return flow.State(k / (sizes * 2)) }
func (k kind) resting() bool            { return k%2 == 1 }

// listing is a session's place in the table.
type listing struct {
	prev, next *session
	// watch is set while the flow holds back data.
	watch   *list.Element
	touched int64
	// held is what the flow is charged with.
	held int
}

// queue is threaded through the sessions of one kind, the longest idle first.
type queue struct {
	head, tail *session
	held       int
	timeout    int64
}

func (q *queue) push(s *session) {
	if s.prev, s.next = q.tail, nil; q.tail == nil {
		q.head = s
	} else {
		q.tail.next = s
	}
	q.tail, q.held = s, q.held+s.held
}

func (q *queue) unlink(s *session) {
	if s.prev == nil {
		q.head = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next == nil {
		q.tail = s.prev
	} else {
		s.next.prev = s.prev
	}
	s.prev, s.next, q.held = nil, nil, q.held-s.held
}

// watched is a flow that holds back data, and when it was last looked at.
type watched struct {
	*session
	since int64
}

// table finds sessions by key, by when they are due, and by what they hold.
type table struct {
	index
	idle    [kinds]queue
	watched *list.List
}

func newTable(timeouts Timeouts) table {
	t := table{index: newIndex(), watched: list.New()}
	byClass := [...]time.Duration{
		flow.New: timeouts.New, flow.Established: timeouts.Established, flow.Closed: timeouts.Closed, busy: min(stallTimeout, timeouts.Established),
	}
	for i := range t.idle {
		t.idle[i].timeout = int64(byClass[kind(i).timeoutClass()])
	}
	return t
}

func (t *table) add(s *session, now int64) {
	t.insert(s)
	t.idle[s.kind].push(s)
	s.touched = now
}

// charge notes what a session holds now.
func (t *table) charge(s *session, held int) {
	t.idle[s.kind].held += held - s.held
	s.held = held
}

// touch notes a packet. A flow that keeps its kind moves once a tick, not once a packet.
func (t *table) touch(s *session, now int64) {
	if k := kindOf(s.timeoutClass(), s); s.touched != now || s.kind != k {
		t.move(s, k, now)
	}
	if s.tcp.Waiting() != (s.watch != nil) {
		t.watch(s, now)
	}
}

func (t *table) move(s *session, to kind, now int64) {
	t.idle[s.kind].unlink(s)
	t.idle[to].push(s)
	s.kind, s.touched = to, now
}

func (t *table) watch(s *session, now int64) {
	if t.unwatch(s); s.tcp.Waiting() {
		s.watch = t.watched.PushBack(watched{s, now})
	}
}

func (t *table) unwatch(s *session) {
	if s.watch != nil {
		t.watched.Remove(s.watch)
		s.watch = nil
	}
}

func (t *table) expired(s *session, now int64) bool { return now-s.touched > t.idle[s.kind].timeout }

// stalls moves an expired flow that was busy to the established ones, unless it is too late for those too.
func (t *table) stalls(s *session, now int64) bool {
	established := kindOf(flow.Established, s)
	if s.kind.timeoutClass() != busy || now-s.touched > t.idle[established].timeout {
		return false
	}
	t.move(s, established, now)
	return true
}

// due lists the sessions that have expired or need a look. One may be listed twice.
func (t *table) due(now int64) (due []*session) {
	for i := range t.idle {
		for s := t.idle[i].head; s != nil && t.expired(s, now); s = s.next {
			due = append(due, s)
		}
	}
	for at := t.watched.Front(); at != nil && now-at.Value.(watched).since >= watchInterval; at = at.Next() {
		due = append(due, at.Value.(watched).session)
	}
	return due
}

func (t *table) list() []*session { return slices.AppendSeq(make([]*session, 0, t.size), t.all()) }

func (t *table) remove(s *session) {
	t.idle[s.kind].unlink(s)
	t.unwatch(s)
	t.delete(s)
}
