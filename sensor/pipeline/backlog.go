package pipeline

import "weir/reassembly/prefetch"

// A file's digest is worked out some time after its end, together with those of other files. Its
// record waits in a backlog until then, and so do all that follow, to keep their order.

// The backlog is cleared while what it points to is still in the processor's cache.
const (
	backlogRecords = 256
	backlogHeld    = 512 << 10
)

type backlog struct {
	records []record
	held    int
}

// yield takes a record from the engine. Nothing that its lines show may change afterwards.
func (w *worker) yield(rec *record) {
	rec.step, rec.stamp = w.step, rec.flow.Current
	b := &w.backlog
	if len(b.records) == 0 && (rec.kind != recordFile || w.digests == nil) {
		w.submit(rec)
		return
	}
	switch b.records = append(b.records, *rec); {
	case rec.kind == recordRequest:
		b.held += rec.tx.Held()
	case rec.kind == recordFile && rec.file.Kept():
		b.held += int(rec.file.Size)
	case rec.kind == recordTransaction:
		// The request came long before its response.
		for _, logged := range [...][]byte{rec.tx.Request.Target, rec.tx.Hostname, rec.tx.UserAgent, rec.tx.Referer} {
			prefetch.Slice(logged)
		}
	}
	if len(b.records) == backlogRecords || b.held >= backlogHeld {
		w.catchUp()
	}
}

// yieldNow is yield for a record that may show a transaction or flow that is still under way.
func (w *worker) yieldNow(rec *record) {
	w.catchUp()
	w.yield(rec)
}

// catchUp clears the backlog.
func (w *worker) catchUp() {
	b, present := &w.backlog, w.step
	if len(b.records) == 0 {
		return
	}
	w.digests.Settle()
	for i := range b.records {
		w.step = b.records[i].step
		w.submit(&b.records[i])
	}
	clear(b.records)
	b.records, b.held, w.step = b.records[:0], 0, present
}

// submit gives a record to the open round, and its subject to the round's batch.
func (w *worker) submit(rec *record) {
	to := w.pace.open(rec.kind == recordFile)
	switch rec.kind {
	case recordRequest:
		rec.ticket = to.batch.AddRequest(&rec.tx.Request)
	case recordFile:
		rec.ticket = to.batch.AddFile(rec.file)
	}
	w.add(rec, to)
}

// add renders a record now, while it is in the processor's cache, or else defers it to a round.
func (w *worker) add(rec *record, to *round) {
	w.advance(position{rec.step, rec.flow.Rank})
	waits := rec.waits(to.batch)
	if w.gate != nil {
		w.gate.expect(rec, waits)
	}
	if waits {
		to.postpone(rec, len(w.out.lines))
	} else {
		w.render(rec, to.batch)
	}
	w.pace.added(to)
}
