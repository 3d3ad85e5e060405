package pcre

import "slices"

const (
	// A step is about as much work as an instruction, and as passing over bytesPerStep bytes.
	bytesPerStep = 4
	// maxChoices lets a group repeat for each byte of the longest subject.
	maxChoices = 1 << 19
	// maxTried is the most words in the table of what has been tried.
	maxTried = 1 << 19
)

// Machine runs searches, one at a time. The zero value is ready.
type Machine struct {
	*program
	data []byte
	from int
	// left counts the steps that may still be taken. From rememberAt down, what has been tried is noted.
	left, rememberAt int
	choices          []alternative
	places           []int32
	// tried has, in rows of rowSize words, a bit for each place from which a step has been tried. It is empty until it is needed.
	tried   []uint64
	rowSize int
	// furthest is the last place that has been noted.
	furthest int
	// latest is what a repeat with a large count has last passed over.
	latest stretch
}

// stretch is some of the data that holds only bytes of a set.
type stretch struct {
	set      *byteSet
	from, to int
}

// alternative is what is left to try: a step at a place or, in a repeat, at the places from there to last.
// If step is negative, it puts place back in the slot ^step.
type alternative struct{ step, place, last int32 }

const noPlace = -1

func (m *Machine) begin(p *program, data []byte, from, steps int) {
	m.program, m.data, m.from, m.left, m.rememberAt = p, data, from, steps, max(steps-256-len(data), 0)
	m.choices, m.tried, m.places, m.latest = m.choices[:0], m.tried[:0], m.places[:0], stretch{}
	for range p.slots {
		m.places = append(m.places, noPlace)
	}
}

// remember makes the rest of a search linear in the size of the data, since no step is then tried twice from one place.
func (m *Machine) remember() {
	m.rememberAt, m.rowSize = 0, len(m.data)/64+1
	if size := int(m.rows) * m.rowSize; size <= maxTried {
		m.tried, m.left = slices.Grow(m.tried, size)[:size], m.left-size/bytesPerStep
		clear(m.tried)
	}
}

// isNew notes that the step with a row is tried from a place, and reports whether it is for the first time.
func (m *Machine) isNew(row int32, place int) bool {
	if len(m.tried) == 0 || row == noRow {
		return true
	}
	word, bit := &m.tried[int(row)*m.rowSize+place/64], uint64(1)<<(place%64)
	fresh := *word&bit == 0
	*word, m.furthest = *word|bit, max(m.furthest, place)
	return fresh
}

func (m *Machine) push(step int32, place, last int) {
	if len(m.choices) == maxChoices {
		m.left = -1
		return
	}
	m.choices = append(m.choices, alternative{step, int32(place), int32(last)})
}

func (m *Machine) save(slot int32, place int) {
	m.push(^slot, int(m.places[slot]), noPlace)
	m.places[slot] = int32(place)
}

// run returns where a match from a step and a place ends, or noPlace. Unless goal is noPlace, it must end there.
func (m *Machine) run(at int32, place, goal int) (end int) {
	data, base := m.data, len(m.choices)
	for {
		if m.left--; m.left < m.rememberAt {
			if m.left < 0 {
				return noPlace
			}
			m.remember()
		}
		step, ok := &m.steps[at], true
		switch at++; step.kind {
		case text:
			place, ok = m.pass(step.text, step.fold, place)
		case class:
			ok = place < len(data) && step.set.has(data[place])
			place++
		case repeat:
			place, ok = m.enterRepeat(at-1, place)
		case fork:
			if ok = m.isNew(step.row, place); ok && step.greed == reluctant {
				m.push(at, place, noPlace)
				at = step.to
			} else if ok {
				m.push(step.to, place, noPlace)
			}
		case peek:
			if place == len(data) || !step.set.has(data[place]) {
				at = step.to
			}
		case jump:
			at = step.to
		case save:
			m.save(step.slot, place)
		case capture:
			m.save(step.slot, int(m.places[step.slot+2]))
			m.save(step.slot+1, place)
		case leaveIfEmpty:
			if int(m.places[step.slot]) == place {
				at = step.to
			}
		case condition:
			if m.places[step.slot] == noPlace {
				at = step.to
			}
		case reference:
			if ok = m.places[step.slot] != noPlace; ok {
				place, ok = m.pass(data[m.places[step.slot]:m.places[step.slot+1]], step.fold, place)
			}
		case atomic, lookAhead, lookBehind:
			place, ok = m.runEnclosed(at-1, place)
			at = step.to
		case accept:
			if ok = goal == noPlace || goal == place; ok {
				return place
			}
		default:
			ok = m.isAt(step.kind, place) != step.negated
		}
		if !ok {
			if at, place, ok = m.backtrack(base); !ok {
				return noPlace
			}
		}
	}
}

// backtrack takes the latest alternative above base.
func (m *Machine) backtrack(base int) (at int32, place int, ok bool) {
	for len(m.choices) > base && m.left >= 0 {
		a := m.choices[len(m.choices)-1]
		switch m.choices = m.choices[:len(m.choices)-1]; {
		case a.step < 0:
			m.places[^a.step] = a.place
		case a.last == noPlace:
			return a.step, int(a.place), true
		default:
			if place, ok = m.leaveRepeat(a.step, int(a.place), int(a.last)); ok {
				return a.step + 1, place, true
			}
		}
	}
	return 0, 0, false
}

