package pipeline

import (
	"net/netip"

	"weir/reassembly/http1"
	"weir/reassembly/subject"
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

// renderer turns one worker's records into lines.
type renderer struct {
	tally tally.Tally

	logAlerts, logHTTP, logFiles, logFlows bool
	store                                  *store.Store
	storeAll                               bool
	locate                                 func(serial uint64) eve.Position
	recycle                                func(*http1.Transaction)

	held map[*http1.Transaction]heldAlerts
	// out is the chunk being written, and lineStart where its next line begins.
	out       *chunk
	lineStart int
}

func newRenderer(r *Replay, locate func(uint64) eve.Position, recycle func(*http1.Transaction)) renderer {
	c := r.Config
	return renderer{
		logAlerts: c.Logs("alert"), logHTTP: c.Logs("http"), logFiles: c.Logs("fileinfo"), logFlows: c.Logs("flow"),
		store: r.store, storeAll: c.Files.Store == config.StoreAll, locate: locate, recycle: recycle,
		held: map[*http1.Transaction]heldAlerts{},
	}
}

// render adds a record's lines to its round's chunk. Its verdict must be ready.
func (r *renderer) render(rec *record, in *round) {
	r.out, r.lineStart = in.chunk, len(in.chunk.Text)
	switch rec.kind {
	case recordRequest:
		if alerts := r.verdict(rec, in.batch); len(alerts) > 0 {
			r.held[rec.tx] = heldAlerts{alerts, *rec}
		}
	case recordFile:
		r.file(rec, r.verdict(rec, in.batch))
	case recordTransaction:
		if r.logHTTP {
			r.out.HTTP(rec.origin(), rec.tx)
			r.endLine(rec, line{})
		}
	case recordRelease:
		r.release(rec)
	case recordOddity:
		r.out.Health(rec.origin(), string(rec.oddity), -1, eve.File{})
		r.endLine(rec, line{health: true})
	case recordFlow:
		if r.logFlows {
			r.out.Flow(rec.flow)
			r.endLine(rec, line{})
		}
	}
}

func (rec *record) origin() eve.Origin {
	return eve.Origin{Time: rec.stamp.Time, Flow: rec.flow, From: rec.from}
}

func (r *renderer) endLine(rec *record, l line) {
	l.position, l.start, l.end = position{rec.step, rec.flow.FirstSerial}, r.lineStart, len(r.out.Text)
	r.out.lines, r.lineStart = append(r.out.lines, l), l.end
}

func (r *renderer) verdict(rec *record, batch *inspect.Batch) []verdict.Alert {
	alerts, problems := batch.Verdict(rec.ticket)
	for _, problem := range problems {
		r.problem(rec, problem)
	}
	return alerts
}

// problem reports a subject that was not fully inspected.
func (r *renderer) problem(rec *record, name string) {
	r.tally.Oddity(name, 1)
	r.out.Health(rec.origin(), name, int64(rec.tx.ID), eve.File{File: rec.file})
	r.endLine(rec, line{health: true})
}

func (r *renderer) file(rec *record, alerts []verdict.Alert) {
	defer rec.file.Release()
	file := eve.File{File: rec.file}
	if file.Incomplete != "" {
		r.problem(rec, file.Incomplete)
	}
	if r.store != nil && file.Kept() && (r.storeAll || len(alerts) > 0) {
		if file.Stored = r.store.Put(rec.file) == nil; !file.Stored {
			r.problem(rec, StoreFailed)
		}
	}
	r.alerts(rec, rec, alerts, file)
	if r.logFiles {
		r.out.FileInfo(rec.origin(), rec.tx, file)
		r.endLine(rec, line{})
	}
}

func (r *renderer) release(rec *record) {
	if held, ok := r.held[rec.tx]; ok {
		delete(r.held, rec.tx)
		r.alerts(rec, &held.request, held.alerts, eve.File{})
	}
	r.recycle(rec.tx)
}

// alerts writes, at rec's place in the log, the alerts on the subject of cause.
func (r *renderer) alerts(rec, cause *record, alerts []verdict.Alert, file eve.File) {
	key := &cause.flow.Key
	for i := range alerts {
		cause.flow.Alerted = true
		sighting := &Sighting{
			Alert: &alerts[i], Time: cause.stamp.Time, Position: r.locate(cause.stamp.Serial), Subject: describe(cause.tx, file.File),
			Source:      netip.AddrPortFrom(key.IP(cause.from), key.Port[cause.from]),
			Destination: netip.AddrPortFrom(key.IP(cause.from.Peer()), key.Port[cause.from.Peer()]),
		}
		if r.logAlerts {
			r.out.Alert(cause.origin(), sighting.Position, sighting.Alert, cause.tx, file)
		}
		r.endLine(rec, line{alert: sighting})
	}
}

func describe(tx *http1.Transaction, file *subject.File) string {
	const enough = 256
	text := tx.Request.Target[:min(len(tx.Request.Target), enough)]
	if len(text) > 0 && text[0] == '/' {
		text = append(append([]byte(nil), tx.Hostname[:min(len(tx.Hostname), enough)]...), text...)
	}
	request := string(tx.Request.Method[:min(len(tx.Request.Method), enough)]) + " " + string(text)
	if file == nil {
		return request
	}
	return "file " + file.Name + " (" + file.MediaType + ") in " + request
}
