package signature

import (
	"slices"

	"weir/reassembly/subject"
	"weir/rules/signature/literal"
	"weir/rules/signature/netset"
	"weir/rules/signature/pcre"
)

// Surrender is a set of reasons why some rule was given up on some data.
type Surrender uint8

// The reasons to give up.
const (
	RegexpLimit Surrender = 1 << iota
	TooManyRetries
	// BlockDelayed says that the rules that block were left for a later packet.
	BlockDelayed
)

// Context is what an Engine inspects.
type Context struct {
	Scope   *Scope
	Subject Subject
	Memory  *Memory
	// File is set in the File phase, and for Confirm.
	File *subject.File
	// Now is the packet's time, in nanoseconds.
	Now int64
	// Bytes counts the flow's payload so far, and what its bodies have grown by in decoding.
	Bytes  uint64
	FlowID func() uint64
}

// Engine evaluates a Set's rules. It belongs to one goroutine.
type Engine struct {
	// Context must be set before each call that inspects something.
	Context
	// Hits collects the rules that match. The caller empties it.
	Hits []*Rule
	// GaveUp collects why rules were given up. The caller clears it.
	GaveUp Surrender

	set      *Set
	inOrder  func(func())
	groups   map[groupKey]*group
	profiles map[uint64]*profile
	rooms    rooms

	// picked has the current round for each rule that is among the candidates.
	picked             []uint32
	round              uint32
	candidates, listed []*Rule
	scanned            literal.Results
	recollections      []recollection
	// noFlow stands in for a flow's Memory while a recollection is made.
	noFlow Memory

	// own stands in for the Subject's buffer ownBuffer, unless that is Buffers.
	own       span
	ownBuffer Buffer

	// The rest serves the evaluation of one rule.
	current     span
	ruleGivenUp bool
	// work counts the steps that the flow has not been charged with yet, and ruleWork the others.
	work, ruleWork int
	variables      [maxVariables]int64
	deferred       []deferredLookup
	transformed    [2][]byte
	decoded        []byte
	machine        pcre.Machine
}

// NewEngine returns an Engine. inOrder must run its argument alone, and in packet order among all Engines of the Set.
func (s *Set) NewEngine(inOrder func(func())) *Engine {
	return &Engine{set: s, inOrder: inOrder, groups: map[groupKey]*group{}, profiles: map[uint64]*profile{}, picked: make([]uint32, len(s.rules)), ownBuffer: Buffers}
}

// Inspect evaluates the rules of some Groups, except for those in done.
func (e *Engine) Inspect(groups *Groups, done []*Rule) {
	e.beginRound()
	e.pickFromSubject(groups)
	e.evaluateCandidates(done)
}

// Open evaluates the rules of the Opening phase: those that name a protocol, or the others.
func (e *Engine) Open(ofProtocol bool) {
	groups := e.Groups(Opening, e.Scope)
	e.beginRound()
	e.pickFromSubject(&groups)
	for side, address := range [...]netset.Value{e.Scope.Source, e.Scope.Destination} {
		if !ofProtocol {
			e.candidates = e.set.byAddress[side].Lookup(e.candidates, address)
		}
	}
	e.candidates = slices.DeleteFunc(e.candidates, func(r *Rule) bool { return r.apps != anyApp != ofProtocol })
	e.evaluateCandidates(nil)
}

// HeaderRules are the rules of the Header phase that cover a scope.
type HeaderRules struct {
	all []*Rule
	// Lasting is set if any can match after the handshake.
	Lasting bool
}

// Empty reports whether there are none.
func (h *HeaderRules) Empty() bool { return h.all == nil }

// HeaderRules returns those for a scope.
func (e *Engine) HeaderRules(s *Scope) (found HeaderRules) {
	e.listed = e.listed[:0]
	if g := e.general(Header, s); g != nil {
		e.listed = append(e.listed, g.unfiltered...)
	}
	for side, port := range [...]uint16{s.SourcePort, s.DestinationPort} {
		e.listed = e.set.forPort(e.listed, e.set.headersByPort[side], port)
	}
	for _, r := range e.listed {
		if r.suits(s) && r.covers(s) {
			found.all, found.Lasting = append(found.all, r), found.Lasting || !r.onlyHandshake
		}
	}
	return found
}

