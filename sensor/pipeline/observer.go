package pipeline

import (
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/rules/signature"
	"weir/sensor/match"
	"weir/sensor/tally"
)

// These methods make a worker its engine's Observer. They turn what flows yield into records.

// add renders a record now, while it is in the processor's cache, or else defers it to a round.
func (w *worker) add(rec *record, to *round) {
	rec.step, rec.stamp = w.step, rec.flow.Current
	w.advance(position{w.step, rec.flow.Rank})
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

func (w *worker) Request(f *flow.Flow, tx *http1.Transaction) {
	rec := record{kind: recordRequest, flow: f, from: tx.Client, tx: tx}
	if w.matcher != nil {
		rec.hits = w.matcher.Request(f, tx)
	}
	to := w.pace.open(false)
	rec.ticket = to.batch.AddRequest(&tx.Request)
	w.add(&rec, to)
}

func (w *worker) File(f *flow.Flow, tx *http1.Transaction, from packet.Side, file *subject.File, carrier event.Event) {
	w.tally.Counts[tally.Files]++
	rec := record{kind: recordFile, flow: f, from: from, app: f.Carried, tx: tx, file: file, event: carrier}
	if w.matcher != nil {
		rec.hits = w.matcher.File(f, tx, from, file)
	}
	if tx != nil {
		if rec.length = tx.Length; w.gate != nil {
			w.gate.refuseResumed(f, tx, from)
		}
	}
	to := w.pace.open(true)
	rec.ticket = to.batch.AddFile(file)
	w.add(&rec, to)
}

func (w *worker) Transaction(f *flow.Flow, tx *http1.Transaction) {
	if w.tally.Counts[tally.Transactions]++; w.matcher != nil {
		w.matcher.Transaction(f, tx)
	}
	w.add(&record{kind: recordTransaction, flow: f, from: tx.Client, tx: tx}, w.pace.open(false))
	w.add(&record{kind: recordRelease, flow: f, tx: tx}, w.pace.open(false))
}

func (w *worker) Event(f *flow.Flow, from packet.Side, e event.Event) {
	if w.matcher != nil {
		w.matcher.Event(f, from, e)
	}
	w.add(&record{kind: recordEvent, flow: f, from: from, event: e}, w.pace.open(false))
}

func (w *worker) Oddity(f *flow.Flow, name oddity.Name, first bool) {
	if w.tally.Oddity(string(name), 1); first {
		w.add(&record{kind: recordOddity, flow: f, from: f.Client, oddity: name}, w.pace.open(false))
	}
}

func (w *worker) FlowEnd(f *flow.Flow) {
	if w.matcher != nil {
		w.matcher.FlowEnd(f)
	}
	w.tally.Flow(f)
	w.add(&record{kind: recordFlow, flow: f}, w.pace.open(false))
}

func (w *worker) InOrder(f *flow.Flow, change func()) {
	w.advance(position{w.step, f.Rank})
	w.stages.turns.await(w.shard, w.at, w.wake, w.pace.unblock)
	change()
}

// ruleOutput takes what a worker's signatures find outside requests and files.
type ruleOutput struct{ *worker }

func (o ruleOutput) Hits(f *flow.Flow, from packet.Side, tx *http1.Transaction, e event.Event, hits []match.Hit) {
	o.add(&record{kind: recordHits, flow: f, from: from, app: f.Carried, tx: tx, event: e, hits: hits}, o.pace.open(false))
}

func (o ruleOutput) Block(f *flow.Flow, _ packet.Side, action signature.Action) {
	if o.gate != nil {
		o.gate.blockNow(f, action == signature.Reject)
	}
}
