package pipeline

import (
	"bytes"
	"time"

	"weir/reassembly"
	"weir/reassembly/flow"
	"weir/reassembly/packet"
	"weir/sensor/tally"
)

// The oddities of inline runs.
const (
	VerdictLate   = "inline.verdict_late"
	ResumeBlocked = "inline.resume_blocked"
)

// Past these, a flow's further frames are dropped while it waits, and so sent again later.
const (
	maxHeldPerFlow   = 4 << 20
	maxHeldPerWorker = 64 << 20
)

// Inline makes a live run forward and block.
type Inline struct {
	// NewForwarder is called once for each goroutine that forwards.
	NewForwarder func() Forwarder
	// FailClosed blocks what could not be judged, and BlockModels what a model alone alerts on.
	FailClosed, BlockModels bool
	// Deadline is how long packets wait for a verdict.
	Deadline time.Duration
}

// hold is the frames of one direction of a flow that wait.
type hold struct {
	frames []heldFrame
	size   int
	// awaited counts the verdicts that they wait for. With none, they may be the last of a content.
	awaited int
	since   time.Time
	over    bool
}

type heldFrame struct {
	frame  packet.Frame
	packet packet.Packet
}

type direction struct {
	flow *flow.Flow
	from packet.Side
}

// gate forwards a worker's frames, holds them, or drops them. The packet that completes a
// subject waits for its verdict, so the receiver has it whole only after that.
type gate struct {
	*Inline
	worker  *worker
	out     Forwarder
	blocked blockedDownloads

	holds map[direction]*hold
	held  int
	// reading is set while the engine reads a packet that can still be stopped.
	reading bool
	// condemned holds the flows that are blocked, but not yet closed in the engine.
	condemned []*flow.Flow
}

func newGate(w *worker, l *Live) *gate {
	return &gate{Inline: l.Inline, worker: w, out: l.Inline.NewForwarder(), blocked: l.blocked, holds: map[direction]*hold{}}
}

func (g *gate) take(b *block, s *step) {
	g.reading = s.frame != noFrame
	passage := g.worker.read(s)
	g.execute()
	if !g.reading {
		return
	}
	g.reading = false
	switch frame, p, f := &b.frames[s.frame], &s.packet, passage.Flow; {
	case f != nil && f.Blocked:
		g.refuse(f, frame, p)
	case passage.Refused:
		g.worker.tally.Counts[tally.Dropped]++
	case f == nil || len(p.Payload) == 0 && p.Flags&packet.FIN == 0 || len(g.holds) == 0 && !passage.MayBeLast:
		g.forward(frame)
	default:
		g.pass(frame, p, passage)
	}
}

func (g *gate) forward(frame *packet.Frame) {
	g.worker.tally.Counts[tally.Forwarded]++
	g.out.Forward(frame)
}

// refuse drops a frame of a blocked flow. Each one is answered, since an end may not have
// believed the first reset.
func (g *gate) refuse(f *flow.Flow, frame *packet.Frame, p *packet.Packet) {
	if g.worker.tally.Counts[tally.Dropped]++; f.Rejected && p.Key.Proto == packet.TCP && p.Flags&packet.RST == 0 {
		g.out.Reset(frame, p)
	}
}

func (g *gate) pass(frame *packet.Frame, p *packet.Packet, passage reassembly.Passage) {
	d := direction{passage.Flow, p.From}
	h := g.holds[d]
	if h != nil && h.awaited == 0 && (passage.Grew || !passage.MayBeLast) {
		g.release(d, h)
		h = nil
	}
	if h == nil && passage.Grew {
		h = g.hold(d)
	}
	switch {
	case h == nil:
		g.forward(frame)
	case h.size > 0 && (h.size > maxHeldPerFlow || g.held > maxHeldPerWorker) || g.held > 2*maxHeldPerWorker:
		g.worker.tally.Counts[tally.Dropped]++
	default:
		held := heldFrame{*frame, *p}
		held.frame.Data = bytes.Clone(frame.Data)
		held.packet.Payload = nil
		g.worker.tally.Counts[tally.Held]++
		h.frames, h.size, g.held = append(h.frames, held), h.size+len(frame.Data), g.held+len(frame.Data)
	}
}

func (g *gate) hold(d direction) *hold {
	h := g.holds[d]
	if h == nil {
		h = &hold{since: time.Now()}
		g.holds[d] = h
	}
	return h
}

// release ends a hold. Its frames go on unless the flow is blocked.
func (g *gate) release(d direction, h *hold) {
	for i := range h.frames {
		switch held := &h.frames[i]; {
		case !d.flow.Blocked:
			g.forward(&held.frame)
		case i == 0:
			g.refuse(d.flow, &held.frame, &held.packet)
		default:
			g.worker.tally.Counts[tally.Dropped]++
		}
	}
	h.frames, h.over, g.held = nil, true, g.held-h.size
	delete(g.holds, d)
}

// block stops a flow. reject resets both ends too.
func (g *gate) block(f *flow.Flow, reject bool) {
	if f.Rejected = f.Rejected || reject; !f.Blocked {
		f.Blocked, g.condemned = true, append(g.condemned, f)
		g.worker.tally.Counts[tally.BlockedFlows]++
	}
}

// blockNow is block for what the engine has just found, unless its packet has gone on already.
func (g *gate) blockNow(f *flow.Flow, reject bool) {
	if g.reading {
		g.block(f, reject)
	}
}

// execute carries out the blocks, which the engine cannot do while it calls.
func (g *gate) execute() {
	for i := 0; i < len(g.condemned); i++ {
		f := g.condemned[i]
		g.worker.engine.Block(f)
		for side := range packet.Side(2) {
			if h := g.holds[direction{f, side}]; h != nil {
				g.release(direction{f, side}, h)
			}
		}
	}
	clear(g.condemned)
	g.condemned = g.condemned[:0]
}

// expire ends the holds that are past the deadline.
func (g *gate) expire(now time.Time) {
	for d, h := range g.holds {
		if now.Sub(h.since) < g.Deadline {
			continue
		}
		if h.awaited > 0 {
			if g.worker.Oddity(d.flow, VerdictLate, true); g.FailClosed && !h.over {
				g.block(d.flow, true)
			}
		}
		if !h.over {
			g.release(d, h)
		}
	}
}

func (g *gate) flush() {
	g.execute()
	g.out.Flush()
}
