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

func (w *worker) Request(f *flow.Flow, tx *http1.Transaction) {
	rec := record{kind: recordRequest, flow: f, from: tx.Client, tx: tx}
	if w.matcher != nil {
		rec.hits = w.matcher.Request(f, tx)
	}
	w.yield(&rec)
}

func (w *worker) File(f *flow.Flow, tx *http1.Transaction, from packet.Side, file *subject.File, carrier event.Event) {
	w.tally.Counts[tally.Files]++
	rec := record{kind: recordFile, flow: f, from: from, app: f.Carried, tx: tx, file: file, event: carrier}
	if w.matcher != nil {
		if w.judges.Rules.ReadsSHA256() {
			w.digests.Settle()
		}
		rec.hits = w.matcher.File(f, tx, from, file)
	}
	if tx != nil {
		if rec.length = tx.Length; w.gate != nil {
			w.gate.refuseResumed(f, tx, from)
		}
	}
	w.yield(&rec)
}

func (w *worker) Transaction(f *flow.Flow, tx *http1.Transaction) {
	if w.tally.Counts[tally.Transactions]++; w.matcher != nil {
		w.matcher.Transaction(f, tx)
	}
	w.yield(&record{kind: recordTransaction, flow: f, from: tx.Client, tx: tx})
	w.yield(&record{kind: recordRelease, flow: f, tx: tx})
}

func (w *worker) Event(f *flow.Flow, from packet.Side, e event.Event) {
	if w.matcher != nil {
		w.matcher.Event(f, from, e)
	}
	w.yield(&record{kind: recordEvent, flow: f, from: from, event: e})
}

func (w *worker) Oddity(f *flow.Flow, name oddity.Name, first bool) {
	if w.tally.Oddity(string(name), 1); first {
		w.yield(&record{kind: recordOddity, flow: f, from: f.Client, oddity: name})
	}
}

func (w *worker) FlowEnd(f *flow.Flow) {
	if w.matcher != nil {
		w.matcher.FlowEnd(f)
	}
	w.tally.Flow(f)
	w.yield(&record{kind: recordFlow, flow: f})
}

func (w *worker) InOrder(f *flow.Flow, change func()) {
	w.turn = w.turn.orLater(position{w.step, f.Rank})
	w.stages.turns.await(w.shard, w.turn, w.wake, w.unblock)
	change()
}

// unblock gives the merger all that precedes this worker's turn. Only a long wait is worth
// that, since files are hashed faster the more of them the backlog holds.
func (w *worker) unblock() {
	w.catchUp()
	w.advance(w.turn)
	w.pace.unblock()
}

// ruleOutput takes what a worker's signatures find outside requests and files.
type ruleOutput struct{ *worker }

func (o ruleOutput) Hits(f *flow.Flow, from packet.Side, tx *http1.Transaction, e event.Event, hits []match.Hit) {
	o.yieldNow(&record{kind: recordHits, flow: f, from: from, app: f.Carried, tx: tx, event: e, hits: hits})
}

func (o ruleOutput) Block(f *flow.Flow, _ packet.Side, action signature.Action) {
	if o.gate != nil {
		o.gate.blockNow(f, action == signature.Reject)
	}
}
