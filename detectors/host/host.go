// Package host runs a detector as a child process, and shields the sensor from its faults.
//
// A batch goes to the process beside those of other callers. If the call fails, the batch gets the
// process to itself, so that blame is certain, and is offered again in ever smaller parts
// (isolate.go). A dead process is replaced when next needed, and a detector that judges nothing
// any more is left alone for a while (supervise.go). Its answers are untrusted (validate.go).
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"weir/detectors/arena"
	"weir/detectors/plugin"
)

// DefaultDeadline stands in for a Spec's Deadline of zero.
const DefaultDeadline = 10 * time.Second

// Why a subject was not judged. These names are logged and never change.
const (
	// Crashed: the subject made the detector die or panic.
	Crashed = "detector.crashed"
	// Timeout: the subject made the detector hang.
	Timeout = "detector.timeout"
	// Errored: the detector answered the subject with an error.
	Errored = "detector.error"
	// BadFinding: the detector's answer on the subject broke the contract.
	BadFinding = "detector.bad_finding"
	// Unavailable: the detector is closed, does not start, or failed too often to go on trying.
	Unavailable = "detector.unavailable"
	// Cancelled: the caller's context ended first.
	Cancelled = "detector.cancelled"
)

// Spec says how to run a detector.
type Spec struct {
	// Command is the program and its arguments. No shell reads it.
	Command []string
	// Env holds NAME=value pairs, added to the few variables that a detector inherits.
	Env []string
	// Deferred, if set, is the description that the detector will give. Its process is then started
	// only when the first subject comes, and from the sensor's own program, which Command must name.
	Deferred *plugin.Description
	// ChangesUser is set for a program that stops being root by itself. It keeps the capabilities for that.
	ChangesUser bool
	// Arena, if set, is memory that the detector may read all of. Content that lies in it is not copied.
	Arena *arena.Arena
	// Deadline is how long a small call may take before it counts as a hang. A call gets more for
	// its size, and for the calls in progress before it.
	Deadline time.Duration
	// Log gets the detector's output and news of its faults, as short printable lines at a
	// bounded rate, one call at a time. It may be nil.
	Log func(line string)
}

// Result is the outcome of one batch. Its lists refer to subjects by their place in that batch.
type Result struct {
	// Findings have a declared class, a score and threshold from 0 to 1, and a span inside their
	// value (none for other subjects).
	Findings []*plugin.Finding
	// Remarks are on files of the batch, and their reasons are well-formed names.
	Remarks []*plugin.Remark
	// Hosts are on hosts of the batch, and their numbers are finite.
	Hosts []*plugin.HostReport
	// Failed lists the subjects that were not judged. They have no findings, but are not clean.
	Failed []Failure
	// By is set if the findings are those of another model than the detector describes.
	By *plugin.Description
}

// Failure is a subject that was not judged.
type Failure struct {
	Subject plugin.Subject
	Index   uint32
	// Reason is Crashed, Timeout, Errored, BadFinding, Unavailable or Cancelled.
	Reason string
}

// Stats counts since Start.
type Stats struct {
	// Batches and Subjects count what Judge was given; retries add nothing.
	Batches, Subjects uint64
	// Failures counts the subjects that were not judged.
	Failures uint64
	// Restarts counts the processes started after the first.
	Restarts uint64
	// Busy is the sum of the calls' durations. Calls overlap, so it can exceed the time passed.
	Busy time.Duration
}

// Detector is a running detector. Its methods are safe for concurrent use.
type Detector struct {
	deadline   time.Duration
	log        *logger
	supervisor *supervisor

	// A call takes one of the slots, and the search for a guilty subject takes them all.
	slots     *semaphore.Weighted
	slotCount int64
	// The sum of the time allowed to the calls in progress.
	allowed atomic.Int64

	batches, subjects, failures atomic.Uint64
	busy                        atomic.Int64
}

