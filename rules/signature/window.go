package signature

import (
	"math"
	"slices"
	"unsafe"

	"weir/rules/signature/literal"
)

// Window holds the latest bytes of a stream or a body, and the rules whose leads are in them.
// Each byte is searched once, however often the rules are evaluated. The zero value is empty.
type Window struct {
	store
	// offset counts the bytes before data, and evaluated those that all rules have seen.
	offset, evaluated int64
	// candidates is in the rules' order.
	candidates []candidate
	// urgent is set if a candidate may be a rule that blocks or passes.
	urgent bool
	// skipped is set if the latest bytes of a body were left to the search of its stream.
	skipped bool
}

type candidate struct {
	*Rule
	// The lead was last seen before the offset seen. The rule last matched on bytes before matched.
	seen, matched int64
}

const always = math.MaxInt64

// Bytes returns what the window holds.
func (w *Window) Bytes() []byte { return w.data }

// Room returns, with no length, where up to size more bytes would go.
func (w *Window) Room(size int) []byte {
	return w.room[len(w.room):len(w.room):min(len(w.room)+size, cap(w.room))]
}

// Unevaluated counts the bytes that have come since rules were last evaluated in full.
func (w *Window) Unevaluated() int { return int(w.end() - w.evaluated) }

// Held returns the bytes of memory in use.
func (w *Window) Held() int { return cap(w.room) + cap(w.candidates)*int(unsafe.Sizeof(candidate{})) }

func (w *Window) end() int64 { return w.offset + int64(len(w.data)) }

// Reset empties a window, and frees its memory.
func (e *Engine) Reset(w *Window) {
	w.release(&e.rooms)
	w.offset, w.evaluated, w.candidates, w.urgent, w.skipped = 0, 0, w.candidates[:0], false, false
}

// Forget drops the candidates, which are rules of a Set that has been replaced.
func (w *Window) Forget() { w.candidates = nil }

// Slide forgets all but the last keep bytes.
func (w *Window) Slide(keep int) {
	if gone := len(w.data) - keep; gone > 0 {
		w.offset += int64(gone)
		w.keep(keep)
		w.candidates = slices.DeleteFunc(w.candidates, func(c candidate) bool { return max(c.seen, c.matched) <= w.offset })
	}
}

// Shrink is Slide for a window that may now rest, and frees what memory it can.
func (e *Engine) Shrink(w *Window, keep int) {
	if w.Slide(keep); cap(w.room) > max(8*keep, roomSizes[1]) {
		w.resize(&e.rooms, 0)
	}
}

// Skip forgets all bytes, since some that follow them are missing.
func (w *Window) Skip() {
	w.Slide(0)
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

// Begin prepares an empty window for a body, with what Survey found. It reports whether any rule may match there.
func (e *Engine) Begin(w *Window, groups *Groups, surveyed []*Rule) bool {
	for _, r := range surveyed {
		if r.phases == groups.phase {
			w.note(r, always)
		}
	}
	return !groups.Empty() || len(w.candidates) > 0
}

// Append adds data to a window, and searches it. Of the rules whose leads it finds in a stream,
// it appends to others those for single packets or for a body, and returns that.
func (e *Engine) Append(w *Window, groups *Groups, data []byte, others []*Rule) []*Rule {
	from := len(w.data)
	w.add(&e.rooms, data)
	return e.search(w, groups, from, others)
}

// Keep adds data to a window whose rules are not known yet. Rescan must come before any other use of it.
func (e *Engine) Keep(w *Window, data []byte) { w.add(&e.rooms, data) }

// Lookback is how many bytes before new data a search may read.
const Lookback = literal.Lookback

// Source says where in its stream some of a body stands.
type Source struct {
	// Stream is nil unless the bytes begin Back bytes before its end.
	Stream *Window
	Back   int
	// Found is what Append returned for those bytes, if the stream's Groups have HasBodies. Searched is set
	// if, besides, the stream had the whole body so far before them, or its last Lookback bytes.
	Found    []*Rule
	Searched bool
}

// AppendBody is Append for a body.
func (e *Engine) AppendBody(w *Window, groups *Groups, data []byte, source *Source) {
	from := len(w.data)
	if source.Stream == nil || !w.borrow(&source.Stream.store, source.Back, len(data)) {
		w.add(&e.rooms, data)
	}
	// The stream's filter and the body's may tell a lead by different bytes of it. So where one takes over
	// from the other, the stream's finds count from before, or the body's filter looks back.
	for _, r := range source.Found {
		if r.leadIs == inSentBody {
			w.note(r, w.end())
		}
	}
	wasSkipped := w.skipped
	if w.skipped = source.Searched; !source.Searched {
		if wasSkipped {
			from = max(from-Lookback, 0)
		}
		e.search(w, groups, from, nil)
	} else if g := groups.list[0]; from < literal.StartSize && g != nil && g.streamed != nil {
		e.beginRound()
		g.streamed.ScanStart(&e.scanned, w.data)
		e.pickFound(g.streamed)
		for _, r := range e.candidates {
			w.note(r, w.end())
		}
	}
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
		if isStream && (r.onPacket || r.leadIs == inSentBody) {
			others = append(others, r)
		}
		if !isStream || r.onStream || r.phases != Payload && r.leadIs != inSentBody {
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
	const costly, bytesPerStep = 1 << 20, 256
	if cost := len(w.data) * len(w.candidates); how == Urgent && cost > costly {
		if e.owes(1) {
			e.GaveUp |= BlockDelayed
			return
		}
		e.charge(cost / bytesPerStep)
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
		if c.seen <= c.matched || c.phases != groups.phase || how <= Certain && c.looksAhead || how == Leading && c.Action == Alert && c.effects == nil {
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