// pass returns the place after a text, if that stands at place.
func (m *Machine) pass(text []byte, fold bool, place int) (int, bool) {
	if len(m.data)-place < len(text) {
		return 0, false
	}
	for i, c := range m.data[place:][:len(text)] {
		if c != text[i] && (!fold || c^text[i] != 'a'-'A' || !isLetter(c)) {
			m.left -= i / bytesPerStep
			return 0, false
		}
	}
	m.left -= len(text) / bytesPerStep
	return place + len(text), true
}

// span returns the first place from one on that is limit, or has no byte of a set.
func (m *Machine) span(set *byteSet, from, limit int) int {
	if *set == allBytes {
		return limit
	}
	place, data := from, m.data[:limit]
	for place < len(data) && set.has(data[place]) {
		place++
	}
	m.left -= (place - from) / bytesPerStep
	return place
}

// isAll reports whether a set has each byte between two places. A search asks that of one
// place after another, so a long stretch is not read again.
func (m *Machine) isAll(set *byteSet, from, to int) bool {
	const long = 32
	if to-from < long {
		return m.span(set, from, to) == to
	}
	known := from
	if s := &m.latest; s.set == set && s.from <= from {
		known = min(max(from, s.to), to)
	}
	m.latest = stretch{set, from, m.span(set, known, to)}
	return m.latest.to == to
}

// enterRepeat returns the first place from which to go on after the repeat of a class.
func (m *Machine) enterRepeat(at int32, place int) (int, bool) {
	step := &m.steps[at]
	least, limit := place+int(step.min), min(place+int(step.max), len(m.data))
	if least > limit || !m.isAll(&step.set, place, least) {
		return 0, false
	}
	if step.greed == reluctant {
		return m.leaveRepeat(at, least, limit)
	}
	most := least
	if step.max != unbounded || len(m.tried) == 0 || step.row == noRow {
		most = m.span(&step.set, least, limit)
	} else {
		// All that lies beyond a place where the repeat has been has failed.
		fresh := m.isNew(step.row, most)
		for ; fresh && most < limit && step.set.has(m.data[most]); fresh = m.isNew(step.row, most) {
			most++
		}
		if m.left -= (most - least) / 2; !fresh {
			if most--; most < least || step.greed == possessive {
				return 0, false
			}
		}
	}
	if step.greed == possessive {
		least = most
	}
	return m.leaveRepeat(at, most, least)
}

// leaveRepeat returns the first place, going from one to last, after which a repeat may be over. It keeps the others for later.
func (m *Machine) leaveRepeat(at int32, from, last int) (place int, ok bool) {
	step, data, direction := &m.steps[at], m.data, -1
	if step.greed == reluctant {
		direction = 1
	}
	needsByte, notes := step.follows != allBytes, step.greed == reluctant && step.max == unbounded
	for place = from; ; place += direction {
		if notes && !m.isNew(step.row, place) {
			break
		}
		ok = (!needsByte || place < len(data) && step.follows.has(data[place])) && (step.max == unbounded || m.isNew(step.row, place))
		if place == last || direction > 0 && !step.set.has(data[place]) {
			break
		}
		if ok {
			m.push(at, place+direction, last)
			break
		}
	}
	m.left -= (place - from) * direction / 2
	return place, ok
}

// runEnclosed runs an atomic group or a lookaround, and returns the place after it.
func (m *Machine) runEnclosed(at int32, place int) (int, bool) {
	step, base, furthest, end := &m.steps[at], len(m.choices), m.furthest, noPlace
	if m.furthest = place; step.kind != lookBehind {
		end = m.run(at+1, place, noPlace)
	}
	for size := int(step.min); step.kind == lookBehind && size <= min(int(step.max), place) && end == noPlace && m.left >= 0; size++ {
		end = m.run(at+1, place-size, place)
	}
	if end != noPlace {
		// The group's alternatives are dropped, so what it has tried has not failed.
		for row := int(step.row); row < int(step.endRow) && len(m.tried) > 0; row++ {
			words := m.tried[row*m.rowSize:][place/64 : m.furthest/64+1]
			m.left -= 1 + len(words)/bytesPerStep
			clear(words)
		}
		m.choices = m.choices[:base+len(slices.DeleteFunc(m.choices[base:], func(a alternative) bool { return a.step >= 0 }))]
	}
	if m.furthest = max(m.furthest, furthest); step.kind == atomic {
		place = end
	}
	return place, end != noPlace != step.negated
}

func (m *Machine) isAt(where kind, place int) bool {
	data := m.data
	switch where {
	case atStart:
		return place == 0
	case atLineStart:
		return place == 0 || data[place-1] == '\n' && place < len(data)
	case atSearchStart:
		return place == m.from
	case atEnd:
		return place == len(data)
	case atLastLineEnd:
		return place == len(data) || place == len(data)-1 && data[place] == '\n'
	case atLineEnd:
		return place == len(data) || data[place] == '\n'
	}
	return (place > 0 && wordBytes.has(data[place-1])) != (place < len(data) && wordBytes.has(data[place]))
}
