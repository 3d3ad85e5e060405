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
	"weir/sensor/eve"
	"weir/sensor/store"
	"weir/sensor/tally"
)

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

	chunks, spareChunks chan *chunk
	renderer
}

func newWorker(r *Replay, in *feeder, shard int) *worker {
	w := &worker{replay: r, feeder: in, shard: shard, delay: time.NewTimer(roundDelay)}
	w.delay.Stop()
	files := r.Inspector.CarveOptions(store.Disk(r.Config.LogDir))
	if r.Config.Files.Store != config.StoreNone {
		files.Keep = func(string) bool { return true }
	}
	w.engine = reassembly.New(reassembly.Options{Budget: in.budget, Timeouts: r.Config.Flows.Timeouts, Files: files}, w)
	w.renderer = newRenderer(r, in.locate, w.engine.Recycle)
	w.chunks, w.spareChunks = make(chan *chunk, chunksPerWorker), make(chan *chunk, chunksPerWorker)
	for range chunksPerWorker {
		w.spareChunks <- &chunk{Encoder: eve.Encoder{Text: make([]byte, 0, roundText+roundText/8)}}
	}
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
	b.play(w.shard, w.engine, &w.step)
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
	c := <-w.spareChunks
	c.Text, c.lines, w.open.chunk = c.Text[:0], c.lines[:0], c
}

// seal sends the open round to the detectors.
func (w *worker) seal() {
	r := w.open
	r.chunk.lastStep, w.armed = w.step-1, false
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
	r.settle(&w.renderer)
	w.chunks <- r.chunk
	w.spare = append(w.spare, r)
}

func (w *worker) add(rec record) {
	r := w.open
	rec.step, rec.stamp = w.step, rec.flow.Current
	if r.add(&rec, &w.renderer); r.full() {
		w.seal()
	}
}

func (w *worker) Request(f *flow.Flow, tx *http1.Transaction) {
	w.add(record{kind: recordRequest, flow: f, from: tx.Client, tx: tx, ticket: w.open.batch.AddRequest(&tx.Request)})
}

func (w *worker) File(f *flow.Flow, tx *http1.Transaction, from packet.Side, file *subject.File) {
	w.tally.Counts[tally.Files]++
	w.add(record{kind: recordFile, flow: f, from: from, tx: tx, file: file, ticket: w.open.batch.AddFile(file)})
}

func (w *worker) Transaction(f *flow.Flow, tx *http1.Transaction) {
	w.tally.Counts[tally.Transactions]++
	w.add(record{kind: recordTransaction, flow: f, from: tx.Client, tx: tx})
	w.add(record{kind: recordRelease, flow: f, tx: tx})
}

func (w *worker) Oddity(f *flow.Flow, name oddity.Name, first bool) {
	if w.tally.Oddity(string(name), 1); first {
		w.add(record{kind: recordOddity, flow: f, from: f.Client, oddity: name})
	}
}

func (w *worker) FlowEnd(f *flow.Flow) {
	w.tally.Flow(f)
	w.add(record{kind: recordFlow, flow: f})
}