// PacketRules says which rules with a payload InspectPacket evaluates.
type PacketRules struct {
	// Groups are searched for them, unless it is nil.
	Groups *Groups
	// Window is nil unless the packet is TCP. Found is what Append found in the packet's payload.
	Window *Window
	Found  []*Rule
}

// InspectPacket evaluates the rules for single packets.
func (e *Engine) InspectPacket(payload []byte, header *HeaderRules, rules *PacketRules) {
	if header.Empty() && len(rules.Found) == 0 && rules.Groups == nil {
		return
	}
	e.beginRound()
	e.pick(header.all)
	e.pick(rules.Found)
	if rules.Groups != nil {
		e.pickFromData(rules.Groups, payload, 0, true)
		e.pickFromSubject(rules.Groups)
	}
	slices.SortFunc(e.candidates, byIndex)
	e.own, e.ownBuffer = span{bytes: payload}, Raw
	for _, r := range e.candidates {
		w := rules.Window
		if r.phases&(Header|Payload) == 0 || w != nil && r.phases == Payload && (!r.onPacket || w.hasJustMatched(r)) || !e.evaluate(r) {
			continue
		}
		if w != nil && r.onStream {
			w.noteMatch(r)
		}
		if r.passes() {
			break
		}
	}
	e.ownBuffer = Buffers
}

func (e *Engine) beginRound() {
	if e.round, e.candidates = e.round+1, e.candidates[:0]; e.round == 0 {
		clear(e.picked)
		e.round++
	}
}

func (e *Engine) pick(rules []*Rule) {
	for _, r := range rules {
		e.pickOne(r)
	}
}

func (e *Engine) pickOne(r *Rule) {
	if e.picked[r.index] != e.round {
		e.picked[r.index], e.candidates = e.round, append(e.candidates, r)
	}
}

// pickFound picks the rules of the patterns that have been found since it was last called.
func (e *Engine) pickFound(f *filter) {
	for _, pattern := range e.scanned.Found {
		// A rule has one lead, so if the first is picked, all are.
		if rules := f.rules[f.first[pattern]:f.first[pattern+1]]; e.picked[rules[0].index] != e.round {
			e.pick(rules)
		}
	}
	e.scanned.Found = e.scanned.Found[:0]
}

// pickFromSubject picks the rules whose leads are in the Subject's buffers, and those that have none.
func (e *Engine) pickFromSubject(groups *Groups) {
	for _, g := range groups.all() {
		e.pickFromGroup(g, 0)
	}
}

// pickFromGroup leaves out the leads that the stream's search has looked for, if their buffer is among sent.
func (e *Engine) pickFromGroup(g *group, sent BufferSet) {
	e.pick(g.unfiltered)
	for i := range g.filters {
		f := &g.filters[i]
		for n := 0; f.ifSent&sent == 0 && e.load(f.view, n); n++ {
			e.searchCurrent(f)
			e.pickFound(f)
		}
	}
}

func (e *Engine) searchCurrent(f *filter) {
	if f.Set != nil {
		f.ScanStart(&e.scanned, e.current.bytes)
		f.Scan(&e.scanned, e.current.bytes, 0)
	}
	for i := range f.few {
		if f.few[i].Index(e.current.bytes) >= 0 {
			e.scanned.Found = append(e.scanned.Found, int32(i))
		}
	}
}

// pickFromData picks the rules whose leads are in data, of which from bytes were searched before.
// startsAtFrom is set if the new bytes are a packet's payload.
func (e *Engine) pickFromData(groups *Groups, data []byte, from int, startsAtFrom bool) {
	for _, g := range groups.all() {
		f := g.streamed
		if f == nil {
			continue
		}
		f.Scan(&e.scanned, data, from)
		if from < literal.StartSize {
			f.ScanStart(&e.scanned, data)
		}
		if startsAtFrom && from > 0 {
			f.ScanStart(&e.scanned, data[from:])
		}
		e.pickFound(f)
	}
}

