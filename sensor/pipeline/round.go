package pipeline

import (
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/sensor/inspect"
)

type recordKind uint8

const (
	recordRequest recordKind = iota
	recordFile
	recordTransaction
	// recordRelease follows recordTransaction. It writes the request's alerts and recycles the transaction.
	recordRelease
	recordOddity
	recordFlow
)

// record is something that a flow yielded.
type record struct {
	kind   recordKind
	from   packet.Side
	ticket inspect.Ticket
	step   uint64
	// stamp is that of the packet that completed it.
	stamp  packet.Stamp
	flow   *flow.Flow
	tx     *http1.Transaction
	file   *subject.File
	oddity oddity.Name
	// linesBefore is a deferred record's place among the lines that were rendered at once.
	linesBefore int
}

// round is a stretch of one worker's output, with the subjects in it that are judged together.
type round struct {
	chunk *chunk
	batch *inspect.Batch
	// deferred holds the records that depend on a verdict that is not in yet.
	deferred []record
	held     int
	judged   chan struct{}
	// prompt is where settle keeps the lines that were rendered at once.
	prompt []line
}

func (r *round) full() bool {
	return len(r.chunk.Text) >= roundText || len(r.deferred) >= roundDeferred || r.held+r.batch.Held() >= roundHeld
}

// add renders a record now, while it is in the processor's cache, or else defers it.
func (r *round) add(rec *record, out *renderer) {
	if !r.waits(rec) {
		out.render(rec, r)
		return
	}
	rec.flow.Unjudged++
	rec.linesBefore = len(r.chunk.lines)
	if r.deferred = append(r.deferred, *rec); rec.kind != recordRequest {
		r.held += rec.tx.Held()
	}
	if rec.file != nil {
		if r.held += cap(rec.file.Content); rec.file.Spilled != nil {
			r.held += roundHeld / 16 // which bounds the open descriptors
		}
	}
}

func (r *round) waits(rec *record) bool {
	switch rec.kind {
	case recordRequest, recordFile:
		return r.batch.Waits(rec.ticket)
	case recordRelease, recordFlow:
		return rec.flow.Unjudged > 0
	}
	return false
}

// settle renders the deferred records into their places, and empties the round.
func (r *round) settle(out *renderer) {
	r.prompt, r.chunk.lines = r.chunk.lines, r.prompt[:0]
	copied := 0
	for i := range r.deferred {
		rec := &r.deferred[i]
		r.chunk.lines, copied = append(r.chunk.lines, r.prompt[copied:rec.linesBefore]...), rec.linesBefore
		out.render(rec, r)
		rec.flow.Unjudged--
	}
	r.chunk.lines = append(r.chunk.lines, r.prompt[copied:]...)
	clear(r.deferred)
	r.deferred, r.held = r.deferred[:0], 0
	r.batch.Reset()
}
