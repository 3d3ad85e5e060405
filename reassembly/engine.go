// Package reassembly turns packets into flows, transactions and files.
//
// An Engine belongs to one goroutine and runs on packet time. What it reports about
// a flow depends only on that flow's packets and on the ticks, unless memory runs out.
package reassembly

import (
	"cmp"
	"iter"
	"slices"

	"weir/reassembly/app"
	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
	"weir/reassembly/spare"
	"weir/reassembly/subject"
	"weir/reassembly/tls"
)

// Observer receives what an Engine finds. It may keep all that it is given.
type Observer interface {
	// Request is called once tx.Request is final.
	Request(f *flow.Flow, tx *http1.Transaction)
	// File hands over a file that from sent, in tx or else in carrier, which may be nil too.
	// The observer must release it.
	File(f *flow.Flow, tx *http1.Transaction, from packet.Side, file *subject.File, carrier event.Event)
	Event(f *flow.Flow, from packet.Side, e event.Event)
	// Transaction is the last call about tx, which may then go to Engine.Recycle.
	Transaction(f *flow.Flow, tx *http1.Transaction)
	// Oddity reports one occurrence. first is set for a name's first on the flow.
	Oddity(f *flow.Flow, name oddity.Name, first bool)
	// FlowEnd is the last call about f.
	FlowEnd(f *flow.Flow)
	// InOrder runs change once the other engines are past this point, and keeps them from
	// doing the same meanwhile. change may call InOrder again.
	InOrder(f *flow.Flow, change func())
}

// Options configure an Engine.
type Options struct {
	Shared   *Shared
	Timeouts Timeouts
	Files    carve.Options
	// The rest may be nil.
	Secrets tls.Secrets
	Tap     Tap
	Guard   Guard
	Bypass  Bypass
}

// Engine reassembles the flows whose packets it is given.
type Engine struct {
	observer Observer
	tap      Tap
	guard    Guard
	bypass   Bypass
	shared   *Shared
	// Shedding makes the engine pass over the packets of flows that it does not know.
	Shedding bool

	protocols []app.Protocol
	search    *search
	http      *http1.Parser
	// spareOpen holds what idle sessions have given back.
	spareOpen spare.List[openTransactions]
	table     table
	now       int64
	memory    account

	anticipation anticipation
	passage      Passage
}

// New returns an Engine. Give it a Tick before the first packet.
func New(options Options, observer Observer) *Engine {
	e := &Engine{
		observer: observer, guard: options.Guard, bypass: options.Bypass, shared: options.Shared, protocols: protocols(options.Secrets),
		http: &http1.Parser{}, table: newTable(options.Timeouts), memory: account{budget: options.Shared.budget},
	}
	e.Reconfigure(options.Files, options.Tap)
	return e
}

// Reconfigure replaces two options. Files that are open keep the old ones.
func (e *Engine) Reconfigure(files carve.Options, tap Tap) {
	e.http.Carver = e.http.Carver.Successor(files)
	e.http.KeepRaw, e.tap = tap != nil, tap
	for s := range e.table.all() {
		if tap == nil {
			s.Matching = nil
			continue
		}
		if tap.Adopt(&s.Flow); s.ignored && !s.Blocked && tap.Wants(&s.Flow) {
			s.ignored = false
			s.tcp.Resume()
			e.endBypass(s)
		}
	}
}

// Usage returns the number of open flows, and the bytes of memory that they take.
func (e *Engine) Usage() (flows, memory int) { return e.table.size, e.memory.held }

// Packet takes the next packet, whose payload is not kept. The result is valid until the next.
func (e *Engine) Packet(p *packet.Packet) *Passage {
	s, passage := e.find(p), &e.passage
	*passage = Passage{}
	if s != nil && s.coast(p) {
		passage.Flow = &s.Flow
		return passage
	}
	if s != nil && s.Key.Proto == packet.TCP && s.tcp.Supersedes(p) {
		e.end(s, flow.Reused)
		s = nil
	}
	if s == nil {
		if e.Shedding {
			return passage
		}
		s = newSession(e, p)
		e.table.add(s, e.now)
	}
	passage.Redials = s.Blocked && len(p.Payload) == 0 && s.tcp.Redials(p)
	passage.Flow, passage.Refused = &s.Flow, !s.add(p)
	if e.guard != nil && (len(p.Payload) > 0 || p.Flags&packet.FIN != 0) {
		s.review(p.From, passage)
	}
	if s.ignored && e.bypass != nil {
		e.offerBypass(s, p)
	}
	e.account(s)
	if e.table.touch(s, e.now); e.memory.overdrawn() {
		e.evict()
	}
	return passage
}

// Tick advances the clock, gives up on overdue data and ends idle flows. It handles
// flows in the order of their first packets.
func (e *Engine) Tick(now int64) {
	e.now = now
	for s := range inOrder(e.table.due(now)) {
		switch {
		case !e.table.expired(s, now):
		case e.busyInKernel(s):
			e.table.touch(s, now)
		case e.table.stalls(s, now):
			s.interrupt()
		default:
			e.end(s, flow.Timeout)
			continue
		}
		s.tcp.Tick(now, s)
		e.table.watch(s, now)
		e.account(s)
	}
	e.evict()
}

// Flush ends every flow, in the order of their first packets.
func (e *Engine) Flush() {
	for s := range inOrder(e.table.list()) {
		e.end(s, flow.Shutdown)
	}
}

// Recycle takes back a finished transaction that is no longer used.
func (e *Engine) Recycle(tx *http1.Transaction) { e.http.Recycle(tx) }

// RecycleFile takes back a released file that is no longer used.
func (e *Engine) RecycleFile(file *subject.File) { e.http.Carver.Recycle(file) }

// inOrder yields each of the sessions once, by their first packets. They have been idle, and so
// are far from the processor: they are sorted by a copy of their rank, and fetched ahead.
func inOrder(sessions []*session) iter.Seq[*session] {
	type ranked struct {
		rank uint64
		*session
	}
	order := make([]ranked, len(sessions))
	for i, s := range sessions {
		order[i] = ranked{s.Rank, s}
	}
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	order = slices.Compact(order)
	return func(yield func(*session) bool) {
		for i := range order {
			if prefetch.Value(order[min(i+2, len(order)-1)].session); !yield(order[i].session) {
				return
			}
		}
	}
}

func (e *Engine) account(s *session) {
	if held := s.footprint(); held != s.held {
		e.memory.add(held - s.held)
		e.table.charge(s, held)
	}
}

func (e *Engine) end(s *session, reason flow.Reason) {
	s.close()
	e.endBypass(s)
	e.table.remove(s)
	e.memory.add(-s.held)
	s.Reason = reason
	e.observer.FlowEnd(&s.Flow)
}
