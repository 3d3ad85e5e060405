package judge

import (
	"context"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"weir/detectors/finding"
	"weir/detectors/host"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

const (
	rememberedFiles   = 32768
	rememberedWordy   = 4096
	rememberedKillers = 4096
)

// fileKey is all that a file's outcome depends on. The lists stay the same for the life of a Panel.
type fileKey struct {
	sha256    [32]byte
	truncated bool
	// models changes if a detector comes back from a restart with another model.
	models string
}

type fileOutcome struct {
	Outcome
	hasMembers bool
	work       int64
}

type killerKey struct {
	sha256          [32]byte
	detector, model string
}

// fileMemory keeps files from being judged twice.
type fileMemory struct {
	// Outcomes with reasons or members' paths are far larger than the others, so fewer are kept.
	outcomes, wordy *lru.Cache[fileKey, fileOutcome]
	// killers holds the fault of each file that cost a detector its process. It applies to stateful
	// detectors too, and a flood of ordinary files does not empty it.
	killers *lru.Cache[killerKey, string]
	// claims has a channel for each fileKey that some docket is judging, which closes when it is done.
	claims sync.Map
}

func newFileMemory() *fileMemory {
	m := new(fileMemory)
	m.outcomes, _ = lru.New[fileKey, fileOutcome](rememberedFiles)
	m.wordy, _ = lru.New[fileKey, fileOutcome](rememberedWordy)
	m.killers, _ = lru.New[killerKey, string](rememberedKillers)
	return m
}

func (p *Panel) fileEntry(file *subject.File, listed bool) entry {
	e := entry{file: file, listed: listed, waits: file.Kept() && file.WantedBy(p.WantsFile)}
	if slices.Contains(p.unopened, file.MediaType) || file.LateType != "" && p.overlooks(file) {
		e.outcome.addProblem(Unopened)
	}
	return e
}

// overlooks reports whether a detector that opens archives will not open what a file turned out to be.
func (p *Panel) overlooks(file *subject.File) bool {
	return slices.ContainsFunc(p.detectors, func(detector Detector) bool {
		d := detector.Description()
		return len(d.UnopenedTypes) > 0 && (!wantsEither(d, file) || !wantsFile(d, file.LateType))
	})
}

func wantsEither(d *plugin.Description, file *subject.File) bool {
	return file.WantedBy(func(mediaType string) bool { return wantsFile(d, mediaType) })
}

func (p *Panel) keyOf(file *subject.File) fileKey {
	var models strings.Builder
	for _, detector := range p.detectors {
		if d := detector.Description(); len(d.FileTypes) > 0 {
			models.WriteString(d.Model + "\n")
		}
	}
	return fileKey{file.SHA256, file.Incomplete != "", models.String()}
}

// blame remembers a file that killed a detector.
func (p *Panel) blame(d *plugin.Description, e *entry, fault string) {
	if fault == host.Crashed || fault == host.Timeout {
		p.files.killers.Add(killerKey{e.file.SHA256, d.Name, d.Model}, fault)
	}
}

// spares reports whether a file is kept from a detector, and gives the file its problem if so.
func (d *Docket) spares(detector *plugin.Description, e *entry) bool {
	problem, killed := d.panel.files.killers.Get(killerKey{e.file.SHA256, detector.Name, detector.Model})
	if !killed && d.shed >= ShedFiles {
		problem = FileShed
	}
	e.outcome.addProblem(problem)
	return problem != ""
}

// judgeFiles gives each file its outcome. hear is called once, with the files that no other docket
// is judging, so that they share their calls with the other subjects.
func (d *Docket) judgeFiles(ctx context.Context, files []*entry, hear func(open []*entry)) {
	memory := d.panel.files
	var open, later []*entry
	var claimed []fileKey
	var others []chan struct{}
	done := make(chan struct{})
	for _, e := range files {
		if d.recall(e, false) {
			continue
		}
		if d.panel.cacheFiles && d.shed < ShedFiles {
			key := d.panel.keyOf(e.file)
			if owner, taken := memory.claims.LoadOrStore(key, done); taken {
				later, others = append(later, e), append(others, owner.(chan struct{}))
				continue
			}
			// Its owner may have finished since the last look.
			if claimed = append(claimed, key); d.recall(e, false) {
				continue
			}
		}
		open = append(open, e)
	}
	hear(open)
	d.conclude(ctx, open)
	for _, key := range claimed {
		memory.claims.Delete(key)
	}
	// A docket waits only once it has let go, so that two never wait for each other.
	close(done)
	for _, other := range others {
		select {
		case <-other:
		case <-ctx.Done():
		}
	}
	later = slices.DeleteFunc(later, func(e *entry) bool { return d.recall(e, false) })
	d.hear(ctx, nil, nil, later)
	d.conclude(ctx, later)
}

// conclude opens and remembers files that the detectors have heard.
func (d *Docket) conclude(ctx context.Context, files []*entry) {
	for _, e := range files {
		d.openMembers(ctx, e, newAllowance(e.file.Size), 1)
		d.remember(e)
	}
}

// recall gives a file its remembered outcome, if there is one. A member with members of its own is always
// opened again, since what is found in it depends on the allowance that is left.
func (d *Docket) recall(e *entry, isMember bool) bool {
	key := d.panel.keyOf(e.file)
	known, ok := d.panel.files.outcomes.Get(key)
	if !ok {
		known, ok = d.panel.files.wordy.Get(key)
	}
	if ok = ok && (!isMember || !known.hasMembers); ok {
		e.outcome, e.work = known.Outcome, known.work
	}
	return ok
}

func (d *Docket) remember(e *entry) {
	if !d.panel.cacheFiles || slices.ContainsFunc(e.outcome.Problems, mayPass) {
		return
	}
	cache := d.panel.files.outcomes
	if len(e.outcome.Doubts) > 0 || slices.ContainsFunc(e.outcome.Findings, func(f finding.Finding) bool { return f.Member != nil || f.Reasons != nil }) {
		cache = d.panel.files.wordy
	}
	cache.Add(d.panel.keyOf(e.file), fileOutcome{e.outcome, len(e.holders) > 0, e.work})
}

// mayPass reports whether a problem may say more of the moment than of the file.
func mayPass(problem string) bool {
	return slices.Contains([]string{host.Errored, host.BadFinding, host.Unavailable, host.Cancelled, NoRoom, ReviewShed, FileShed, DetectorShed}, problem)
}
