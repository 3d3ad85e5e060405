package enrich

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/segmentio/encoding/json"
	"github.com/zeebo/xxh3"

	"weir/rules/suppress"
	"weir/rules/verdict"
	"weir/sensor/eve"
	"weir/sensor/inspect"
	"weir/sensor/tally"
)

// A batch is judged when it holds this many open files, or bytes of bodies.
const (
	maxOpenFiles = 64
	maxHeld      = 16 << 20
)

// inquiry is a request or a file that waits for its verdict.
type inquiry struct {
	*event
	about  suppress.Subject
	ticket inspect.Ticket
}

// judge adds the alerts on a stretch to r.alerts.
func (r *Run) judge(ctx context.Context, s stretch) {
	if s.unreadable > 0 {
		r.Tally.Oddity(LineUnreadable, uint64(s.unreadable))
	}
	for _, e := range s.events {
		if r.take(e); r.held >= maxHeld {
			r.conclude(ctx)
		}
	}
	r.conclude(ctx)
}

func (r *Run) take(e *event) {
	switch e.Type {
	case "http":
		r.Tally.Counts[tally.Transactions]++
		fallthrough
	case "alert":
		r.addRequest(e, e.loggedBody())
	case "fileinfo":
		r.addFile(e)
		if e.isRequestBody() {
			if body := r.storedBody(&e.File); body != nil {
				r.addRequest(e, body)
			}
		}
	}
}

func (r *Run) inquire(e *event) *inquiry {
	q := &inquiry{event: e}
	q.about.Source, q.about.Destination = e.addresses()
	r.cases = append(r.cases, q)
	return q
}

func (r *Run) addRequest(e *event, body []byte) {
	q := r.inquire(e)
	q.about.Request = e.request(body)
	q.ticket, r.held = r.batch.AddRequest(q.about.Request), r.held+len(body)
}

func (r *Run) addFile(e *event) {
	r.Tally.Counts[tally.Files]++
	file, problem := r.file(&e.File)
	// These two hold for every file under some of Suricata's settings, so they are only counted.
	if problem == FileNotStored || problem == FileNotHashed {
		r.Tally.Oddity(problem, 1)
	} else if problem != "" {
		r.problem(e, problem)
	}
	if problem == FileNotHashed {
		return
	}
	q := r.inquire(e)
	if q.about.File, q.ticket = file, r.batch.AddFile(file); file.Kept() {
		r.held += maxHeld / maxOpenFiles
	}
	if file.MD5 != nil {
		e.File.MD5 = hex.EncodeToString(file.MD5)
	}
	if file.SHA1 != nil {
		e.File.SHA1 = hex.EncodeToString(file.SHA1)
	}
}

func (r *Run) conclude(ctx context.Context) {
	r.batch.Judge(ctx)
	for _, q := range r.cases {
		alerts, problems := r.batch.Verdict(q.ticket)
		for _, problem := range problems {
			r.problem(q.event, problem)
		}
		if len(alerts) > 0 {
			r.report(q, alerts)
		}
		if q.about.File != nil {
			q.about.File.Release()
		}
	}
	r.batch.Reset()
	r.cases, r.held = nil, 0
}

func (r *Run) report(q *inquiry, alerts []verdict.Alert) {
	alerts, suppressed := r.batch.Suppress(q.ticket, &q.about, alerts)
	if suppressed > 0 && r.isNew(q, 0) {
		r.Tally.Counts[tally.FalseAlarms] += uint64(suppressed)
	}
	line := struct {
		envelope
		HTTP  *httpSummary `json:"http,omitempty"`
		Files []fileInfo   `json:"files,omitempty"`
	}{envelope: q.envelope}
	if line.Type = "alert"; q.HTTP.URL != "" {
		line.HTTP = &q.HTTP.httpSummary
	}
	if q.about.File != nil {
		line.Files = []fileInfo{q.File}
	}
	when, _ := eve.ParseTime(q.Timestamp)
	for i := range alerts {
		switch alert := &alerts[i]; {
		case !r.isNew(q, alert.SID):
		case alert.ModelOnly() && !r.limiter.Allow(verdict.Repeat{Source: q.about.Source, Destination: q.about.Destination, SID: alert.SID}, when.UnixNano()):
			r.Tally.Counts[tally.SuppressedAlerts]++
		default:
			r.Tally.Counts[tally.Alerts]++
			r.alerts.AlertOn(&line, alert)
		}
	}
}

// isNew reports whether this is the first alert of its kind on a subject, and remembers it.
func (r *Run) isNew(q *inquiry, sid uint32) bool {
	name := fmt.Append(nil, q.FlowID, q.TxID, sid, q.HTTP.URL)
	if file := &q.File; q.about.File != nil {
		name = fmt.Append(name, file.Name, file.SHA256, file.SHA1, file.MD5)
	}
	return r.ledger.remember(xxh3.Hash(name))
}

func (r *Run) problem(e *event, name string) {
	r.Tally.Oddity(name, 1)
	line := struct {
		envelope
		Name string `json:"name"`
	}{e.envelope, name}
	line.Type = "health"
	text, _ := json.Marshal(&line) // plain types
	r.health.Text = append(append(r.health.Text, text...), '\n')
}
