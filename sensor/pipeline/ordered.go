package pipeline

// ordered is the pace of a replay. Each round owns a stretch of the worker's output, which goes to
// the merger when the verdicts have been put in their places.
type ordered struct {
	*worker
	current *round
	sealed  []*round
	// prompt is where settle keeps the lines that were rendered at once.
	prompt []line
}

func newOrdered(w *worker) *ordered {
	w.chunks, w.out = make(chan *chunk, chunksPerWorker), w.takeChunk()
	return &ordered{worker: w, current: w.takeRound()}
}

func (o *ordered) open(bool) *round { return o.current }
func (*ordered) played(*block)      {}
func (o *ordered) due()             { o.seal(position{step: o.step}) }
func (o *ordered) restart()         { o.due() }

func (o *ordered) added(to *round) {
	if to.full() || o.out.full() {
		o.due()
	}
}

func (o *ordered) unblock() {
	o.seal(o.at)
	o.settleDownTo(0)
}

func (o *ordered) finish() {
	o.unblock()
	close(o.chunks)
}

// seal sends the open round to the detectors. No later line will come before next.
func (o *ordered) seal(next position) {
	r := o.current
	r.chunk, o.out.next, o.armed = o.out, next, false
	o.delay.Stop()
	// What follows may wait for the merger, which may wait for a worker that waits for its turn.
	o.reach(next)
	if o.sealed = append(o.sealed, r); !o.judge(r) {
		o.judged(r)
	}
	o.settleDownTo(roundsInFlight)
	o.current, o.out = o.takeRound(), o.takeChunk()
}

func (o *ordered) settleDownTo(rounds int) {
	for len(o.sealed) > rounds {
		o.judged(<-o.verdicts)
	}
}

func (o *ordered) judged(r *round) {
	for r.done = true; len(o.sealed) > 0 && o.sealed[0].done; {
		oldest := o.sealed[0]
		o.sealed = o.sealed[:copy(o.sealed, o.sealed[1:])]
		o.settle(oldest)
		o.chunks <- oldest.chunk
		o.recycle(oldest)
	}
}

// settle renders the deferred records into their places.
func (o *ordered) settle(r *round) {
	open, c := o.out, r.chunk
	o.out, o.prompt, c.lines = c, c.lines, o.prompt[:0]
	copied := 0
	for i := range r.deferred {
		rec := &r.deferred[i]
		c.lines, copied = append(c.lines, o.prompt[copied:rec.linesBefore]...), rec.linesBefore
		rec.count(-1)
		o.render(rec, r.batch)
	}
	o.out, c.lines = open, append(c.lines, o.prompt[copied:]...)
}
