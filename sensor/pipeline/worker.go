package pipeline

import (
	"context"
	"time"

	"weir/reassembly"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/subject"
	"weir/sensor/config"
	"weir/sensor/inspect"
	"weir/sensor/store"
	"weir/sensor/tally"
)

type recordKind uint8

const (
	recordRequest recordKind = iota
	recordFile
	recordTransaction
	recordOddity
	recordFlow
)

// record is something that a flow yielded, which waits for the round's verdicts.
type record struct {
	kind   recordKind
	from   packet.Side
	ticket inspect.Ticket
	step   uint64
	// time and serial are those of the flow's latest packet at that moment.
	time   int64
	serial uint64
	flow   *flow.Flow
	tx     *http1.Transaction
	file   *subject.File
	oddity oddity.Name
}

// round is the records whose subjects are judged together.
type round struct {
	records []record
	batch   *inspect.Batch
	held    int
	// lastStep is the latest step that has no record in a later round.
	lastStep uint64
	judged   chan struct{}
}

// worker owns a shard of the flows. It writes to chunks, and closes that when it is done.
type worker struct {
	ctx    context.Context
	replay *Replay
	feeder *feeder
	shard  int
	engine *reassembly.Engine
	step   uint64

	open   *round
	sealed []*round
	spare  []*round
	delay  *time.Timer
	armed  bool

	renderer
}

func newWorker(r *Replay, in *feeder, shard int) *worker {
	w := &worker{replay: r, feeder: in, shard: shard, delay: time.NewTimer(roundDelay)}
	w.delay.Stop()
	files := r.Inspector.CarveOptions(store.Disk(r.Config.LogDir))
	if r.Config.Files.Store != config.StoreNone {
		files.Keep = func(string) bool { return true }
	}
	w.engine = reassembly.New(reassembly.Options{Memory: in.flowMemory(r.Config), Timeouts: r.Config.Flows.Timeouts, Files: files}, w)
	w.renderer = newRenderer(r, in.locate, w.engine.Recycle)
	w.openRound()
	return w
}

func (w *worker) run(ctx context.Context) {
	defer close(w.chunks)
	w.ctx = ctx
	for {
		var judged chan struct{}
		if len(w.sealed) > 0 {
			judged = w.sealed[0].judged
		}
		select {
		case b, more := <-w.feeder.queues[w.shard]:
			if !more {
				w.seal()
				w.settleDownTo(0)
				return
			}
			w.process(b)
		case <-judged:
			w.settleOldest()
		case <-w.delay.C:
			w.seal()
		}
	}
}

func (w *worker) process(b *block) {
	steps := b.shards[w.shard]
	for i := range steps {
		w.step = steps[i].number
		steps[i].apply(w.engine)
	}
	w.step = b.lastStep + 1
	w.feeder.release(b)
	if !w.armed {
		w.armed = true
		w.delay.Reset(roundDelay)
	}
}

func (w *worker) openRound() {
	if last := len(w.spare) - 1; last >= 0 {
		w.open, w.spare = w.spare[last], w.spare[:last]
	} else {
		w.open = &round{batch: w.replay.Inspector.NewBatch(), judged: make(chan struct{}, 1)}
	}
}

// seal sends the open round to the detectors.
func (w *worker) seal() {
	r := w.open
	r.lastStep, w.armed = w.step-1, false
	w.delay.Stop()
	if w.sealed = append(w.sealed, r); r.batch.Idle() {
		r.judged <- struct{}{}
	} else {
		go func() {
			r.batch.Judge(w.ctx)
			r.judged <- struct{}{}
		}()
	}
	w.settleDownTo(roundsInFlight)
	w.openRound()
}

func (w *worker) settleDownTo(rounds int) {
	for len(w.sealed) > rounds {
		<-w.sealed[0].judged
		w.settleOldest()
	}
}

func (w *worker) settleOldest() {
	r := w.sealed[0]
	w.sealed = w.sealed[:copy(w.sealed, w.sealed[1:])]
	w.render(r)
	clear(r.records)
	r.batch.Reset()
	r.records, r.held = r.records[:0], 0
	w.spare = append(w.spare, r)
}

func (w *worker) add(rec record, held int) {
	r := w.open
	rec.step, rec.time, rec.serial = w.step, rec.flow.Last, rec.flow.LastSerial
	r.records, r.held = append(r.records, rec), r.held+held
	if len(r.records) >= roundRecords || r.held+r.batch.Held() >= roundBytes {
		w.seal()
	}
}

func (w *worker) Request(f *flow.Flow, tx *http1.Transaction) {
	w.add(record{kind: recordRequest, flow: f, from: tx.Client, tx: tx, ticket: w.open.batch.AddRequest(&tx.Request)}, 0)
}

func (w *worker) File(f *flow.Flow, tx *http1.Transaction, from packet.Side, file *subject.File) {
	held := cap(file.Content) + len(file.Name)
	if file.Spilled != nil {
		held += roundBytes / 16 // which bounds the open descriptors
	}
	w.tally.Counts[tally.Files]++
	w.add(record{kind: recordFile, flow: f, from: from, tx: tx, file: file, ticket: w.open.batch.AddFile(file)}, held)
}

func (w *worker) Transaction(f *flow.Flow, tx *http1.Transaction) {
	w.tally.Counts[tally.Transactions]++
	w.add(record{kind: recordTransaction, flow: f, from: tx.Client, tx: tx}, tx.Held())
}

func (w *worker) Oddity(f *flow.Flow, name oddity.Name, first bool) {
	if w.tally.Oddity(string(name), 1); first {
		w.add(record{kind: recordOddity, flow: f, from: f.Client, oddity: name}, 0)
	}
}

func (w *worker) FlowEnd(f *flow.Flow) {
	w.tally.Flow(f)
	w.add(record{kind: recordFlow, flow: f}, 0)
}
