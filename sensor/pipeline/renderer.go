package pipeline

import (
	"net/netip"
	"strings"

	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/prefetch"
	"weir/rules/verdict"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/inspect"
	"weir/sensor/store"
	"weir/sensor/tally"
)

// StoreFailed is the oddity of a file that could not be stored.
const StoreFailed = "file.store_failed"

// heldAlerts are a request's alerts. They wait for the transaction's end, to carry its status.
type heldAlerts struct {
	alerts  []verdict.Alert
	request record
}

// budgetPerHeld keeps those, at a few kilobytes each, within a sixteenth of the memory budget. More do not wait.
const budgetPerHeld = 48 << 10

// renderer turns one worker's records into lines.
type renderer struct {
	tally tally.Tally

	config                                 *config.Config
	logAlerts, logHTTP, logFiles, logFlows bool
	store                                  *store.Store
	locate                                 func(serial uint64) eve.Position
	interfaces                             []string
	owner                                  *worker
	// gate is nil unless the run is inline.
	gate *gate
	// meters is set if hosts are watched.
	meters bool

	held    map[*http1.Transaction]heldAlerts
	maxHeld int
	// out is the chunk being written, and lineStart where its next line begins.
	out       *chunk
	lineStart int
}

func newRenderer(s *stages, w *worker) renderer {
	c := s.config
	r := renderer{
		config: c, logAlerts: c.Logs("alert"), logHTTP: c.Logs("http"), logFiles: c.Logs("fileinfo"), logFlows: c.Logs("flow"),
		store: s.store, locate: s.feeder.locate, owner: w,
		held: map[*http1.Transaction]heldAlerts{}, maxHeld: int(c.Memory) / c.WorkerCount() / budgetPerHeld,
	}
	if s.live != nil {
		r.interfaces = s.live.Wire.Names()
	}
	return r
}

// render adds a record's lines to the chunk. Its verdict must be ready in batch.
func (r *renderer) render(rec *record, batch *inspect.Batch) {
	r.lineStart = len(r.out.Text)
	switch rec.kind {
	case recordRequest:
		if alerts, _ := r.verdict(rec, batch); len(alerts) > 0 && len(r.held) < r.maxHeld {
			r.held[rec.tx] = heldAlerts{alerts, *rec}
		} else if len(alerts) > 0 {
			r.alerts(rec, rec, alerts, rec.about())
		}
	case recordFile:
		if r.file(rec, batch); !rec.ticket.Remembered() && r.gate == nil {
			r.owner.engine.RecycleFile(rec.file)
		}
	case recordPreview:
		r.conclude(rec, batch)
	case recordTransaction:
		if r.logHTTP {
			r.out.HTTP(r.origin(rec), rec.tx)
			r.endLine(rec, line{})
		}
	case recordRelease:
		r.release(rec, rec.tx)
		r.owner.engine.Recycle(rec.tx)
	case recordEvent:
		if r.config.Logs(rec.event.Type()) {
			r.out.Event(r.origin(rec), rec.event)
			r.endLine(rec, line{})
		}
	case recordHits:
		alerts, _ := r.settle(rec, batch, nil)
		r.alerts(rec, rec, alerts, rec.about())
	case recordOddity:
		r.health(rec, string(rec.oddity), eve.About{})
	case recordFlow:
		if f := rec.flow; r.meters && f.Packets != f.Metered.Packets {
			r.meter(position{rec.step, f.Rank}, f, flow.Totals{Packets: f.Packets, Bytes: f.Bytes})
		}
		if r.logFlows {
			r.out.Flow(r.origin(rec))
			r.endLine(rec, line{})
		}
	}
}

func (r *renderer) origin(rec *record) eve.Origin {
	o := eve.Origin{Time: rec.stamp.Time, Flow: rec.flow, From: rec.from}
	if r.interfaces != nil {
		o.Interface = r.interfaces[rec.flow.Port]
	}
	return o
}

func (rec *record) about() eve.About {
	return eve.About{App: rec.app, Transaction: rec.tx, Event: rec.event, File: rec.file}
}

func (r *renderer) endLine(rec *record, l line) {
	l.position, l.start, l.end = position{rec.step, rec.flow.Rank}, r.lineStart, len(r.out.Text)
	r.out.lines, r.lineStart = append(r.out.lines, l), l.end
	prefetch.Room(r.out.Text, l.end-l.start)
}

// conclude settles a subject's alerts, and lets the gate act on them. keep is set if a rule wants it stored.
func (r *renderer) conclude(rec *record, batch *inspect.Batch) (alerts []verdict.Alert, keep bool, problems []string) {
	alerts, problems = batch.Verdict(rec.ticket)
	if alerts, keep = r.settle(rec, batch, alerts); r.gate != nil {
		r.gate.decide(rec, alerts, problems)
	}
	return alerts, keep, problems
}

