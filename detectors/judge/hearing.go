package judge

import (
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
	values, files := d.recallValues(), d.recallFiles()
	for _, detector := range d.panel.detectors {
		for rest, last := values, false; !last; {
			h, size := hearing{docket: d, description: detector.Description()}, min(len(rest), maxValuesPerCall)
			h.addValues(rest[:size])
			if rest, last = rest[size:], size == len(rest); last {
				h.addWholes(files)
			}
			h.hold(ctx, detector)
		}
	}
	d.rememberValues(values)
	d.rememberFiles(files)
}

// recallValues returns the values that remain to be judged.
func (d *Docket) recallValues() []int32 {
	open := make([]int32, 0, len(d.values))
	for i := range int32(len(d.values)) {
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
		if outcome != nil && !slices.ContainsFunc(outcome.Findings, alerts) {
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

func keyOf(file *subject.File) fileKey { return fileKey{file.SHA256, file.Incomplete != ""} }

// recallFiles returns the entries whose files remain to be judged.
func (d *Docket) recallFiles() (open []*entry) {
	for i := range d.entries {
		if e := &d.entries[i]; e.file != nil && e.waits {
			var known bool
			if e.outcome.Findings, known = d.panel.files.Get(keyOf(e.file)); !known {
				open = append(open, e)
			}
		}
	}
	return open
}

func (d *Docket) rememberFiles(judged []*entry) {
	for _, e := range judged {
		if d.panel.cacheFiles && len(e.outcome.Problems) == 0 {
			d.panel.files.Add(keyOf(e.file), e.outcome.Findings)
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
		if f.Detector == h.description.Reviews {
			added = true
			h.batch.Earlier = append(h.batch.Earlier, &plugin.Finding{
				Index: uint32(len(h.values)), Class: f.Threat.Class, Score: f.Score, Threshold: f.Threshold,
				Start: uint32(f.Start), End: uint32(f.End), Reasons: f.Reasons,
			})
		}
	}
	return added
}

func (h *hearing) addWholes(files []*entry) {
	for _, e := range files {
		if file := e.file; wantsFile(h.description, file.MediaType) {
			h.files, h.spooled = append(h.files, e), append(h.spooled, file.Spilled)
			h.batch.Files = append(h.batch.Files, &plugin.File{
				MediaType: file.MediaType, Size: uint64(file.Size), Sha256: file.SHA256[:], Truncated: file.Incomplete != "", Content: file.Content,
			})
		}
	}
	if !h.description.Requests {
		return
	}
	for i := range h.docket.entries {
		if e := &h.docket.entries[i]; e.request != nil {
			h.requests, h.batch.Requests = append(h.requests, e), append(h.batch.Requests, requestMessage(e.request))
		}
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
	result := detector.Judge(ctx, &h.batch, h.spooled)
	for _, failure := range result.Failed {
		h.outcome(failure.Subject, failure.Index).addProblem(failure.Reason)
	}
	by := detector.Description()
	for _, f := range result.Findings {
		outcome := h.outcome(f.Subject, f.Index)
		for i := range outcome.Findings {
			if earlier := &outcome.Findings[i]; f.Subject == plugin.Subject_SUBJECT_VALUE && earlier.Detector == by.Reviews {
				earlier.Alerts = false
			}
		}
		threat := by.Threats[slices.IndexFunc(by.Threats, func(t *plugin.Threat) bool { return t.Class == f.Class })]
		outcome.Findings = append(outcome.Findings, finding.Finding{
			Detector: by.Name, Model: by.Model, Threat: threat, Score: f.Score, Threshold: f.Threshold,
			Alerts: f.Score >= f.Threshold, Reasons: f.Reasons, Start: int(f.Start), End: int(f.End),
		})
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
