package signature

import (
	"math"
	"slices"
	"time"
	"unsafe"

	pool "github.com/libp2p/go-buffer-pool"

	"weir/rules/signature/literal"
)

// Window holds the latest bytes of a stream or a body, and the rules whose leads are in them.
// Each byte is searched once, however often the rules are evaluated. The zero value is empty.
type Window struct {
	data []byte
	// offset counts the bytes before data, and evaluated those that all rules have seen.
	offset, evaluated int64
	// candidates is in the rules' order.
	candidates []candidate
	// urgent is set if a candidate may be a rule that blocks or passes.
	urgent bool
}

type candidate struct {
	*Rule
	// The lead was last seen before the offset seen. The rule last matched on bytes before matched.
	seen, matched int64
}

const always = math.MaxInt64

// Bytes returns what the window holds.
func (w *Window) Bytes() []byte { return w.data }

// Unevaluated counts the bytes that have come since rules were last evaluated in full.
func (w *Window) Unevaluated() int { return int(w.end() - w.evaluated) }

// Held returns the bytes of memory in use.
func (w *Window) Held() int { return cap(w.data) + cap(w.candidates)*int(unsafe.Sizeof(candidate{})) }

func (w *Window) end() int64 { return w.offset + int64(len(w.data)) }

// Reset empties the window, and frees its memory.
func (w *Window) Reset() {
	w.replace(nil)
	*w = Window{candidates: w.candidates[:0]}
}

// Forget drops the candidates, which are rules of a Set that has been replaced.
func (w *Window) Forget() { w.candidates = w.candidates[:0] }

func (w *Window) replace(data []byte) {
	if w.data != nil {
		pool.Put(w.data)
	}
	w.data = data
}

// Slide forgets all but the last keep bytes. If shrink is set, it frees their room.
func (w *Window) Slide(keep int, shrink bool) {
	gone := len(w.data) - keep
	if gone <= 0 {
		return
	}
	if w.offset += int64(gone); shrink && keep > 0 {
		w.replace(append(pool.Get(keep)[:0], w.data[gone:]...))
	} else {
		w.data = w.data[:copy(w.data, w.data[gone:])]
	}
	w.candidates = slices.DeleteFunc(w.candidates, func(c candidate) bool { return max(c.seen, c.matched) <= w.offset })
}

// Skip forgets all bytes, since some that follow them are missing.
func (w *Window) Skip() {
	w.Slide(0, false)
	w.offset++
	w.evaluated = w.offset
}

func (w *Window) find(r *Rule) (int, bool) {
	return slices.BinarySearchFunc(w.candidates, r.index, func(c candidate, index int32) int { return int(c.index - index) })
}

func (w *Window) candidate(r *Rule) *candidate {
	i, known := w.find(r)
	if !known {
		w.candidates = slices.Insert(w.candidates, i, candidate{Rule: r})
	}
	return &w.candidates[i]
}

func (w *Window) note(r *Rule, seen int64) {
	c := w.candidate(r)
	c.seen, w.urgent = max(c.seen, seen), w.urgent || r.Action != Alert
}

func (w *Window) noteMatch(r *Rule) { w.candidate(r).matched = w.end() }

func (w *Window) hasJustMatched(r *Rule) bool {
	i, known := w.find(r)
	return known && w.candidates[i].matched == w.end() && w.end() > 0
}

// Begin prepares an empty window for a body, whose message's head is the Subject.
func (e *Engine) Begin(w *Window, groups *Groups) {
	e.beginRound()
	e.pickFromSubject(groups)
	for _, r := range e.candidates {
		w.note(r, always)
	}
}

// Append adds data to a window, and searches it. Of the rules whose leads it finds in a stream,
// it appends to others those for single packets or for a body, and returns that.
func (e *Engine) Append(w *Window, groups *Groups, data []byte, others []*Rule) []*Rule {
	return e.search(w, groups, w.add(data), others)
}

// Lookback is how many bytes before new data a search may read.
const Lookback = literal.Lookback

// AppendSearched is Append for a body's bytes that were the latest to be appended to a stream whose
// Groups share a pass, with found as the result. Before them, the stream must have had the whole
// body so far, or its last Lookback bytes.
func (e *Engine) AppendSearched(w *Window, groups *Groups, data []byte, found []*Rule) {
	from := w.add(data)
	e.beginRound()
	e.pick(found)
	if f := groups.list[0].streamed; f != nil && from < literal.StartSize {
		e.found = f.ScanStart(e.found[:0], w.data)
		e.pickFound(f)
	}
	for _, r := range e.candidates {
		if r.phases == Content {
			w.note(r, w.end())
		}
	}
}

