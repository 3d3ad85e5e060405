package reassembly

import (
	"maps"
	"slices"
	"time"

	"weir/reassembly/flow"
	"weir/reassembly/packet"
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

// A session is on one idle list, and on the watch list while it holds back data.
const (
	idleLinks = iota
	watchLinks
)

type links struct {
	list       *list
	prev, next *session
}

// list is threaded through the sessions, oldest first.
type list struct {
	head, tail *session
	links      int
	size       int
	timeout    int64
}

func (l *list) push(s *session) {
	s.links[l.links] = links{list: l, prev: l.tail}
	if l.tail == nil {
		l.head = s
	} else {
		l.tail.links[l.links].next = s
	}
	l.tail, l.size = s, l.size+1
}

func unlink(s *session, which int) {
	at := s.links[which]
	if at.list == nil {
		return
	}
	if at.prev == nil {
		at.list.head = at.next
	} else {
		at.prev.links[which].next = at.next
	}
	if at.next == nil {
		at.list.tail = at.prev
	} else {
		at.next.links[which].prev = at.prev
	}
	s.links[which] = links{}
	at.list.size--
}

// table finds sessions by key and by when they are due.
type table struct {
	sessions map[packet.Key]*session
	// recent spares most packets the map. Keys that collide here only cost a look there.
	recent *[recentSlots]*session
	// fetched only keeps the loads of Anticipate from being compiled away.
	fetched uint64
	// idle is indexed by the class of time-out.
	idle    [busy + 1]*list
	watched *list
}

func newTable(timeouts Timeouts) table {
	t := table{sessions: map[packet.Key]*session{}, recent: new([recentSlots]*session), watched: &list{links: watchLinks}}
	for state, timeout := range [...]time.Duration{
		flow.New: timeouts.New, flow.Established: timeouts.Established, flow.Closed: timeouts.Closed, busy: min(stallTimeout, timeouts.Established),
	} {
		t.idle[state] = &list{links: idleLinks, timeout: int64(timeout)}
	}
	return t
}

const recentSlots = 1 << 14

func (t *table) slot(key *packet.Key) **session { return &t.recent[key.Hash()>>40%recentSlots] }

func (t *table) find(key *packet.Key) *session {
	slot := t.slot(key)
	if *slot == nil || (*slot).Key != *key {
		*slot = t.sessions[*key]
	}
	return *slot
}

// Anticipate begins to fetch the state of a packet's flow into the processor's cache. Called for
// several packets in a row, it lets their waits overlap.
func (e *Engine) Anticipate(p *packet.Packet) {
	if s := *e.table.slot(&p.Key); s != nil {
		e.table.fetched += uint64(s.Key.Proto) + s.Packets[0] + s.PayloadBytes + uint64(s.tcp.Held()) + uint64(s.top.depth) + uint64(s.touched)
	}
}

// touch notes a packet. Lists change only once a tick, not once a packet.
func (t *table) touch(s *session, now int64) {
	if idle := t.idle[s.timeoutClass()]; s.touched != now || s.links[idleLinks].list != idle {
		unlink(s, idleLinks)
		idle.push(s)
		s.touched = now
	}
	if s.tcp.Waiting() != (s.links[watchLinks].list != nil) {
		t.watch(s, now)
	}
}

func (t *table) watch(s *session, now int64) {
	if unlink(s, watchLinks); s.tcp.Waiting() {
		t.watched.push(s)
		s.watchedAt = now
	}
}

func (t *table) expired(s *session, now int64) bool {
	return now-s.touched > s.links[idleLinks].list.timeout
}

// stalls moves an expired flow that was busy to the established ones, unless it is too late for those too.
func (t *table) stalls(s *session, now int64) bool {
	established := t.idle[flow.Established]
	if s.links[idleLinks].list != t.idle[busy] || now-s.touched > established.timeout {
		return false
	}
	unlink(s, idleLinks)
	established.push(s)
	s.touched = now
	return true
}

// due lists the sessions that have expired or need a look. One may be listed twice.
func (t *table) due(now int64) (due []*session) {
	for _, idle := range t.idle {
		for s := idle.head; s != nil && t.expired(s, now); s = s.links[idleLinks].next {
			due = append(due, s)
		}
	}
	for s := t.watched.head; s != nil && now-s.watchedAt >= watchInterval; s = s.links[watchLinks].next {
		due = append(due, s)
	}
	return due
}

func (t *table) all() []*session { return slices.Collect(maps.Values(t.sessions)) }

func (t *table) remove(s *session) {
	unlink(s, idleLinks)
	unlink(s, watchLinks)
	if delete(t.sessions, s.Key); *t.slot(&s.Key) == s {
		*t.slot(&s.Key) = nil
	}
}