// verdict is conclude for a subject whose problems are reported.
func (r *renderer) verdict(rec *record, batch *inspect.Batch) (alerts []verdict.Alert, keep bool) {
	alerts, keep, problems := r.conclude(rec, batch)
	for _, problem := range problems {
		r.problem(rec, problem)
	}
	return alerts, keep
}

// problem reports a subject that was not fully inspected. What is shed is only counted, or
// the lines would add to the overload.
func (r *renderer) problem(rec *record, name string) {
	if r.tally.Oddity(name, 1); !strings.HasPrefix(name, "shed.") {
		r.health(rec, name, rec.about())
	}
}

func (r *renderer) health(rec *record, name string, about eve.About) {
	r.out.Health(r.origin(rec), name, about)
	r.endLine(rec, line{health: &healthNote{name, rec.stamp.Time}})
}

func (r *renderer) file(rec *record, batch *inspect.Batch) {
	defer rec.file.Release()
	if tx := rec.tx; tx != nil {
		// The lines must not depend on how long the verdict took.
		defer func(latest int64) { tx.Length = latest }(tx.Length)
		tx.Length = rec.length
	}
	alerts, keep := r.verdict(rec, batch)
	about, policy := rec.about(), r.config.Files.Store
	if rec.file.Incomplete != "" {
		r.problem(rec, rec.file.Incomplete)
	}
	if rec.file.Kept() && (keep || policy == config.StoreAll || policy == config.StoreAlerts && len(alerts) > 0) {
		if about.Stored = r.store.Put(rec.file) == nil; !about.Stored {
			r.problem(rec, StoreFailed)
		}
	}
	r.alerts(rec, rec, alerts, about)
	if r.logFiles {
		r.out.FileInfo(r.origin(rec), about)
		r.endLine(rec, line{})
	}
}

// release writes, at rec's place in the log, the alerts on a transaction's request.
func (r *renderer) release(rec *record, tx *http1.Transaction) {
	if held, ok := r.held[tx]; ok {
		delete(r.held, tx)
		r.alerts(rec, &held.request, held.alerts, held.request.about())
	}
}

// releaseOverdue writes the alerts on the requests that ended before a time.
func (r *renderer) releaseOverdue(before int64) {
	r.lineStart = len(r.out.Text)
	for tx, held := range r.held {
		// One that ended much later did so before the clock was set back.
		if ended := held.request.stamp.Time; ended < before || ended > before+maxJitter {
			r.release(&held.request, tx)
		}
	}
}

// repeat writes earlier alerts again, for another record.
func (r *renderer) repeat(rec *record, alerts []verdict.Alert) {
	r.lineStart = len(r.out.Text)
	r.alerts(rec, rec, alerts, rec.about())
}

// alerts writes, at rec's place in the log, the alerts on the subject of cause.
func (r *renderer) alerts(rec, cause *record, alerts []verdict.Alert, about eve.About) {
	f := cause.flow
	for i := range alerts {
		f.Alerted = true
		sighting := &Sighting{
			Alert: &alerts[i], Time: cause.stamp.Time, FlowID: f.ID(), Subject: describe(about),
			Source:      netip.AddrPortFrom(f.Key.IP(cause.from), f.Key.Port[cause.from]),
			Destination: netip.AddrPortFrom(f.Key.IP(cause.from.Peer()), f.Key.Port[cause.from.Peer()]),
		}
		if about.File != nil && !f.Blocked {
			sighting.file = new(about.File.SHA256)
		}
		if r.locate != nil {
			sighting.Position = r.locate(cause.stamp.Serial)
		}
		if r.logAlerts {
			r.out.Alert(r.origin(cause), sighting.Position, sighting.Alert, f.Blocked && r.gate.blocks(sighting.Alert), about)
		}
		r.endLine(rec, line{alert: sighting})
	}
}

func describe(about eve.About) string {
	const enough = 256
	carrier := about.App.String()
	if tx := about.Transaction; tx != nil {
		text := tx.Request.Target[:min(len(tx.Request.Target), enough)]
		if len(text) > 0 && text[0] == '/' {
			text = append(append([]byte(nil), tx.Hostname[:min(len(tx.Hostname), enough)]...), text...)
		}
		carrier = string(tx.Request.Method[:min(len(tx.Request.Method), enough)]) + " " + string(text)
	} else if about.App == 0 {
		carrier = "a packet or stream"
	}
	if about.File == nil {
		return carrier
	}
	return "file " + about.File.Name + " (" + about.File.MediaType + ") in " + carrier
}