// add returns where in the window the data begins.
func (w *Window) add(data []byte) (from int) {
	from = len(w.data)
	if size := from + len(data); size > cap(w.data) {
		const leap = 32 << 10
		w.replace(append(pool.Get(max(size, min(4*from, leap)))[:0], w.data...))
	}
	w.data = append(w.data, data...)
	return from
}

// Rescan searches a window again, for the rules of other Groups.
func (e *Engine) Rescan(w *Window, groups *Groups, others []*Rule) []*Rule {
	w.evaluated = w.offset
	return e.search(w, groups, 0, others)
}

func (e *Engine) search(w *Window, groups *Groups, from int, others []*Rule) []*Rule {
	isStream := groups.phase == Payload
	e.beginRound()
	e.pickFromData(groups, w.data, from, isStream)
	if isStream {
		e.pickFromSubject(groups)
	}
	for _, r := range e.candidates {
		if isStream && (r.onPacket || r.phases == Content) {
			others = append(others, r)
		}
		if r.onStream || !isStream {
			w.note(r, w.end())
		}
	}
	return others
}

// Thoroughness says which of a window's candidates are evaluated.
type Thoroughness uint8

// Each degree includes those before it.
const (
	// Urgent is the rules that block or pass, if more data cannot undo their match.
	Urgent Thoroughness = iota
	// Leading adds those that set bits, which the rules of other phases may be about to read.
	Leading
	// Certain is all rules whose match more data cannot undo.
	Certain
	// Paused is all rules, though more data may follow.
	Paused
	// Ended is all rules, on data that ends here.
	Ended
)

// Evaluate evaluates a window's candidates. A rule matches once on a body, and again on
// a stream only after the bytes that it last matched on.
func (e *Engine) Evaluate(w *Window, groups *Groups, how Thoroughness) {
	if e.noteBits(w, groups); how == Urgent && !w.urgent {
		return
	}
	// Each packet, however small, has the whole window searched for every urgent candidate.
	const costly = 1 << 20
	if how == Urgent && len(w.data)*len(w.candidates) > costly {
		if e.debt() >= someDebt {
			e.GaveUp |= BlockDelayed
			return
		}
		defer func(began time.Time) { e.charge(time.Since(began), nil) }(time.Now())
	}
	if how >= Paused {
		w.evaluated = w.end()
	}
	for again := len(w.candidates) > 0; again; {
		again = e.evaluateWindow(w, groups, how) && e.noteBits(w, groups)
	}
}

// noteBits makes candidates of the rules that the flow's bits stand for, and reports whether any is new.
func (e *Engine) noteBits(w *Window, groups *Groups) bool {
	before := len(w.candidates)
	for _, g := range groups.all() {
		for i := 0; i < len(e.Memory.cells) && len(g.byBit) > 0; i++ {
			for _, r := range g.byBit[e.Memory.cells[i].name] {
				w.note(r, always)
			}
		}
	}
	return len(w.candidates) > before
}

// evaluateWindow reports whether a rule changed the flow's bits, and none passed.
func (e *Engine) evaluateWindow(w *Window, groups *Groups, how Thoroughness) (changed bool) {
	switch e.ownBuffer = Raw; groups.phase {
	case Body:
		e.ownBuffer = RequestBody
	case Content:
		e.ownBuffer = FileData
	}
	for i := range w.candidates {
		c := &w.candidates[i]
		if how == Urgent && c.Action == Alert {
			break
		}
		if c.seen <= c.matched || how <= Certain && c.looksAhead || how == Leading && c.Action == Alert && c.effects == nil {
			continue
		}
		start := max(c.matched, w.offset)
		e.own = span{w.data[start-w.offset:], start, how != Ended}
		if !e.evaluate(c.Rule) {
			continue
		}
		if c.matched = always; groups.phase == Payload {
			c.matched = w.end()
		}
		if changed = !c.passes() && (changed || c.effects != nil); c.passes() {
			break
		}
	}
	e.ownBuffer = Buffers
	return changed
}
