package pipeline

import (
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/packet"
	"weir/reassembly/ranges"
	"weir/reassembly/subject"
	"weir/rules/verdict"
)

// These methods say what a gate waits for, and what it blocks.

// blockedDownloads remembers the downloads whose end was kept back, since a client
// has the rest and may ask for just that.
type blockedDownloads = *lru.Cache[ranges.Resource, blockedDownload]

type blockedDownload struct {
	alerts []verdict.Alert
	// file has only its digests and size.
	file subject.File
}

func newBlockedDownloads() blockedDownloads {
	const downloads = 4096
	cache, _ := lru.New[ranges.Resource, blockedDownload](downloads)
	return cache
}

// keepListed forgets the downloads that new judges may let pass.
func keepListed(blocked blockedDownloads, judges *Judges) {
	for _, resource := range blocked.Keys() {
		if download, _ := blocked.Peek(resource); !judges.lists(&download.file) {
			blocked.Remove(resource)
		}
	}
}

func (j *Judges) lists(file *subject.File) bool {
	return j.Inspector.Listed(file.SHA256[:], file.SHA1, file.MD5, file.Size)
}

func downloadOf(f *flow.Flow, tx *http1.Transaction) ranges.Resource {
	size := tx.Length
	if tx.Range.Raw != nil {
		size = tx.Range.Size
	}
	return ranges.ResourceOf(tx, f.Key.IP(tx.Client), size)
}

// transferOf names a file of FTP or SMB on its way from one host to another.
func transferOf(f *flow.Flow, from packet.Side, name string) ranges.Resource {
	return ranges.Resource{Client: f.Key.IP(from.Peer()), Host: f.Key.IP(from).String(), Target: name, Size: -1}
}

// AwaitsFiles implements reassembly.Guard.
func (g *gate) AwaitsFiles() bool { return g.BlockModels }

// Preview implements reassembly.Guard.
func (g *gate) Preview(f *flow.Flow, tx *http1.Transaction, from packet.Side) {
	if g.refuseResumed(f, tx, from); from != tx.Client || !g.BlockModels {
		return
	}
	head := &subject.Request{Method: tx.Request.Method, Target: tx.Request.Target, Headers: tx.Request.Headers}
	to := g.worker.pace.open(false)
	g.worker.add(&record{kind: recordPreview, flow: f, step: g.worker.step, stamp: f.Current, from: from, tx: tx, ticket: to.batch.AddRequest(head)}, to)
}

// refuseResumed blocks a range of a download that was blocked.
func (g *gate) refuseResumed(f *flow.Flow, tx *http1.Transaction, from packet.Side) {
	if from == tx.Client || tx.Status != 206 || tx.Range.Whole() {
		return
	}
	if download, blocked := g.blocked.Get(downloadOf(f, tx)); blocked {
		g.blockAgain(&record{flow: f, from: from, tx: tx}, download.alerts)
	}
}

// Resumes implements reassembly.Guard.
func (g *gate) Resumes(f *flow.Flow, from packet.Side, name string, size int64) {
	if download, blocked := g.blocked.Get(transferOf(f, from, name)); blocked && (size < 0 || size == download.file.Size) {
		g.blockAgain(&record{flow: f, from: from, app: f.Carried}, download.alerts)
	}
}

func (g *gate) blockAgain(rec *record, alerts []verdict.Alert) {
	if f := rec.flow; !f.Blocked && g.reading {
		g.block(f, true)
		g.worker.Oddity(f, ResumeBlocked, true)
		rec.stamp = f.Current
		g.worker.repeat(rec, alerts)
	}
}

// expect makes the current packet wait for a subject's verdict, if that could block it.
func (g *gate) expect(rec *record, waits bool) {
	if !waits || !rec.isSubject() || !g.reading {
		return
	}
	listed := rec.file != nil && g.worker.judges.lists(rec.file)
	switch {
	case listed && len(rec.hits) == 0:
		// The models can only add evidence, and must not make it miss the deadline.
		g.block(rec.flow, true)
		g.remember(rec, nil)
	case g.BlockModels || len(rec.hits) > 0:
		rec.wait = g.hold(direction{rec.flow, rec.from}).awaitVerdict()
	}
}

// blocks reports whether an alert is one that stops its flow.
func (g *gate) blocks(alert *verdict.Alert) bool {
	return alert.Action != "" || slices.Contains(alert.Basis, verdict.BasisHash) || g.BlockModels && alert.ModelOnly()
}

// decide acts on a verdict, unless the packet that completed its subject has gone on.
func (g *gate) decide(rec *record, alerts []verdict.Alert, problems []string) {
	w := rec.wait
	if timely := g.reading && rec.step == g.worker.step || w != nil && !w.over; timely || rec.flow.Blocked {
		for i := range alerts {
			if g.blocks(&alerts[i]) {
				g.block(rec.flow, alerts[i].Action != "drop")
				g.remember(rec, alerts)
			}
		}
	}
	if w == nil || w.over {
		return
	}
	if g.FailClosed && slices.ContainsFunc(problems, func(name string) bool { return strings.HasPrefix(name, "detector.") }) {
		g.block(rec.flow, true)
	}
	w.over = true
	g.release(w.hold)
}

func (g *gate) remember(rec *record, alerts []verdict.Alert) {
	f, file := rec.flow, rec.file
	if file == nil {
		return
	}
	download := blockedDownload{alerts, subject.File{SHA256: file.SHA256, SHA1: file.SHA1, MD5: file.MD5, Size: file.Size}}
	switch {
	case rec.tx != nil && rec.from != rec.tx.Client:
		g.blocked.Add(downloadOf(f, rec.tx), download)
	case file.Name != "" && (f.Carried == flow.FTPData || f.Carried == flow.SMB):
		g.blocked.Add(transferOf(f, rec.from, file.Name), download)
	}
}
