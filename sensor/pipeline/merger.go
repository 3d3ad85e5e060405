package pipeline

import (
	"math"
	"net/netip"
	"sync/atomic"

	"weir/reassembly/prefetch"
	"weir/rules/verdict"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/match"
	"weir/sensor/tally"
	"weir/sensor/usage"
)

const examplesPerGroup = 3

// Sighting is an alert with where it was seen.
type Sighting struct {
	*verdict.Alert
	Time                int64
	FlowID              uint64
	Position            eve.Position
	Source, Destination netip.AddrPort
	// Subject names the request or file. It is text from traffic, and empty for a host.
	Subject string
	// file is the SHA-256 of the subject, if that is a file that was let through.
	file *[32]byte
}

// AlertGroup is the alerts of one signature.
type AlertGroup struct {
	// Count includes the repeats that were not written.
	Count    uint64
	Examples []*Sighting
}

type line struct {
	position
	start, end int
	health     *healthNote
	// metered, if not 0, numbers one of the chunk's records. With endsWindow, that has only the window's start.
	metered    int32
	endsWindow bool
	alert      *Sighting
}

// chunk is some of one worker's lines, in order.
type chunk struct {
	eve.Encoder
	lines   []line
	metered []usage.Record
	// next promises that none of the worker's later lines comes before it.
	next position
	// spare is where the chunk goes when it has been written.
	spare chan *chunk
}

func (c *chunk) full() bool { return len(c.Text) >= roundText || len(c.metered) >= chunkRecords }

// cursor walks through one worker's chunks.
type cursor struct {
	worker *worker
	chunk  *chunk
	next   int
	// at is the next line's position or, when the chunk is used up, the earliest that it can be.
	at position
}

type merger struct {
	events, health Log
	gate           atomic.Pointer[match.Gate]
	rations        healthRations
	limiter        *verdict.Limiter
	progress       *Progress
	// hosts is nil unless they are watched.
	hosts *hostWatch
	// stop ends the run when the logs cannot be written.
	stop   func()
	tally  tally.Tally
	groups []*AlertGroup
	bySID  map[uint32]*AlertGroup
}

func newMerger(c config.Alerts, judges *Judges, progress *Progress) *merger {
	m := &merger{rations: healthRations{}, limiter: verdict.NewLimiter(c.RepeatLimit, c.RepeatWindow), progress: progress, bySID: map[uint32]*AlertGroup{}}
	m.gate.Store(judges.gate)
	return m
}

// mergeInOrder writes the lines of all workers by their positions.
func (m *merger) mergeInOrder(workers []*worker) {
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
	if len(c.worker.chunks) == 0 {
		m.flush()
	}
	c.chunk, c.next = <-c.worker.chunks, 0
}

func (m *merger) flush() {
	if m.events.Flush() != nil || m.health.Flush() != nil {
		m.stop()
	}
}

func (c *cursor) settle() {
	switch {
	case c.chunk == nil:
		c.at = position{step: math.MaxUint64}
	case c.next < len(c.chunk.lines):
		c.at = c.chunk.lines[c.next].position
	default:
		c.at = c.chunk.next
		c.chunk.spare <- c.chunk
		c.chunk = nil
	}
}

func (m *merger) write(c *chunk, index int) {
	const ahead = 3
	if index+ahead < len(c.lines) {
		prefetch.Slice(c.Text[c.lines[index+ahead].start:c.lines[index+ahead].end])
	}
	l := &c.lines[index]
	switch text := c.Text[l.start:l.end]; {
	case l.metered > 0:
		m.hosts.take(&c.metered[l.metered-1], l.endsWindow)
	case l.health != nil:
		m.writeHealth(l.health, text)
	case l.alert == nil || m.admit(l.alert):
		m.events.Append(text)
	}
}

// admit counts an alert, and reports whether it is to be written.
func (m *merger) admit(s *Sighting) bool {
	m.progress.Alerts.Add(1)
	if !m.gate.Load().Admit(s.Alert, s.Source.Addr(), s.Destination.Addr(), s.FlowID, s.Time) {
		m.tally.Counts[tally.ThresholdAlerts]++
		return false
	}
	if s.file != nil && m.hosts != nil {
		m.hosts.noteFile(s)
	}
	group := m.bySID[s.SID]
	if group == nil {
		group = &AlertGroup{}
		m.bySID[s.SID], m.groups = group, append(m.groups, group)
	}
	if group.Count++; len(group.Examples) < examplesPerGroup {
		group.Examples = append(group.Examples, s)
	}
	if s.ModelOnly() && !m.limiter.Allow(verdict.Repeat{Source: s.Source.Addr(), Destination: s.Destination.Addr(), SID: s.SID}, s.Time) {
		m.tally.Counts[tally.SuppressedAlerts]++
		return false
	}
	m.tally.Counts[tally.Alerts]++
	return true
}
