package host

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"weir/detectors/plugin"
)

const (
	// After this many strikes with no success between them, the detector rests.
	strikesToRest = 96
	// After a rest, this many are enough.
	strikesOnProbation = 16
	// The strikes for a process that does not start.
	startStrikes = 32

	// A restart may take this many times as long as the start before it.
	slowerStart = 20
	// A restart waits this long for each strike.
	pausePerStrike = time.Millisecond
	// Rests double from the first to the longest.
	firstRest   = time.Second
	longestRest = 5 * time.Minute
)

// supervisor keeps one process running, or knows that it is not worth trying.
type supervisor struct {
	spec Spec
	log  *logger
	// life ends when the detector is closed.
	life context.Context
	end  context.CancelFunc

	description atomic.Pointer[plugin.Description]
	restarts    atomic.Uint64

	mu         sync.Mutex
	process    *process      // the latest, alive or not; nil before a deferred start
	restarting chan struct{} // not nil during a restart; closed at its end
	strikes    int           // since the last success
	rest       time.Duration // the latest since the last success
	restUntil  time.Time
}

func newSupervisor(spec Spec, log *logger) *supervisor {
	s := &supervisor{spec: spec, log: log}
	s.life, s.end = context.WithCancel(context.Background())
	s.description.Store(spec.Deferred)
	return s
}

// running returns a live process, waiting for a restart if need be, or Unavailable or Cancelled.
func (s *supervisor) running(ctx context.Context) (_ *process, fault string) {
	for {
		process, restarted := s.current()
		switch {
		case process != nil:
			return process, ""
		case restarted == nil:
			return nil, Unavailable
		}
		select {
		case <-restarted:
		case <-ctx.Done():
			return nil, Cancelled
		}
	}
}

// current returns a live process, or a channel that closes when it is worth asking again, or neither.
func (s *supervisor) current() (*process, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil || time.Now().Before(s.restUntil) {
		return nil, nil
	}
	if s.process.alive() {
		return s.process, nil
	}
	if s.restarting == nil {
		s.restarting = make(chan struct{})
		go s.restart(s.process, time.Duration(s.strikes)*pausePerStrike)
	}
	return nil, s.restarting
}

func (s *supervisor) up() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.life.Err() == nil && !time.Now().Before(s.restUntil) && (s.process.alive() || s.strikes < startStrikes)
}

func (s *supervisor) restart(old *process, pause time.Duration) {
	old.stop()
	time.Sleep(pause)
	// Subjects wait meanwhile, so a start that hangs is given up as soon as it can be told from a slow one.
	patience := startTimeout
	if old != nil {
		patience = min(patience, max(cmp.Or(s.spec.Deadline, DefaultDeadline), slowerStart*old.tookToStart.Round(time.Millisecond)))
	}
	next, err := s.startSame(s.description.Load(), patience)

	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.restarting)
	s.restarting = nil
	switch {
	case err == nil:
		s.process = next
		s.description.Store(next.description)
		if old != nil {
			s.restarts.Add(1)
			s.log.printf("started again after: %s", old.ending())
		}
	case s.life.Err() == nil:
		s.log.printf("did not start again: %v", err)
		if errors.Is(err, errSlowStart) {
			s.strike(strikesToRest, patience)
		} else {
			s.strike(startStrikes, firstRest)
		}
	}
}

// startSame starts a process, and refuses it if the sensor's routes and alerts no longer fit it.
func (s *supervisor) startSame(before *plugin.Description, patience time.Duration) (*process, error) {
	next, err := startProcess(s.life, s.spec, s.log, patience)
	if err != nil {
		return nil, err
	}
	expected := proto.CloneOf(before)
	expected.Model = next.description.Model
	for i := range min(len(expected.Parts), len(next.description.Parts)) {
		expected.Parts[i].Model = next.description.Parts[i].Model
	}
	if !proto.Equal(expected, next.description) {
		next.stop()
		return nil, errors.New("its description has changed: restart the sensor")
	}
	return next, nil
}

func (s *supervisor) succeeded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rest > 0 {
		s.log.announce("available again")
	}
	s.strikes, s.rest = 0, 0
}

// failed notes the fault of a call that had the process to itself.
func (s *supervisor) failed(fault string) {
	shortest := firstRest
	if fault == Timeout {
		// Otherwise a replay would spend most of its time waiting for the next hang.
		shortest = max(shortest, 2*cmp.Or(s.spec.Deadline, DefaultDeadline))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.strike(strikes[fault], shortest)
}

// strike counts strikes, and begins a rest of at least shortest if they reach the limit. mu is held.
func (s *supervisor) strike(count int, shortest time.Duration) {
	s.strikes += count
	if s.strikes < strikesToRest {
		return
	}
	s.strikes = strikesToRest - strikesOnProbation
	s.rest = min(max(2*s.rest, shortest), longestRest)
	s.restUntil = time.Now().Add(s.rest)
	if s.process != nil {
		s.process.kill("too many failures")
	}
	s.log.announce("fails on everything: unavailable for " + s.rest.String())
}

func (s *supervisor) close() {
	s.end()
	s.mu.Lock()
	if restarted := s.restarting; restarted != nil {
		s.mu.Unlock()
		<-restarted
		s.mu.Lock()
	}
	last := s.process
	s.mu.Unlock()
	last.stop()
}
