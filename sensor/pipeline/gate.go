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

// hold is the frames of one direction of a flow that wait. They leave in the order in which they came.
type hold struct {
	direction
	frames []heldFrame
	size   int
	// left counts the frames that have left.
	left int
	// waits is in the order of their frames. tail, if set, is the one for the end of a content.
	waits []*wait
	tail  *wait
}

// wait keeps a hold's frames back from one of them on: for a verdict, or because that frame may be
// the last of a content.
type wait struct {
	hold             *hold
	from             int
	since            time.Time
	forVerdict, over bool
}

func (h *hold) await(from int, forVerdict bool) *wait {
	w := &wait{hold: h, from: from, since: time.Now(), forVerdict: forVerdict}
	h.waits = append(h.waits, w)
	return w
}

// awaitVerdict keeps back the next frame, and those that may have ended the subject's content.
func (h *hold) awaitVerdict() *wait {
	if h.tail != nil && !h.tail.over {
		return h.await(h.tail.from, true)
	}
	return h.await(h.next(), true)
}

func (h *hold) next() int { return h.left + len(h.frames) }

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
	passage := *g.worker.read(s)
	g.execute()
	if !g.reading {
		return
	}
	g.reading = false
	if s.packet.Joined {
		earlier := b.fragments[s.frame]
		for i := range earlier {
			g.route(&earlier[i], &s.packet, passage)
			passage.Grew = false
		}
	}
	g.route(&b.frames[s.frame], &s.packet, passage)
}

func (g *gate) route(frame *packet.Frame, p *packet.Packet, passage reassembly.Passage) {
	switch f := passage.Flow; {
	case passage.Redials:
		g.forward(frame)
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
	if h := g.holds[d]; h != nil && h.tail != nil && (passage.Grew || !passage.MayBeLast) {
		h.tail.over, h.tail = true, nil
		g.release(h)
	}
	h := g.holds[d]
	if passage.Grew {
		h = g.hold(d)
		h.tail = h.await(h.next(), false)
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
		h = &hold{direction: d}
		g.holds[d] = h
	}
	return h
}

// release lets go of the frames that nothing keeps back. They go on unless the flow is blocked.
func (g *gate) release(h *hold) {
	for len(h.waits) > 0 && (h.waits[0].over || h.flow.Blocked) {
		h.waits[0].over, h.waits = true, h.waits[1:]
	}
	free := len(h.frames)
	if len(h.waits) > 0 {
		free = h.waits[0].from - h.left
	} else {
		delete(g.holds, h.direction)
	}
	for i := range h.frames[:free] {
		held := &h.frames[i]
		switch h.size, g.held = h.size-len(held.frame.Data), g.held-len(held.frame.Data); {
		case !h.flow.Blocked:
			g.forward(&held.frame)
		case i == 0:
			g.refuse(h.flow, &held.frame, &held.packet)
		default:
			g.worker.tally.Counts[tally.Dropped]++
		}
	}
	h.frames, h.left = h.frames[free:], h.left+free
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
	// Closing one flow may bring verdicts that condemn others.
	for len(g.condemned) > 0 {
		f := g.condemned[0]
		g.condemned = g.condemned[1:]
		g.worker.engine.Block(f)
		for side := range packet.Side(2) {
			if h := g.holds[direction{f, side}]; h != nil {
				g.release(h)
			}
		}
	}
}

// expire ends the waits that are past the deadline.
func (g *gate) expire(now time.Time) {
	for _, h := range g.holds {
		late := false
		for _, w := range h.waits {
			if now.Sub(w.since) < g.Deadline {
				break
			}
			late, w.over = late || w.forVerdict && !w.over, true
		}
		if late && g.FailClosed {
			g.block(h.flow, true)
		}
		if g.release(h); late {
			g.worker.Oddity(h.flow, VerdictLate, true)
		}
	}
}

func (g *gate) flush() {
	g.execute()
	g.out.Flush()
}
