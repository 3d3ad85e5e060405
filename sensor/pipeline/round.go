package pipeline

import (
	"time"

	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/sensor/inspect"
	"weir/sensor/match"
)

type recordKind uint8

const (
	// The subjects. A preview is a request's head, judged only to stop it inline.
	recordRequest recordKind = iota
	recordFile
	recordPreview

	recordTransaction
	// recordRelease follows recordTransaction. It writes the request's alerts and recycles the transaction.
	recordRelease
	recordEvent
	recordHits
	recordOddity
	recordFlow
)

// record is something that a flow yielded.
type record struct {
	kind   recordKind
	from   packet.Side
	app    flow.App
	ticket inspect.Ticket
	step   uint64
	// stamp is that of the packet that completed it.
	stamp  packet.Stamp
	flow   *flow.Flow
	tx     *http1.Transaction
	file   *subject.File
	event  event.Event
	hits   []match.Hit
	oddity oddity.Name
	// length is that of a file's response so far. One that completes a download in ranges may go on.
	length int64
	// wait is set if packets wait for the verdict.
	wait *wait
	// linesBefore is a deferred record's place among the lines that were rendered at once.
	linesBefore int
}

func (rec *record) isSubject() bool { return rec.kind <= recordPreview }

// waits reports whether a record depends on a verdict that is not in yet.
func (rec *record) waits(batch *inspect.Batch) bool {
	switch {
	case rec.isSubject():
		return batch.Waits(rec.ticket)
	case rec.kind == recordRelease:
		return rec.tx.Unjudged > 0
	}
	return rec.kind == recordFlow && rec.flow.Unjudged > 0
}

// count marks a record as deferred, or with -1 as no longer so.
func (rec *record) count(change int32) {
	if rec.flow.Unjudged += change; rec.isSubject() && rec.tx != nil {
		rec.tx.Unjudged += change
	}
}

// round is subjects of one worker that are judged together, and the records that wait for them.
type round struct {
	judges      *Judges
	batch       *inspect.Batch
	deferred    []record
	held        int
	maxDeferred int

	// In a replay, chunk is the stretch of output that the records belong in, and done is set once they can be rendered.
	chunk *chunk
	done  bool
	// In a live run, a round holds files or else requests, and was sent off at a time.
	files bool
	sent  time.Time
}

func (r *round) full() bool {
	return len(r.deferred) >= r.maxDeferred || r.held+r.batch.Held() >= roundHeld
}

func (r *round) postpone(rec *record, linesBefore int) {
	rec.count(1)
	rec.linesBefore = linesBefore
	if r.deferred = append(r.deferred, *rec); rec.kind != recordRequest {
		r.held += rec.tx.Held()
	}
	if rec.file != nil {
		r.held += rec.file.Held()
	}
}

func (r *round) reset() {
	clear(r.deferred)
	r.deferred, r.held, r.chunk, r.done = r.deferred[:0], 0, nil, false
	r.batch.Reset()
}
