// Package pipeline runs packets through reassembly and the detectors, and writes the events.
//
//	feeder ─► worker × N ─► merger
//
// The feeder decodes blocks of frames, numbers each packet and clock tick as a step, and shards
// packets by flow (feeder.go). A worker owns its flows, and renders what they yield at once unless
// it needs a verdict. That waits in a round, which the detectors judge while the worker goes on
// (worker.go, observer.go, round.go, renderer.go). The merger applies what spans flows to the
// workers' lines (merger.go), and workers take turns at the little state that they share (turns.go).
// The merger also sums up what each home host does (metering.go, hosts.go).
//
// A Replay loses nothing: a full queue makes its writer wait, and lines are merged in step order,
// so the log is the same, byte for byte, for any number of workers (ordered.go). A Live run waits
// for nothing: verdicts are written as they come, and work is shed instead (prompt.go). Inline, each
// worker also forwards or holds its packets (gate.go).
package pipeline

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"weir/reassembly/oddity"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/store"
	"weir/sensor/tally"
)

// The sizes of the queues.
const (
	blockSize = 512 << 10
	// A replay reads far ahead, so that one worker can go on while another waits for a verdict.
	// Live, the kernel's ring does that.
	replayBlocks = 16
	liveBlocks   = 8

	// A round is judged when it is full, or else after roundDelay. Each costs a call to
	// every detector, so they must not be small.
	roundText     = 1 << 20
	roundDeferred = 2048
	roundHeld     = 4 << 20
	roundDelay    = 20 * time.Millisecond
	// roundsInFlight keeps the detectors busy. A live run lets up to maxRoundsInFlight full ones queue.
	roundsInFlight    = 2
	maxRoundsInFlight = 16

	// chunksPerWorker includes one for the open round and each round in flight.
	chunksPerWorker = roundsInFlight + 3
)

// queueSize shrinks a queue, to as little as a quarter, under a budget too small to leave room for it when it is full.
func queueSize(full int, c *config.Config) int {
	const roomy = 384 << 20
	return max(int(int64(full)*min(int64(c.Memory), roomy)/roomy), full/4)
}

// HeapLimit is the memory that a run needs at most: the budget, the queues, and room
// for garbage. Without it the collector would let the heap grow to twice what is in use.
func HeapLimit(c *config.Config) int64 {
	const fixed, perWorker = 64 << 20, 32 << 20
	return int64(c.Memory) + int64(c.Memory)/4 + fixed + perWorker*int64(c.WorkerCount())
}

// Progress may be read while a replay runs.
type Progress struct {
	// Bytes counts what was read from the capture files.
	Bytes, Packets, Alerts atomic.Int64
}

// Report is what a run saw.
type Report struct {
	tally.Tally
	// Groups holds the alerts by signature, in the order in which they first came.
	Groups []*AlertGroup
	// Hosts counts those whose behaviour is watched, and LearntHosts those of them that may raise an alert.
	Hosts, LearntHosts int
}

// stages is what all of a run's goroutines share.
type stages struct {
	config *config.Config
	judges *Judges
	store  *store.Store
	// live is nil in a replay.
	live *Live

	feeder  *feeder
	workers []*worker
	turns   *turns
	merger  *merger
}

// prepare makes the stages. The merger has no logs yet.
func (s *stages) prepare(in *feeder, progress *Progress) (err error) {
	if err := os.MkdirAll(s.config.LogDir, 0o750); err != nil {
		return err
	}
	s.store = store.New(filepath.Join(s.config.LogDir, "filestore"))
	if s.config.Files.Store != config.StoreNone {
		if err := s.store.Prepare(); err != nil {
			return err
		}
	}
	s.feeder, s.turns, s.merger = in, newTurns(len(in.queues)), newMerger(s.config.Alerts, s.judges, progress)
	for shard := range in.queues {
		s.workers = append(s.workers, newWorker(s, shard))
	}
	return nil
}

// run returns when feed has, and all that it read is written.
func (s *stages) run(ctx context.Context, feed func() error, merge func()) (*Report, error) {
	var running sync.WaitGroup
	for _, w := range s.workers {
		running.Go(func() { w.run(context.WithoutCancel(ctx)) })
	}
	running.Go(merge)
	err := feed()
	s.feeder.finish()
	running.Wait()

	report := &Report{Tally: s.feeder.tally, Groups: s.merger.groups}
	report.Add(&s.merger.tally)
	for _, w := range s.workers {
		report.Add(&w.tally)
	}
	if s.merger.hosts != nil {
		s.merger.hosts.finish(report)
	}
	if unjoined := s.feeder.shared.Close(); unjoined > 0 {
		report.Oddity(string(oddity.RangesUnjoined), unjoined)
	}
	return report, err
}

// writeTotals adds a stats event to one log, and the counts that it has no place for to the other.
func (s *stages) writeTotals(t *tally.Tally, judges *Judges) {
	var stats, totals eve.Encoder
	if s.config.Logs("stats") {
		stats.Stats(t)
		s.merger.events.Append(stats.Text)
	}
	totals.HealthTotals(t, judges.Inspector.Detectors())
	s.merger.health.Append(totals.Text)
}
