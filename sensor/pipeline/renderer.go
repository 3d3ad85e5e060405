package pipeline

import (
	"net/netip"

	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/subject"
	"weir/rules/verdict"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/inspect"
	"weir/sensor/store"
	"weir/sensor/tally"
)

const (
	// StoreFailed is the oddity of a file that could not be stored.
	StoreFailed = "file.store_failed"
	// chunkBytes bounds a chunk, since every file's event repeats its request's URL.
	chunkBytes = 4 << 20
)

// heldAlerts are a request's alerts. They wait for the transaction's end, to carry its status.
type heldAlerts struct {
	alerts  []verdict.Alert
	request record
}

// renderer turns a worker's judged rounds into lines.
type renderer struct {
	chunks, spareChunks chan *chunk
	tally               tally.Tally

	logAlerts, logHTTP, logFiles, logFlows bool
	store                                  *store.Store
	storeAll                               bool
	locate                                 func(serial uint64) eve.Position
	recycle                                func(*http1.Transaction)

	encoder eve.Encoder
	chunk   *chunk
	held    map[*http1.Transaction]heldAlerts
	alerted map[*flow.Flow]bool
}

func newRenderer(r *Replay, locate func(uint64) eve.Position, recycle func(*http1.Transaction)) renderer {
	c := r.Config
	spare := make(chan *chunk, chunksInFlight)
	for range chunksInFlight {
		spare <- &chunk{}
	}
	return renderer{
		chunks: make(chan *chunk, chunksInFlight), spareChunks: spare,
		logAlerts: c.Logs("alert"), logHTTP: c.Logs("http"), logFiles: c.Logs("fileinfo"), logFlows: c.Logs("flow"),
		store: r.store, storeAll: c.Files.Store == config.StoreAll, locate: locate, recycle: recycle,
		held: map[*http1.Transaction]heldAlerts{}, alerted: map[*flow.Flow]bool{},
	}
}

func (r *renderer) render(judged *round) {
	r.beginChunk()
	for i := range judged.records {
		rec := &judged.records[i]
		switch rec.kind {
		case recordRequest:
			if alerts := r.verdict(rec, judged.batch); len(alerts) > 0 {
				r.held[rec.tx] = heldAlerts{alerts, *rec}
			}
		case recordFile:
			r.file(rec, r.verdict(rec, judged.batch))
		case recordTransaction:
			r.transaction(rec)
		case recordOddity:
			r.encoder.Health(rec.origin(), string(rec.oddity), -1, eve.File{})
			r.endLine(rec, line{health: true})
		case recordFlow:
			if r.logFlows {
				r.encoder.Flow(rec.flow, r.alerted[rec.flow])
				r.endLine(rec, line{})
			}
			delete(r.alerted, rec.flow)
		}
		if len(r.encoder.Text) >= chunkBytes {
			r.sendChunk(rec.step - 1)
			r.beginChunk()
		}
	}
	r.sendChunk(judged.lastStep)
}

func (rec *record) origin() eve.Origin {
	return eve.Origin{Time: rec.time, Flow: rec.flow, From: rec.from}
}

func (r *renderer) beginChunk() {
	r.chunk = <-r.spareChunks
	r.encoder.Text, r.chunk.lines = r.chunk.text[:0], r.chunk.lines[:0]
}

func (r *renderer) sendChunk(lastStep uint64) {
	r.chunk.text, r.chunk.lastStep = r.encoder.Text, lastStep
	r.chunks <- r.chunk
}

func (r *renderer) endLine(rec *record, l line) {
	l.position, l.end = position{rec.step, rec.flow.FirstSerial}, len(r.encoder.Text)
	r.chunk.lines = append(r.chunk.lines, l)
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
	r.encoder.Health(rec.origin(), name, int64(rec.tx.ID), eve.File{File: rec.file})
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
		r.encoder.FileInfo(rec.origin(), rec.tx, file)
		r.endLine(rec, line{})
	}
}

func (r *renderer) transaction(rec *record) {
	if held, ok := r.held[rec.tx]; ok {
		delete(r.held, rec.tx)
		r.alerts(rec, &held.request, held.alerts, eve.File{})
	}
	if r.logHTTP {
		r.encoder.HTTP(rec.origin(), rec.tx)
		r.endLine(rec, line{})
	}
	r.recycle(rec.tx)
}

// alerts writes, at rec's place in the log, the alerts on the subject of cause.
func (r *renderer) alerts(rec, cause *record, alerts []verdict.Alert, file eve.File) {
	key := &cause.flow.Key
	for i := range alerts {
		r.alerted[cause.flow] = true
		sighting := &Sighting{
			Alert: &alerts[i], Time: cause.time, Position: r.locate(cause.serial), Subject: describe(cause.tx, file.File),
			Source:      netip.AddrPortFrom(key.IP(cause.from), key.Port[cause.from]),
			Destination: netip.AddrPortFrom(key.IP(cause.from.Peer()), key.Port[cause.from.Peer()]),
		}
		if r.logAlerts {
			r.encoder.Alert(cause.origin(), sighting.Position, sighting.Alert, cause.tx, file)
		}
		r.endLine(rec, line{alert: sighting})
	}
}

func describe(tx *http1.Transaction, file *subject.File) string {
	const enough = 256
	text := tx.Request.Target[:min(len(tx.Request.Target), enough)]
	if len(text) > 0 && text[0] == '/' {
		text = append(append([]byte(nil), tx.Host[:min(len(tx.Host), enough)]...), text...)
	}
	request := string(tx.Request.Method[:min(len(tx.Request.Method), enough)]) + " " + string(text)
	if file == nil {
		return request
	}
	return "file " + file.Name + " (" + file.MediaType + ") in " + request
}
