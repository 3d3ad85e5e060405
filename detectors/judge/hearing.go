package judge

import (
	"cmp"
	"context"
	"os"
	"slices"

	"weir/detectors/fields"
	"weir/detectors/finding"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

// maxValuesPerCall keeps a request with a million fields from swelling a detector.
const maxValuesPerCall = 8192

// Judge asks each detector about the subjects that it wants and that are not remembered.
func (d *Docket) Judge(ctx context.Context) {
	values := d.recallValues()
	var files, requests []*entry
	for i := range d.entries {
		if e := &d.entries[i]; e.file != nil && e.waits {
			files = append(files, e)
		} else if e.request != nil && d.panel.wantsRequests {
			requests = append(requests, e)
		}
	}
	d.judgeFiles(ctx, files, func(open []*entry) {
		d.hear(ctx, values, requests, open)
		d.rememberValues(values)
	})
}

// hear puts the subjects before each detector in turn.
func (d *Docket) hear(ctx context.Context, values []int32, requests, files []*entry) {
	for _, detector := range d.panel.detectors {
		for rest, last := values, false; !last; {
			h, size := hearing{docket: d, description: detector.Description()}, min(len(rest), maxValuesPerCall)
			h.addValues(rest[:size])
			if rest, last = rest[size:], size == len(rest); last {
				h.addFiles(files)
				h.addRequests(requests)
			}
			h.hold(ctx, detector)
		}
	}
}

// recallValues returns the values that remain to be judged.
func (d *Docket) recallValues() []int32 {
	open := make([]int32, 0, len(d.values))
	for i := range int32(len(d.values)) {
		// Other batches were judged while this one was filled.
		if d.panel.clean.Has(d.values[i].key) {
			continue
		}
		if findings, known := d.panel.attacks.Get(d.values[i].key); known {
			d.notable[i] = &Outcome{Findings: findings}
		} else {
			open = append(open, i)
		}
	}
	return open
}

func (d *Docket) rememberValues(judged []int32) {
	for _, i := range judged {
		outcome := d.notable[i]
		if outcome != nil && !d.panel.keepDoubts && !slices.ContainsFunc(outcome.Findings, alerts) {
			// Once the value is known to be clean its doubts are gone, so they never count.
			outcome.Findings = nil
		}
		switch {
		case !d.panel.cacheValues || outcome != nil && len(outcome.Problems) > 0:
		case outcome == nil || outcome.Findings == nil:
			d.panel.clean.Add(d.values[i].key)
		default:
			d.panel.attacks.Add(d.values[i].key, outcome.Findings)
		}
	}
}

// hearing is one call of one detector. Its lists run parallel to the batch's.
type hearing struct {
	docket          *Docket
	description     *plugin.Description
	batch           plugin.Batch
	spooled         []*os.File
	values          []int32
	requests, files []*entry
}

func (h *hearing) addValues(open []int32) {
	d, wanted := h.docket, h.description
	if wanted.Reviews == "" {
		if wanted.Values == plugin.Values_VALUES_NONE {
			return
		}
		h.values, h.batch.Values, h.batch.Places = make([]int32, 0, len(open)), make([][]byte, 0, len(open)), make([]plugin.Place, 0, len(open))
	}
	for _, i := range open {
		v := &d.values[i]
		text := d.arena[v.start:v.end]
		if wanted.Reviews != "" && !h.addEarlier(d.notable[i]) ||
			d.panel.wantsPlain && wanted.Values == plugin.Values_VALUES_UNLESS_PLAIN && wanted.Reviews == "" && fields.IsPlain(text) {
			continue
		}
		h.values, h.batch.Values, h.batch.Places = append(h.values, i), append(h.batch.Values, text), append(h.batch.Places, v.place)
	}
}

// addEarlier passes on the reviewed detector's findings on the next value, and reports whether there are any.
func (h *hearing) addEarlier(outcome *Outcome) (added bool) {
	if outcome == nil {
		return false
	}
	for _, f := range outcome.Findings {
		if f.Detector == h.description.Reviews && !f.Reserve {
			added = true
			h.batch.Earlier = append(h.batch.Earlier, earlierMessage(&f, plugin.Subject_SUBJECT_VALUE, len(h.values)))
		}
	}
	return added
}

func earlierMessage(f *finding.Finding, kind plugin.Subject, index int) *plugin.Finding {
	return &plugin.Finding{
		Subject: kind, Index: uint32(index), Part: f.Detector, Class: f.Threat.Class, Family: f.Family,
		Score: f.Score, Threshold: f.Threshold, EvidenceOnly: !f.Alerts && f.Score >= f.Threshold,
		Start: uint32(f.Start), End: uint32(f.End), Reasons: f.Reasons,
	}
}

func (h *hearing) addFiles(files []*entry) {
	for _, e := range files {
		if !wantsEither(h.description, e.file) || h.docket.spares(h.description, e) {
			continue
		}
		// The pieces may go unused, which a detector that remembers would not expect.
		h.batch.TakesPieces = !h.description.Stateful
		if h.description.ReadsEarlier {
			for i := range e.outcome.Findings {
				h.batch.Earlier = append(h.batch.Earlier, earlierMessage(&e.outcome.Findings[i], plugin.Subject_SUBJECT_FILE, len(h.files)))
			}
		}
		h.files, h.spooled, h.batch.Files = append(h.files, e), append(h.spooled, e.file.Spilled), append(h.batch.Files, h.docket.panel.fileMessage(e))
	}
}

func (p *Panel) fileMessage(e *entry) *plugin.File {
	return &plugin.File{
		MediaType: e.file.MediaType, Size: uint64(e.file.Size), Sha256: e.file.SHA256[:],
		Truncated: e.file.Incomplete != "", Content: e.file.Content, Listed: e.listed, AllScores: p.keepDoubts,
	}
}

func (h *hearing) addRequests(requests []*entry) {
	if !h.description.Requests {
		return
	}
	for _, e := range requests {
		h.requests, h.batch.Requests = append(h.requests, e), append(h.batch.Requests, requestMessage(e.request))
	}
}

func requestMessage(r *subject.Request) *plugin.Request {
	message := &plugin.Request{Method: r.Method, Target: r.Target, Body: r.Body}
	for _, header := range r.Headers {
		message.Headers = append(message.Headers, &plugin.Pair{Name: header.Name, Value: header.Value})
	}
	for _, part := range r.Parts {
		if len(part.Filename) == 0 || len(part.Value) > 0 {
			message.Parts = append(message.Parts, &plugin.Pair{Name: part.Name, Value: part.Value})
		}
	}
	return message
}

func (h *hearing) hold(ctx context.Context, detector Detector) {
	if len(h.values)+len(h.requests)+len(h.files) == 0 {
		return
	}
	if reason := h.docket.shed.spares(h.description); reason != "" {
		for kind, count := range []int{len(h.values), len(h.requests), len(h.files)} {
			for index := range uint32(count) {
				h.outcome(plugin.Subject(kind), index).addProblem(reason)
			}
		}
		return
	}
	result := detector.Judge(ctx, &h.batch, h.spooled)
	by := cmp.Or(result.By, detector.Description())
	for _, failure := range result.Failed {
		if failure.Subject == plugin.Subject_SUBJECT_FILE {
			h.docket.panel.blame(by, h.files[failure.Index], failure.Reason)
		}
		h.outcome(failure.Subject, failure.Index).addProblem(failure.Reason)
	}
	for _, remark := range result.Remarks {
		h.files[remark.Index].note(remark, detector)
	}
	for _, f := range result.Findings {
		outcome := h.outcome(f.Subject, f.Index)
		for i := range outcome.Findings {
			if earlier := &outcome.Findings[i]; f.Subject == plugin.Subject_SUBJECT_VALUE && earlier.Detector == by.Reviews {
				earlier.Alerts = false
			}
		}
		outcome.Findings = append(outcome.Findings, findingOf(f, by))
	}
}

func findingOf(f *plugin.Finding, by *plugin.Description) finding.Finding {
	name, model := by.Name, by.Model
	if i := slices.IndexFunc(by.Parts, func(p *plugin.Part) bool { return p.Name == f.Part }); i >= 0 {
		name, model = f.Part, by.Parts[i].Model
	}
	decides, reserve := f.Score >= f.Threshold && !f.EvidenceOnly, f.Reserve && f.Subject == plugin.Subject_SUBJECT_VALUE
	threat := by.Threats[slices.IndexFunc(by.Threats, func(t *plugin.Threat) bool { return t.Class == f.Class })]
	return finding.Finding{
		Detector: name, Model: model, Threat: threat, Score: f.Score, Threshold: f.Threshold, Family: f.Family,
		Alerts: decides && !reserve, Reserve: decides && reserve, Reasons: f.Reasons, Start: int(f.Start), End: int(f.End),
	}
}

func (h *hearing) outcome(kind plugin.Subject, index uint32) *Outcome {
	switch kind {
	case plugin.Subject_SUBJECT_REQUEST:
		return &h.requests[index].outcome
	case plugin.Subject_SUBJECT_FILE:
		return &h.files[index].outcome
	}
	value := h.values[index]
	if h.docket.notable[value] == nil {
		h.docket.notable[value] = &Outcome{}
	}
	return h.docket.notable[value]
}
