// Package inspect judges subjects with the configured detectors and hash lists.
// Replay and scan share it, so they give the same verdicts.
package inspect

import (
	"context"
	"errors"
	"slices"

	"weir/detectors/arena"
	"weir/detectors/finding"
	"weir/detectors/host"
	"weir/detectors/judge"
	"weir/reassembly/carve"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
	"weir/rules/hashes"
	"weir/rules/suppress"
	"weir/rules/verdict"
	"weir/sensor/config"
	"weir/sensor/store"
)

// Inspector holds the running detectors and the open hash lists. It is safe for concurrent use.
type Inspector struct {
	settings     config.Files
	hashes       *hashes.Set
	listed       int
	detectors    []*host.Detector
	panel        *judge.Panel
	arena        *arena.Arena
	lend         func(*subject.File) subject.Loan
	suppressions *suppress.Watcher
}

// Open loads the lists and starts the detectors. warn gets lines for the user, possibly
// from several goroutines at once. Large members of archives are spooled in c.LogDir.
// Several Inspectors may be open at a time.
func Open(ctx context.Context, c *config.Config, warn func(line string)) (*Inspector, error) {
	suppressions, err := suppress.Watch(suppress.Store(c.Suppressions), warn, c.SharedSuppressions...)
	if err != nil {
		return nil, err
	}
	set, err := hashes.Open(hashes.Sources{Database: c.Hashes.Database, Block: c.Hashes.Block, Allow: c.Hashes.Allow})
	if err != nil {
		return nil, err
	}
	for _, warning := range set.Warnings() {
		warn(warning)
	}
	in := &Inspector{settings: c.Files, suppressions: suppressions, hashes: set, listed: set.Count()}
	in.arena = newArena(c)
	if in.detectors, err = startDetectors(ctx, &c.Detectors, in.arena, warn); err == nil {
		in.lend = newLender(in.arena, in.detectors)
		seated := make([]judge.Detector, len(in.detectors))
		for i, detector := range in.detectors {
			seated[i] = detector
		}
		in.panel, err = judge.NewPanel(seated, intake{in, store.Disk(c.LogDir)})
	}
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

// Close stops the detectors.
func (in *Inspector) Close() error {
	stopDetectors(in.detectors)
	in.arena.Close()
	return in.hashes.Close()
}

// Detectors returns the running detectors.
func (in *Inspector) Detectors() []*host.Detector { return in.detectors }

// ListedHashes returns the number of entries in the user's hash lists, also after Close.
func (in *Inspector) ListedHashes() int { return in.listed }

// Models returns the names that findings may carry: each detector's, or those of its parts.
func (in *Inspector) Models() (names []string) {
	for _, detector := range in.detectors {
		d := detector.Description()
		if len(d.Parts) == 0 {
			names = append(names, d.Name)
		}
		for _, part := range d.Parts {
			names = append(names, part.Name)
		}
	}
	return names
}

// Classes returns those that findings may carry, in order.
func (in *Inspector) Classes() (classes []string) {
	for _, detector := range in.detectors {
		for _, threat := range detector.Description().Threats {
			classes = append(classes, threat.Class)
		}
	}
	slices.Sort(classes)
	return slices.Compact(classes)
}

// Listed reports whether a file is on a block list, on no allow list, and not suppressed. Digests may be nil.
func (in *Inspector) Listed(sha256, sha1, md5 []byte, size int64) bool {
	match, listed := in.hashes.Lookup(sha256, sha1, md5, size)
	return listed && !match.Allowed && !in.Suppressions().SilencesFile(verdict.ListedFileSID, sha256)
}

// KeepDoubts makes [Batch.Findings] include those on values that raised no alert, and the scores
// of file models that are otherwise asked only about flagged files.
// It must be called before the first Batch is judged.
func (in *Inspector) KeepDoubts() { in.panel.KeepDoubts() }

// ReadsFields reports whether any detector reads the fields of requests.
func (in *Inspector) ReadsFields() bool { return in.panel.WantsValues() }

// CarveOptions says what must be worked out and kept of each file.
func (in *Inspector) CarveOptions(disk spool.Disk) carve.Options {
	md5, sha1 := in.hashes.Needs()
	return carve.Options{MD5: md5 || in.settings.MD5, SHA1: sha1 || in.settings.SHA1, Keep: in.panel.FileFilter(), Lend: in.lend, Disk: disk}
}

// Batch is subjects that are judged together: add them, call Judge, read each Verdict,
// then Reset it. It is not safe for concurrent use.
type Batch struct {
	hashes       *hashes.Set
	docket       *judge.Docket
	suppressions *suppress.Watcher
	matches      map[Ticket]*hashes.Match
}

// Ticket identifies a subject within its Batch.
type Ticket = judge.Case

// NewBatch returns an empty batch.
func (in *Inspector) NewBatch() *Batch {
	return &Batch{hashes: in.hashes, suppressions: in.suppressions, docket: in.panel.NewDocket(), matches: map[Ticket]*hashes.Match{}}
}

// AddRequest adds a request.
func (b *Batch) AddRequest(request *subject.Request) Ticket { return b.docket.AddRequest(request) }

// AddText adds a value that belongs to no request.
func (b *Batch) AddText(text []byte) Ticket { return b.docket.AddText(text) }

// AddFile adds a file.
func (b *Batch) AddFile(file *subject.File) Ticket {
	match, listed := b.hashes.Lookup(file.SHA256[:], file.SHA1, file.MD5, file.Size)
	if listed && match.Allowed {
		file = &subject.File{} // no detector need see it
	}
	ticket := b.docket.AddFile(file, listed)
	if listed {
		b.matches[ticket] = new(match)
	}
	return ticket
}

// Shedding says how much work is left undone. Each level includes those before it.
type Shedding = judge.Shedding

// The levels: first the reviewers are spared, then the judging of files, then every detector.
const (
	ShedNothing = judge.ShedNothing
	ShedReviews = judge.ShedReviews
	ShedFiles   = judge.ShedFiles
	ShedAll     = judge.ShedAll
)

// Shed leaves work undone until the next Reset.
// Judge must still be called, and then waits for nothing that is shed.
// Hash lists and remembered verdicts always apply. Each subject that lost something gets a problem.
func (b *Batch) Shed(level Shedding) { b.docket.Shed(level) }

// Idle reports whether Judge would have nothing to do.
func (b *Batch) Idle() bool { return b.docket.Idle() }

// Waits reports whether a subject needs Judge. If not, its Verdict is ready at once.
func (b *Batch) Waits(ticket Ticket) bool { return b.docket.Waits(ticket) }

// Held returns roughly the bytes of memory that the batch takes beyond its subjects.
func (b *Batch) Held() int { return b.docket.Held() }

// Judge waits for the detectors.
func (b *Batch) Judge(ctx context.Context) { b.docket.Judge(ctx) }

// Verdict returns a subject's alerts, and the stable names of what kept it from being fully inspected.
func (b *Batch) Verdict(ticket Ticket) (alerts []verdict.Alert, problems []string) {
	outcome := b.docket.Outcome(ticket)
	return verdict.Decide(outcome.Findings, b.matches[ticket]), outcome.Problems
}

// Findings returns all that detectors said of a subject, also below their thresholds. They are not
// redacted, and must not be changed. One on a listed member has no Threat. An allowed file has none.
func (b *Batch) Findings(ticket Ticket) []finding.Finding {
	outcome := b.docket.Outcome(ticket)
	if len(outcome.Doubts) == 0 {
		return outcome.Findings
	}
	return slices.Concat(outcome.Findings, outcome.Doubts)
}

// Reset empties the batch for reuse.
func (b *Batch) Reset() {
	b.docket.Reset()
	clear(b.matches)
}
