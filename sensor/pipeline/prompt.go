package pipeline

import (
	"slices"
	"time"

	"weir/sensor/inspect"
	"weir/sensor/tally"
)

// When work is shed, the dearest first.
const (
	// By how full the kernel's ring is.
	backlogForReviews = 0.25
	backlogForFiles   = 0.5
	backlogForFlows   = 0.75
	// By how long the oldest requests have been with the detectors.
	slowVerdict = 500 * time.Millisecond
)

// statusPatience is how long a request's alert waits for the response, to carry its status.
const statusPatience = 40 * time.Millisecond

// prompt is the pace of a live run. Lines go out as they are rendered, files have rounds of their
// own so that they delay no request, and rounds come back in any order.
type prompt struct {
	*worker
	// current and inFlight are indexed by lane.
	current  [2]*round
	inFlight [2][]*round
	backlog  float64
	reached  int64
	// patient is set if the run would sooner fall behind than shed.
	patient   bool
	published time.Time
}

func lane(files bool) int {
	if files {
		return 1
	}
	return 0
}

func newPrompt(w *worker) *prompt {
	live := w.stages.live
	p := &prompt{worker: w, patient: live.Inline != nil && live.Inline.FailClosed}
	w.chunks, w.out = live.chunks, w.takeChunk()
	p.begin(false)
	p.begin(true)
	return p
}

func (p *prompt) open(file bool) *round { return p.current[lane(file)] }
func (*prompt) unblock()                {}

func (p *prompt) begin(files bool) {
	r := p.takeRound()
	r.files, p.current[lane(files)] = files, r
	r.batch.Shed(p.shedding(files))
}

func (p *prompt) shedding(files bool) inspect.Shedding {
	waiting := p.inFlight[lane(files)]
	switch {
	case p.patient:
		return inspect.ShedNothing
	case len(waiting) >= maxRoundsInFlight:
		return inspect.ShedAll
	case p.backlog >= backlogForFiles:
		return inspect.ShedFiles
	case p.backlog >= backlogForReviews || !files && len(waiting) > 0 && time.Since(waiting[0].sent) > slowVerdict:
		return inspect.ShedReviews
	}
	return inspect.ShedNothing
}

func (p *prompt) added(to *round) {
	if to.full() {
		p.seal(to.files)
	}
	if p.out.full() {
		p.send()
	}
}

func (p *prompt) played(b *block) {
	p.reached = b.reached
	p.backlog, p.engine.Shedding = b.backlog, b.backlog >= backlogForFlows && !p.patient
	p.hurry()
}

// hurry sends off the rounds that packets wait for.
func (p *prompt) hurry() {
	if p.gate == nil {
		return
	}
	for _, r := range p.current {
		if slices.ContainsFunc(r.deferred, func(rec record) bool { return rec.wait != nil }) {
			p.offer(r.files)
		}
	}
	p.gate.flush()
}

// offer seals a round unless the detectors have enough to do. Then it grows meanwhile.
func (p *prompt) offer(files bool) {
	if len(p.inFlight[lane(files)]) < 2*roundsInFlight || p.open(files).batch.Idle() {
		p.seal(files)
	}
}

func (p *prompt) due() {
	now := time.Now()
	p.offer(false)
	p.offer(true)
	p.releaseOverdue(p.reached - statusPatience.Nanoseconds())
	if p.send(); p.gate != nil {
		p.gate.expire(now)
		p.gate.flush()
	}
	if now.Sub(p.published) >= publishInterval {
		p.published = now
		p.publish()
	}
}

func (p *prompt) restart() {
	p.seal(false)
	p.seal(true)
}

func (p *prompt) seal(files bool) {
	r, waiting := p.open(files), &p.inFlight[lane(files)]
	sent := p.judge(r)
	if sent {
		r.sent, *waiting = time.Now(), append(*waiting, r)
	}
	if p.begin(files); !sent {
		p.settle(r)
	}
	for p.patient && len(*waiting) >= maxRoundsInFlight {
		p.settle(<-p.verdicts)
	}
}

func (p *prompt) judged(r *round) {
	p.settle(r)
	p.hurry()
	p.send()
}

func (p *prompt) settle(r *round) {
	waiting := &p.inFlight[lane(r.files)]
	*waiting = slices.DeleteFunc(*waiting, func(other *round) bool { return other == r })
	for i := range r.deferred {
		rec := &r.deferred[i]
		if rec.count(-1); !rec.isSubject() && rec.waits(nil) {
			p.open(false).postpone(rec, 0)
		} else {
			p.render(rec, r.batch)
		}
	}
	p.recycle(r)
}

func (p *prompt) send() {
	if len(p.out.lines) > 0 {
		p.chunks <- p.out
		p.out = p.takeChunk()
	}
}

func (p *prompt) finish() {
	for p.restart(); len(p.inFlight[0])+len(p.inFlight[1])+len(p.open(false).deferred) > 0; p.restart() {
		if len(p.inFlight[0])+len(p.inFlight[1]) > 0 {
			p.settle(<-p.verdicts)
		}
	}
	if p.send(); p.gate != nil {
		p.gate.expire(time.Now().Add(p.gate.Deadline))
		p.gate.flush()
	}
	p.publish()
	p.chunks <- nil
}

func (p *prompt) publish() {
	flows, memory := p.engine.Usage()
	c := &p.tally.Counts
	c[tally.ActiveFlows], c[tally.FlowMemory], c[tally.WaitingRounds] = uint64(flows), uint64(memory), uint64(len(p.inFlight[0])+len(p.inFlight[1]))
	p.stages.live.publish(p.shard, &p.tally, max(p.shedding(false), p.shedding(true)))
}
