package judge

import (
	"slices"

	"weir/detectors/fields"
	"weir/detectors/finding"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

// maxFieldsPerClass bounds the evidence on one request.
const maxFieldsPerClass = 8

// Outcome is what the detectors made of a subject.
type Outcome struct {
	Findings []finding.Finding
	// Doubts holds findings that are no evidence for any alert: each model's highest on members that
	// were not flagged and, if the Panel keeps them, those on values that raised no alert.
	Doubts []finding.Finding
	// Problems holds stable names for why some of the subject was not inspected.
	Problems []string
}

func (o *Outcome) addProblem(name string) {
	if name != "" && !slices.Contains(o.Problems, name) {
		o.Problems = append(slices.Clip(o.Problems), name) // the list may be a remembered one
	}
}

// Case identifies a subject within its Docket. Most subjects are known at once to be clean, and
// those share one Case, unless they are on a block list.
type Case int32

const cleanCase Case = -1

// Remembered reports whether the Docket refers to the subject until its Reset.
func (c Case) Remembered() bool { return c != cleanCase }

type entry struct {
	// One of these is set.
	request *subject.Request
	file    *subject.File
	text    []byte
	// listed is set for a file on a block list.
	listed bool
	// holders are the detectors that found members in the file.
	holders []holder
	// work is what the detectors say that judging the file took.
	work int64
	// refs[firstRef:endRef] are the subject's values that were not known to be clean.
	firstRef, endRef int32
	waits            bool
	outcome          Outcome
	excused          func(field, class string) bool
}

type value struct {
	key        uint64
	place      plugin.Place
	start, end int32
}

// Docket is one batch of subjects. Add them, call Judge, read each Outcome, then
// Reset it. Subjects must not change meanwhile. It is not safe for concurrent use.
type Docket struct {
	panel                *Panel
	extractor, explainer *fields.Extractor
	collect              func(*fields.Field) bool
	entries              []entry
	waiting              int
	shed                 Shedding

	// The distinct values that need a verdict.
	values []value
	arena  []byte
	byKey  map[uint64]int32
	refs   []int32
	// notable holds the outcomes of the few values that are not clean.
	notable map[int32]*Outcome
}

// NewDocket returns an empty batch.
func (p *Panel) NewDocket() *Docket {
	d := &Docket{panel: p, extractor: p.newExtractor(true), explainer: p.newExtractor(false), byKey: map[uint64]int32{}, notable: map[int32]*Outcome{}}
	d.collect = d.addValue
	return d
}

// AddRequest adds a request and its fields.
func (d *Docket) AddRequest(request *subject.Request) Case {
	return d.addWithValues(entry{request: request, waits: d.panel.wantsRequests})
}

// AddText adds a value that belongs to no request.
func (d *Docket) AddText(text []byte) Case { return d.addWithValues(entry{text: text}) }

// AddFile adds a file, and says whether it is on a block list. It reaches detectors only if its content was kept.
func (d *Docket) AddFile(file *subject.File, listed bool) Case {
	return d.add(d.panel.fileEntry(file, listed))
}

// Shed leaves work undone until the next Reset. Remembered verdicts still apply.
func (d *Docket) Shed(level Shedding) { d.shed = level }

func (d *Docket) add(e entry) Case {
	if e.waits {
		d.waiting++
	} else if !e.listed && len(e.outcome.Problems) == 0 {
		return cleanCase
	}
	d.entries = append(d.entries, e)
	return Case(len(d.entries) - 1)
}

func (d *Docket) addWithValues(e entry) Case {
	e.firstRef = int32(len(d.refs))
	if d.panel.wantsValues {
		e.outcome.addProblem(e.extract(d.extractor, d.collect))
	}
	e.endRef = int32(len(d.refs))
	e.waits = e.waits || e.endRef > e.firstRef
	return d.add(e)
}

func (e *entry) extract(extractor *fields.Extractor, visit func(*fields.Field) bool) string {
	if e.request != nil {
		return extractor.Request(e.request, visit)
	}
	return extractor.Text(e.text, visit)
}

func (d *Docket) addValue(field *fields.Field) (clean bool) {
	index, present := d.byKey[field.Key]
	if !present {
		index = int32(len(d.values))
		if d.panel.cacheValues {
			d.byKey[field.Key] = index
		}
		start := int32(len(d.arena))
		d.arena = append(d.arena, field.Value...)
		d.values = append(d.values, value{field.Key, field.Place, start, int32(len(d.arena))})
	}
	d.refs = append(d.refs, index)
	return false
}

// Idle reports whether Judge would have nothing to ask.
func (d *Docket) Idle() bool { return d.waiting == 0 }

// Waits reports whether a subject needs Judge. If not, its Outcome is final and
// the docket is done with it.
func (d *Docket) Waits(c Case) bool { return c != cleanCase && d.entries[c].waits }

// Held returns roughly the bytes of memory that the batch takes beyond its subjects.
func (d *Docket) Held() int { return len(d.arena) + 64*len(d.values) + 4*len(d.refs) }

// Excuse makes Outcome leave out the findings of a class in a field, as if that field were clean.
func (d *Docket) Excuse(c Case, excused func(field, class string) bool) {
	if c != cleanCase {
		d.entries[c].excused = excused
	}
}

// Outcome returns what was found in a subject.
func (d *Docket) Outcome(c Case) Outcome {
	if c == cleanCase {
		return Outcome{}
	}
	e := &d.entries[c]
	outcome := e.outcome
	if len(d.notable) == 0 || e.firstRef == e.endRef {
		return outcome
	}
	var flagged, doubted map[uint64][]finding.Finding
	for _, index := range d.refs[e.firstRef:e.endRef] {
		judged := d.notable[index]
		if judged == nil {
			continue
		}
		for _, problem := range judged.Problems {
			outcome.addProblem(problem)
		}
		if len(judged.Findings) > 0 {
			kind := &doubted
			if slices.ContainsFunc(judged.Findings, alerts) {
				kind = &flagged
			}
			if *kind == nil {
				*kind = map[uint64][]finding.Finding{}
			}
			(*kind)[d.values[index].key] = judged.Findings
		}
	}
	if flagged != nil {
		outcome.Findings = append(d.explain(e, flagged), outcome.Findings...)
	}
	if doubted != nil {
		outcome.Doubts = d.explain(e, doubted)
	}
	return outcome
}

// explain takes the subject apart again, to say where the flagged values were.
// This spares the common path from naming every field.
func (d *Docket) explain(e *entry, flagged map[uint64][]finding.Finding) (explained []finding.Finding) {
	named := map[string][]string{}
	e.extract(d.explainer, func(field *fields.Field) bool {
		findings := flagged[field.Key]
		if findings == nil {
			return false
		}
		name := field.Name()
		findings, struck := e.admitted(name, findings)
		// A value that is excused here may stand in another field too.
		if !struck {
			delete(flagged, field.Key)
		}
		if len(findings) == 0 || struck && !slices.ContainsFunc(findings, alerts) {
			return false
		}
		// Overlapping windows of one field show the same attack twice.
		class := findings[max(0, slices.IndexFunc(findings, alerts))].Threat.Class
		if len(named[class]) == maxFieldsPerClass || slices.Contains(named[class], name) {
			// A rule may ask for the highest score, so no doubt is left out. It only goes without its value.
			if !slices.ContainsFunc(findings, alerts) {
				explained = append(explained, findings...)
			}
			return false
		}
		named[class] = append(named[class], name)
		value, steps := slices.Clone(field.Value), field.Steps()
		for _, f := range findings {
			f.Field, f.Place, f.Value, f.Steps = name, field.Place, value, steps
			explained = append(explained, f)
		}
		return false
	})
	return explained
}

// admitted returns the findings on a value that count in a field, and whether any was struck as excused.
// If that leaves none of those that alert, the reserves alert in their place.
func (e *entry) admitted(field string, all []finding.Finding) (findings []finding.Finding, struck bool) {
	var reserves []finding.Finding
	for _, f := range all {
		switch excused := e.excused != nil && e.excused(field, f.Threat.Class); {
		case excused:
			struck = struck || !f.Reserve
		case f.Reserve:
			f.Alerts = true
			reserves = append(reserves, f)
		default:
			findings = append(findings, f)
		}
	}
	if slices.ContainsFunc(all, alerts) && !slices.ContainsFunc(findings, alerts) {
		return append(findings, reserves...), struck
	}
	return findings, struck
}

func alerts(f finding.Finding) bool { return f.Alerts }

// Reset empties the docket for reuse.
func (d *Docket) Reset() {
	const maxKept = 4 << 20
	if d.Held() > maxKept {
		d.values, d.arena, d.refs, d.byKey = nil, nil, nil, map[uint64]int32{}
	}
	clear(d.entries)
	clear(d.byKey)
	clear(d.notable)
	d.entries, d.values, d.arena, d.refs, d.waiting = d.entries[:0], d.values[:0], d.arena[:0], d.refs[:0], 0
	d.shed = ShedNothing
}