// load makes the nth instance of a view the current span, if there is one.
func (e *Engine) load(v *view, n int) (ok bool) {
	if n > 0 && !buffers[v.buffer].repeats {
		return false
	}
	if v.buffer == e.ownBuffer {
		e.current = e.own
	} else {
		e.current = span{}
		if e.current.bytes, ok = e.Subject.Buffer(v.buffer, n); !ok {
			return false
		}
	}
	for i, t := range v.transforms {
		out := &e.transformed[i%2]
		*out = t((*out)[:0], e.current.bytes)
		e.current.bytes = *out
	}
	return true
}

func (e *Engine) evaluateCandidates(done []*Rule) {
	slices.SortFunc(e.candidates, byIndex)
	for _, r := range e.candidates {
		if !slices.Contains(done, r) && e.evaluate(r) && r.passes() {
			return
		}
	}
}

// passes reports whether a match keeps the later rules from being evaluated.
func (r *Rule) passes() bool { return r.Action == Pass && r.Models == nil && !r.AwaitsFile() }

// evaluate reports whether a rule matches, and if so does what it says.
func (e *Engine) evaluate(r *Rule) bool {
	if !r.suits(e.Scope) || !r.covers(e.Scope) {
		return false
	}
	needed := e.set.conditionsOf(r)
	for _, holds := range needed.tests {
		if !holds(&e.Context) {
			return false
		}
	}
	if !e.matchParts(needed.parts) {
		return false
	}
	if r.AwaitsFile() {
		e.Hits = append(e.Hits, r)
		return true
	}
	return e.conclude(r)
}

// Confirm settles a hit that AwaitsFile, and adds it to Hits again if it holds.
func (e *Engine) Confirm(r *Rule) {
	if e.matchParts(r.file.parts) {
		e.conclude(r)
	}
}

func (e *Engine) matchParts(parts []*part) bool {
	e.ruleWork, e.ruleGivenUp, e.deferred = 0, false, e.deferred[:0]
	fails := slices.ContainsFunc(parts, func(t *part) bool { return !e.matchPart(t) })
	e.settle()
	return !fails
}

func (e *Engine) matchPart(t *part) bool {
	found := false
	for n := 0; !found && e.load(t.view, n); n++ {
		found = !slices.ContainsFunc(t.later, func(c *content) bool { return e.index(c, e.current.bytes) < 0 }) &&
			e.run(&e.current, noCursor, t.checks) == matched
	}
	return found
}

func (e *Engine) conclude(r *Rule) bool {
	if r.file != nil && slices.ContainsFunc(r.file.tests, func(holds func(*subject.File) bool) bool { return !holds(e.File) }) {
		return false
	}
	holds, acts := true, true
	if r.shared != nil || len(e.deferred) > 0 {
		holds, acts = e.runShared(r.shared)
	}
	if !holds {
		return false
	}
	for _, apply := range r.effects {
		apply(e.Memory)
	}
	if acts {
		e.Hits = append(e.Hits, r)
	}
	return acts
}

// runShared reports whether the conditions that span flows hold, and whether the rule then acts.
func (e *Engine) runShared(steps *sharedSteps) (holds, acts bool) {
	if steps == nil {
		steps = &sharedSteps{}
	}
	e.inOrder(func() {
		holds = !slices.ContainsFunc(steps.tests, func(t test) bool { return !t(&e.Context) }) &&
			!slices.ContainsFunc(e.deferred, func(d deferredLookup) bool { return !d.holds() })
		if !holds {
			return
		}
		for _, apply := range steps.effects {
			apply(&e.Context)
		}
		acts = steps.filter == nil || steps.filter(&e.Context)
	})
	return holds, acts
}