// Start starts the detector and checks its description. ctx bounds only the start. The error is
// one printable line, with the detector's own reason if it gave one. The caller adds the name.
func Start(ctx context.Context, spec Spec) (*Detector, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("a detector has no command")
	}
	if spec.Deadline < 0 {
		return nil, errors.New("a detector's deadline is negative")
	}
	log := &logger{sink: spec.Log}
	supervisor := newSupervisor(spec, log)
	if spec.Deferred == nil {
		first, err := startProcess(ctx, spec, log, startTimeout)
		if err != nil {
			supervisor.close()
			return nil, fmt.Errorf("did not start: %w", err)
		}
		supervisor.process = first
		supervisor.description.Store(first.description)
	}
	slotCount := int64(max(4, runtime.GOMAXPROCS(0)))
	return &Detector{
		deadline:   cmp.Or(spec.Deadline, DefaultDeadline),
		log:        log,
		supervisor: supervisor,
		slots:      semaphore.NewWeighted(slotCount),
		slotCount:  slotCount,
	}, nil
}

// Description returns what the detector said of itself. The caller must not change it.
// After a restart only Model, its own and that of each part, can differ.
func (d *Detector) Description() *plugin.Description {
	return d.supervisor.description.Load()
}

// Judge has the detector judge batch, and waits through any restarts that this takes.
//
// spooled is nil or parallel to batch.Files. Where an entry is not nil, that file holds the
// content, and the detector gets a read-only descriptor of it. Judge neither changes nor keeps
// batch or spooled.
func (d *Detector) Judge(ctx context.Context, batch *plugin.Batch, spooled []*os.File) Result {
	whole := work{batch: batch, spooled: spooled}
	if whole.count() == 0 {
		return Result{}
	}
	var result Result
	answer, fault := d.callShared(ctx, whole)
	if fault == "" {
		result.Findings, result.Remarks, result.Hosts = answer.Findings, answer.Remarks, answer.Hosts
	} else {
		result = d.isolate(ctx, whole, fault)
	}
	d.batches.Add(1)
	d.subjects.Add(uint64(whole.count()))
	d.failures.Add(uint64(len(result.Failed)))
	return result
}

func (d *Detector) callShared(ctx context.Context, w work) (_ *plugin.Judgement, fault string) {
	if d.slots.Acquire(ctx, 1) != nil {
		return nil, Cancelled
	}
	defer d.slots.Release(1)
	return d.call(ctx, w)
}

// call makes one attempt. The fault is empty if it succeeds, or else a Failure's Reason.
func (d *Detector) call(ctx context.Context, w work) (answer *plugin.Judgement, fault string) {
	fault = d.attempt(ctx, w, w.allowance(d.deadline), func(call context.Context, p *process, offered *plugin.Batch) (err error) {
		if answer, err = p.detector.Judge(call, offered); err != nil {
			return err
		}
		return admit(answer, w.batch, p.description)
	})
	return answer, fault
}

// attempt runs an exchange about w with a live process.
func (d *Detector) attempt(ctx context.Context, w work, allowance time.Duration, talk exchange) (fault string) {
	process, fault := d.supervisor.running(ctx)
	if fault != "" {
		return fault
	}
	// A detector may serve its calls in turn, so this one also gets the time of those before it.
	limit := time.Duration(d.allowed.Add(int64(allowance)))
	defer d.allowed.Add(-int64(allowance))

	began := time.Now()
	fault = process.run(ctx, w, limit, talk)
	d.busy.Add(int64(time.Since(began)))
	if fault == "" {
		d.supervisor.succeeded()
	}
	return fault
}

// Up reports whether the detector is in service. One whose process died is, until it fails to start again or has to rest.
func (d *Detector) Up() bool { return d.supervisor.up() }

// Stats returns the counters so far.
func (d *Detector) Stats() Stats {
	return Stats{
		Batches:  d.batches.Load(),
		Subjects: d.subjects.Load(),
		Failures: d.failures.Load(),
		Restarts: d.supervisor.restarts.Load(),
		Busy:     time.Duration(d.busy.Load()),
	}
}

// Close ends the process and waits for it. Calls in progress and later ones fail as Unavailable.
// It may be called again, and always returns nil.
func (d *Detector) Close() error {
	d.supervisor.close()
	return nil
}
