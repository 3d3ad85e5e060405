package pipeline

import (
	"math"
	"net/netip"
	"slices"

	"weir/rules/verdict"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/tally"
)

const examplesPerGroup = 3

// Sighting is an alert with where it was seen.
type Sighting struct {
	*verdict.Alert
	Time                int64
	Position            eve.Position
	Source, Destination netip.AddrPort
	// Subject names the request or file. It is text from traffic.
	Subject string
}

// AlertGroup is the alerts of one signature.
type AlertGroup struct {
	// Count includes the repeats that were not written.
	Count    uint64
	Examples []*Sighting
}

// position orders lines. Within a tick, flows come in the order of their first packets.
type position struct{ step, flow uint64 }

func (p position) before(other position) bool {
	return p.step < other.step || p.step == other.step && p.flow < other.flow
}

type line struct {
	position
	start, end int
	health     bool
	alert      *Sighting
}

// chunk is some of one worker's lines, in order.
type chunk struct {
	eve.Encoder
	lines []line
	// lastStep promises that the worker has no further line up to that step.
	lastStep uint64
}

// cursor walks through one worker's chunks.
type cursor struct {
	worker *worker
	chunk  *chunk
	next   int
	// at is the next line's position or, when the chunk is used up, the earliest that it can be.
	at position
}

type merger struct {
	events, health *eve.Log
	limiter        *verdict.Limiter
	progress       *Progress
	// stop ends the replay when the logs cannot be written.
	stop   func()
	tally  tally.Tally
	groups []*AlertGroup
}

func newMerger(c config.Alerts, progress *Progress, stop func()) *merger {
	return &merger{limiter: verdict.NewLimiter(c.RepeatLimit, c.RepeatWindow), progress: progress, stop: stop}
}

func (m *merger) run(workers []*worker) {
	cursors := make([]cursor, len(workers))
	for i := range cursors {
		cursors[i].worker = workers[i]
	}
	for {
		c := &cursors[0]
		for i := range cursors {
			if cursors[i].at.before(c.at) {
				c = &cursors[i]
			}
		}
		switch {
		case c.at.step == math.MaxUint64:
			return
		case c.chunk != nil:
			m.write(c.chunk, c.next)
			c.next++
		default:
			m.receive(c)
		}
		c.settle()
	}
}

func (m *merger) receive(c *cursor) {
	if len(c.worker.chunks) == 0 && (m.events.Flush() != nil || m.health.Flush() != nil) {
		m.stop()
	}
	c.chunk, c.next = <-c.worker.chunks, 0
}

func (c *cursor) settle() {
	switch {
	case c.chunk == nil:
		c.at = position{step: math.MaxUint64}
	case c.next < len(c.chunk.lines):
		c.at = c.chunk.lines[c.next].position
	default:
		c.at = position{step: c.chunk.lastStep + 1}
		c.worker.spareChunks <- c.chunk
		c.chunk = nil
	}
}

func (m *merger) write(c *chunk, index int) {
	l := &c.lines[index]
	switch text := c.Text[l.start:l.end]; {
	case l.health:
		m.health.Append(text)
	case l.alert == nil || m.admit(l.alert):
		m.events.Append(text)
	}
}

// admit counts an alert, and reports whether it is to be written.
func (m *merger) admit(s *Sighting) bool {
	index := slices.IndexFunc(m.groups, func(g *AlertGroup) bool { return g.Examples[0].SID == s.SID })
	if index < 0 {
		index, m.groups = len(m.groups), append(m.groups, &AlertGroup{})
	}
	group := m.groups[index]
	if group.Count++; len(group.Examples) < examplesPerGroup {
		group.Examples = append(group.Examples, s)
	}
	m.progress.Alerts.Add(1)
	if s.ModelOnly() && !m.limiter.Allow(verdict.Repeat{Source: s.Source.Addr(), Destination: s.Destination.Addr(), SID: s.SID}, s.Time) {
		m.tally.Counts[tally.SuppressedAlerts]++
		return false
	}
	m.tally.Counts[tally.Alerts]++
	return true
}
