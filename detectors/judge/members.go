package judge

import (
	"context"
	"slices"

	"weir/detectors/finding"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

// Why members were not inspected. These names are logged and never change.
const (
	TooDeep   = "archive.too_deep"
	TooLarge  = "archive.too_large"
	TooMany   = "archive.too_many"
	TooCostly = "archive.too_costly"
	Unopened  = "archive.unopened"
	NoRoom    = "archive.no_room"
)

// The limits on all that one file holds.
const (
	maxDepth      = 8
	maxMembers    = 100_000
	maxRatio      = 200
	leastUnpacked = 16 << 20
	mostUnpacked  = 2 << 30
	// The detectors may work on leastWork bytes, and on workRatio for each that may be unpacked.
	leastWork, workRatio = 128 << 20, 4
	// A member counts as this many bytes at least, for the work that it makes.
	memberCost = 512
	// Opening a container counts as this much work, for the calls that it takes.
	containerCost = 32 << 10

	maxName = 256
	// maxFlaggedMembers bounds the evidence of each class on one file.
	maxFlaggedMembers = 8
)

// Intake does for the members of a file what the sensor does for the files that it sees.
type Intake interface {
	NewCarver() Carver
	// Lookup returns the finding that a file is on a block list, or reports that it is on an allow list.
	Lookup(*subject.File) (listed []finding.Finding, allowed bool)
}

// Carver types and hashes one file after another, and keeps the content that detectors want.
type Carver interface {
	Begin()
	Add(data []byte)
	// End returns a file even with an error, which means that wanted content could not be kept.
	End(name string, truncated bool) (*subject.File, error)
	// Shelve releases a file, and queues it on disk, where it takes no memory or descriptor of its own.
	Shelve(*subject.File) error
	// Unshelve takes the next file from that queue, as End returns one. Without a file it returns why.
	Unshelve() (*subject.File, error)
	Close()
}

// allowance is what may still be taken out of one file, at any depth.
type allowance struct {
	bytes, work int64
	members     int
}

func newAllowance(size int64) *allowance {
	bytes := min(leastUnpacked+size*maxRatio, mostUnpacked)
	return &allowance{bytes: bytes, work: leastWork + workRatio*bytes, members: maxMembers}
}

// workOf keeps a detector's figure from overflowing a sum.
func workOf(claimed uint64) int64 { return int64(min(claimed, mostUnpacked)) }

// holder is a detector that found members in a file.
type holder struct {
	Detector
	// pieces has all the members, if they came with the verdict.
	pieces []*plugin.Piece
}

func (e *entry) note(remark *plugin.Remark, by Detector) {
	e.work += workOf(remark.Work)
	e.outcome.addProblem(remark.NotInspected)
	if remark.HasMembers && !slices.ContainsFunc(e.holders, func(h holder) bool { return h.Detector == by }) {
		e.holders = append(e.holders, holder{by, remark.Pieces})
	}
}

// unpack hands c the members that a holder found.
func (p *Panel) unpack(ctx context.Context, e *entry, h holder, c *contents) (fault string) {
	if len(h.pieces) == 0 {
		message := p.fileMessage(e)
		message.Work = uint64(max(1, c.left.work))
		if !slices.ContainsFunc(p.detectors, func(d Detector) bool { return d != h.Detector && len(d.Description().FileTypes) > 0 }) {
			message.Room = uint64(c.left.bytes)
		}
		fault = h.Unpack(ctx, message, e.file.Spilled, c)
		p.blame(h.Description(), e, fault)
		return fault
	}
	c.Begin()
	for _, piece := range h.pieces {
		if !c.Take(piece) {
			break
		}
	}
	return ""
}

// openMembers adds the outcomes of a file's members, which lie at depth, to its own.
func (d *Docket) openMembers(ctx context.Context, e *entry, left *allowance, depth int) {
	for i, h := range e.holders {
		e.holders[i].pieces = nil
		if depth > maxDepth {
			e.outcome.addProblem(TooDeep)
			return
		}
		if left.work < 0 {
			e.outcome.addProblem(TooCostly)
			return
		}
		left.work -= containerCost
		c := &contents{panel: d.panel, before: *left, left: *left}
		fault := d.panel.unpack(ctx, e, h, c)
		c.endMember(fault != "")
		*left = c.left
		c.problems.addProblem(fault)
		// Taking a round can add a problem.
		for more := true; more; {
			round := c.nextRound()
			for _, problem := range c.problems.Problems {
				e.outcome.addProblem(problem)
			}
			if more = len(round) > 0; more {
				d.judgeMembers(ctx, e, round, left, depth)
			}
		}
		c.discard()
	}
}

func (d *Docket) judgeMembers(ctx context.Context, container *entry, members []*member, left *allowance, depth int) {
	var open []*entry
	first := map[fileKey]*entry{}
	for _, m := range members {
		if m.waits && left.work < 0 {
			m.waits = false
			m.outcome.addProblem(TooCostly)
		}
		if key := d.panel.keyOf(m.file); m.waits && first[key] == nil {
			if first[key] = &m.entry; !d.recall(&m.entry, true) {
				open = append(open, &m.entry)
			}
		}
	}
	d.hear(ctx, nil, nil, open)
	// Remembered work counts too, or the outcome would depend on what is remembered.
	for _, e := range first {
		left.work -= e.work
	}
	for _, e := range open {
		if d.openMembers(ctx, e, left, depth+1); len(e.holders) == 0 {
			d.remember(e)
		}
	}
	for _, m := range members {
		judged := &m.entry
		if m.waits {
			judged = first[d.panel.keyOf(m.file)]
		}
		for _, problem := range judged.outcome.Problems {
			container.outcome.addProblem(problem)
		}
		container.outcome.addMember(m.file, slices.Concat(m.listing, judged.outcome.Findings), judged.outcome.Doubts)
		m.file.Release()
	}
}

// addMember takes over the findings on a member, within bounds. Those on a flagged member are kept
// together. Of the others, only each model's highest score is kept, for rules to test.
func (o *Outcome) addMember(file *subject.File, findings, doubts []finding.Finding) {
	flagged := slices.ContainsFunc(findings, func(f finding.Finding) bool {
		return f.Alerts && o.flaggedMembers(f.Threat) < maxFlaggedMembers
	})
	for n, f := range slices.Concat(findings, doubts) {
		if f.Member == nil {
			f.Member = &finding.Member{Path: []string{file.Name}, SHA256: file.SHA256}
		} else {
			f.Member = &finding.Member{Path: slices.Concat([]string{file.Name}, f.Member.Path), SHA256: f.Member.SHA256}
		}
		if flagged && n < len(findings) {
			o.Findings = append(o.Findings, f)
			continue
		}
		i := slices.IndexFunc(o.Doubts, func(kept finding.Finding) bool { return kept.Detector == f.Detector })
		if i < 0 {
			o.Doubts = append(o.Doubts, f)
		} else if f.Score > o.Doubts[i].Score {
			o.Doubts[i] = f
		}
	}
}

// flaggedMembers counts the findings that alert on members for a threat, which is nil for a block list.
func (o *Outcome) flaggedMembers(threat *plugin.Threat) (count int) {
	for _, f := range o.Findings {
		if f.Alerts && f.Member != nil && f.Threat.GetClass() == threat.GetClass() {
			count++
		}
	}
	return count
}
