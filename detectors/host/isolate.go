package host

import (
	"cmp"
	"context"
	"math"
	"slices"

	"weir/detectors/plugin"
)

// strikes weighs a failed call by the time that it wastes. Limits are counts of strikes and not
// times, so that a replay gives up at the same place on any machine.
var strikes = map[string]int{Errored: 1, BadFinding: 1, Crashed: 4, Timeout: 24}

const (
	// The search in one batch is given up after this many strikes with no success between them.
	// It is below strikesToRest, so one hostile batch cannot take the detector from the others.
	batchStrikesInARow = 64
	// It is also given up after this many in all.
	batchStrikes = 384
)

// isolate judges what can be judged of a batch whose first call ended in fault.
func (d *Detector) isolate(ctx context.Context, whole work, fault string) Result {
	s := search{detector: d, whole: whole}
	all := whole.subjects()
	switch {
	case isFinal(fault):
		s.fail(all, fault)
	case d.slots.Acquire(ctx, d.slotCount) != nil:
		s.fail(all, Cancelled)
	default:
		s.run(ctx, all, fault)
		d.slots.Release(d.slotCount)
	}
	slices.SortStableFunc(s.result.Findings, func(a, b *plugin.Finding) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Index, b.Index))
	})
	slices.SortFunc(s.result.Failed, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Index, b.Index))
	})
	return s.result
}

// isFinal reports whether a fault says nothing about the subjects, so that a retry is of no use.
func isFinal(fault string) bool {
	return fault == Unavailable || fault == Cancelled
}

// search looks for the subjects that make a call fail, while no other call is in progress.
//
// A call that fails costs a restart or a whole deadline, and one that succeeds costs a fraction of
// a millisecond. So it does not halve, which fails a dozen times for each guilty subject. It tries
// the batch, then √n groups, then the members of each group that failed; after a hang, it goes
// straight to single subjects.
type search struct {
	detector *Detector
	whole    work
	result   Result

	hung          bool
	inARow, inAll int // strikes
}

func (s *search) run(ctx context.Context, all []subject, fault string) {
	s.hung = fault == Timeout
	// Most often, the batch only shared the process with the guilty one.
	if s.settle(ctx, all) {
		return
	}
	// Groups take every nth subject. The values of one hostile request lie side by side, and
	// in a row they would look like a detector that fails on everything.
	groups := make([][]subject, int(math.Sqrt(float64(len(all)))))
	for i, one := range all {
		groups[i%len(groups)] = append(groups[i%len(groups)], one)
	}
	for _, group := range groups {
		if len(groups) > 1 && s.settle(ctx, group) {
			continue
		}
		for i := range group {
			s.settle(ctx, group[i:i+1])
		}
	}
}

// settle reports whether it has put the chosen subjects in the result, as judged or as failed.
// For a single subject it always has.
func (s *search) settle(ctx context.Context, chosen []subject) bool {
	if s.inARow >= batchStrikesInARow || s.inAll >= batchStrikes {
		s.fail(chosen, Unavailable)
		return true
	}
	if s.hung && len(chosen) > 1 {
		return false
	}
	part, origin := s.whole.part(chosen)
	answer, fault := s.detector.call(ctx, part)
	if fault == "" {
		s.inARow = 0
		for _, finding := range answer.Findings {
			finding.Index = origin[subjectOf(finding)].index
		}
		for _, remark := range answer.Remarks {
			remark.Index = origin[subject{plugin.Subject_SUBJECT_FILE, remark.Index}].index
		}
		for _, report := range answer.Hosts {
			report.Index = origin[subject{plugin.Subject_SUBJECT_HOST, report.Index}].index
		}
		s.result.Hosts = append(s.result.Hosts, answer.Hosts...)
		s.result.Findings, s.result.Remarks = append(s.result.Findings, answer.Findings...), append(s.result.Remarks, answer.Remarks...)
		return true
	}
	if !isFinal(fault) {
		s.hung = s.hung || fault == Timeout
		s.inARow += strikes[fault]
		s.inAll += strikes[fault]
		s.detector.supervisor.failed(fault)
		if len(chosen) > 1 {
			return false
		}
	}
	s.fail(chosen, fault)
	return true
}

func (s *search) fail(chosen []subject, reason string) {
	for _, one := range chosen {
		s.result.Failed = append(s.result.Failed, Failure{Subject: one.kind, Index: one.index, Reason: reason})
	}
}
