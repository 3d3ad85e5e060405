package pipeline

import (
	"context"
	"math"
	"time"

	"weir/reassembly"
	"weir/reassembly/carve"
	"weir/reassembly/lanehash"
	"weir/reassembly/oddity"
	"weir/sensor/config"
	"weir/sensor/match"
	"weir/sensor/store"
)

// pace is how a worker's rounds reach the detectors, and its lines the merger.
type pace interface {
	// open returns the round that takes the next request, or file.
	open(file bool) *round
	// added follows each record.
	added(to *round)
	// played follows each block.
	played(b *block)
	// due is called at most roundDelay after a block.
	due()
	// judged takes a round back from the detectors.
	judged(r *round)
	// restart sends the open rounds off, so that the next ones get the worker's present judges.
	restart()
	// unblock lets the merger, and so the other workers, go on while this one waits.
	unblock()
	// finish returns when all is written.
	finish()
}

// worker owns a shard of the flows. It writes to chunks.
type worker struct {
	ctx    context.Context
	stages *stages
	shard  int
	engine *reassembly.Engine
	judges *Judges
	// matcher is nil without rules.
	matcher *match.Matcher

	// digests is nil if each file's must be known at its end.
	digests *lanehash.Batch
	backlog backlog

	step uint64
	// at is the furthest position that has yielded anything, and turn that which the other workers know.
	at, turn position
	wake     chan struct{}

	pace     pace
	verdicts chan *round
	spare    []*round
	delay    *time.Timer
	armed    bool
	lastDue  time.Time

	chunks, spareChunks chan *chunk
	renderer
}

func newWorker(s *stages, shard int) *worker {
	w := &worker{stages: s, shard: shard, wake: make(chan struct{}, 1), delay: time.NewTimer(roundDelay)}
	w.delay.Stop()
	w.verdicts, w.spareChunks = make(chan *round, 2*maxRoundsInFlight+2), make(chan *chunk, chunksPerWorker)
	for range chunksPerWorker {
		c := &chunk{spare: w.spareChunks}
		c.Text = make([]byte, 0, roundText+roundText/8)
		w.spareChunks <- c
	}
	w.renderer = newRenderer(s, w)
	options := reassembly.Options{Shared: s.feeder.shared, Secrets: s.feeder.keys, Timeouts: s.config.Flows.Timeouts}
	if s.live != nil {
		options.Bypass = s.live.Bypass
		if s.live.Inline != nil {
			w.gate = newGate(w, s.live)
			options.Guard = w.gate
		}
	}
	if w.gate == nil {
		w.digests = lanehash.NewBatch()
	}
	w.engine = reassembly.New(options, w)
	w.adopt(s.judges)
	if s.judges.users.Add(1); s.live != nil {
		w.pace = newPrompt(w)
	} else {
		w.pace = newOrdered(w)
	}
	return w
}

// adopt makes judges decide from here on.
func (w *worker) adopt(judges *Judges) {
	var tap reassembly.Tap
	if w.judges, w.matcher, w.spare = judges, nil, nil; judges.Rules != nil {
		w.matcher = judges.Rules.NewMatcher(ruleOutput{w})
		tap = w.matcher
	}
	w.engine.Reconfigure(w.carveOptions(), tap)
}

func (w *worker) carveOptions() carve.Options {
	c, inspector := w.stages.config, w.judges.Inspector
	files := inspector.CarveOptions(store.Disk(c.LogDir))
	md5, sha1, content := w.judges.Rules.Needs()
	if files.MD5, files.SHA1 = files.MD5 || md5, files.SHA1 || sha1; content || c.Files.Store != config.StoreNone {
		files.Keep = func(string) bool { return true }
	}
	if files.Batch = w.digests; w.gate != nil {
		files.Listed = w.judges.lists
	}
	return files
}

func (w *worker) run(ctx context.Context) {
	w.ctx = ctx
	take := w.take
	if w.gate != nil {
		take = w.gate.take
	}
	for {
		select {
		case b, more := <-w.stages.feeder.queues[w.shard]:
			if !more {
				w.catchUp()
				w.reach(position{step: math.MaxUint64})
				w.pace.finish()
				w.judges.users.Done()
				return
			}
			w.process(b, take)
		case r := <-w.verdicts:
			w.pace.judged(r)
		case <-w.delay.C:
			w.due()
		}
	}
}

func (w *worker) process(b *block, take func(*block, *step)) {
	if old := w.judges; b.judges != nil {
		w.catchUp()
		w.adopt(b.judges)
		w.pace.restart()
		old.users.Done()
	}
	b.play(w.shard, w.engine, &w.step, take, w.endWindow)
	w.step = b.lastStep + 1
	w.reach(position{step: w.step})
	if w.pace.played(b); w.stages.feeder.release(b) && w.stages.live != nil {
		w.stages.live.beats.Add(1)
	}
	// On a link that is not busy, blocks are about roundDelay apart. Not to wait again saves a wake-up and time.
	if w.stages.live != nil && time.Since(w.lastDue) >= roundDelay*3/4 {
		w.due()
	} else if !w.armed {
		w.armed = true
		w.delay.Reset(roundDelay)
	}
}

func (w *worker) due() {
	w.catchUp()
	w.delay.Stop()
	w.armed, w.lastDue = false, time.Now()
	w.pace.due()
}

func (w *worker) take(_ *block, s *step) { w.read(s) }

func (w *worker) read(s *step) *reassembly.Passage {
	passage := w.engine.Packet(&s.packet)
	if passage.Flow == nil {
		w.tally.Oddity(string(oddity.FlowShed), 1)
	}
	return passage
}

func (w *worker) advance(to position) { w.at = w.at.orLater(to) }

// reach lets the other workers know how far this one is.
func (w *worker) reach(to position) {
	w.advance(to)
	w.turn = w.turn.orLater(w.at)
	w.stages.turns.reach(w.shard, w.turn, nil)
}

func (w *worker) takeChunk() *chunk {
	c := <-w.spareChunks
	c.Text, c.lines, c.metered = c.Text[:0], c.lines[:0], c.metered[:0]
	return c
}

func (w *worker) takeRound() *round {
	if last := len(w.spare) - 1; last >= 0 {
		r := w.spare[last]
		w.spare = w.spare[:last]
		return r
	}
	return &round{maxDeferred: queueSize(roundDeferred, w.stages.config), judges: w.judges, batch: w.judges.Inspector.NewBatch()}
}

// judge sends a round to the detectors, and reports whether it has to come back through verdicts.
func (w *worker) judge(r *round) bool {
	if r.batch.Idle() {
		return false
	}
	r.judges.users.Add(1)
	go func() {
		r.batch.Judge(w.ctx)
		r.judges.users.Done()
		w.verdicts <- r
	}()
	return true
}

func (w *worker) recycle(r *round) {
	if r.reset(); r.judges == w.judges {
		w.spare = append(w.spare, r)
	}
}
