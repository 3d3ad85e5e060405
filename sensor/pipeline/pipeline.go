// Package pipeline runs captures through reassembly and the detectors, and writes the events.
//
//	feeder ─► worker × N ─► merger
//
// The feeder reads and decodes blocks of packets, numbers each packet and clock tick as a
// step, and shards packets by flow (feeder.go). A worker owns its flows, and renders what
// they yield at once unless it needs a verdict. That waits in a round, which the detectors
// judge while the worker goes on with the next (worker.go, round.go, renderer.go). The merger
// puts the workers' lines in step order, and only then applies what spans flows (merger.go).
// So the log is the same, byte for byte, for any number of workers. A full queue makes its
// writer wait.
package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/inspect"
	"weir/sensor/store"
	"weir/sensor/tally"
)

// The sizes of the queues.
const (
	blockSize      = 512 << 10
	blocksInFlight = 8

	// A round is judged when it is full, or else after roundDelay. Each costs a call to
	// every detector, so they must not be small.
	roundText      = 1 << 20
	roundDeferred  = 2048
	roundHeld      = 4 << 20
	roundDelay     = 20 * time.Millisecond
	roundsInFlight = 2

	// chunksPerWorker includes one for the open round and each round in flight.
	chunksPerWorker = roundsInFlight + 3
)

// HeapLimit is the memory that a replay needs at most: the budget, the queues, and room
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

// Report is what a replay saw.
type Report struct {
	tally.Tally
	// Groups holds the alerts by signature, in the order in which they first came.
	Groups []*AlertGroup
}

// Replay describes one run.
type Replay struct {
	Sources   []capture.Source
	Config    *config.Config
	Inspector *inspect.Inspector
	Progress  Progress
	// Warn gets lines for the user, possibly from several goroutines at once.
	Warn func(line string)

	store *store.Store
}

// Run replays the captures. When ctx ends it stops reading, and still judges and
// writes all that it has read.
func (r *Replay) Run(ctx context.Context) (*Report, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out, err := r.openOutputs(stop)
	if err != nil {
		return nil, err
	}
	workers := make([]*worker, r.Config.WorkerCount())
	in := newFeeder(r.Config, len(workers), &r.Progress, r.Warn)
	var running sync.WaitGroup
	for i := range workers {
		workers[i] = newWorker(r, in, i)
		running.Go(func() { workers[i].run(context.WithoutCancel(ctx)) })
	}
	running.Go(func() { out.run(workers) })
	readErr := in.run(ctx, r.Sources)
	running.Wait()

	report := &Report{Tally: in.tally, Groups: out.groups}
	report.Add(&out.tally)
	for _, w := range workers {
		report.Add(&w.tally)
	}
	return report, errors.Join(readErr, r.closeOutputs(out, report))
}

func (r *Replay) openOutputs(stop func()) (out *merger, err error) {
	folder := r.Config.LogDir
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return nil, err
	}
	if r.Config.Files.Store != config.StoreNone {
		if r.store, err = store.Open(filepath.Join(folder, "filestore")); err != nil {
			return nil, err
		}
	}
	out = newMerger(r.Config.Alerts, &r.Progress, stop)
	if out.events, err = eve.OpenLog(filepath.Join(folder, "eve.json")); err != nil {
		return nil, err
	}
	if out.health, err = eve.OpenLog(filepath.Join(folder, "health.json")); err != nil {
		return nil, errors.Join(err, out.events.Close())
	}
	return out, nil
}

func (r *Replay) closeOutputs(out *merger, report *Report) error {
	var stats, totals eve.Encoder
	if r.Config.Logs("stats") {
		stats.Stats(&report.Tally)
		out.events.Append(stats.Text)
	}
	totals.HealthTotals(&report.Tally, r.Inspector.Detectors())
	out.health.Append(totals.Text)
	eventsErr, healthErr := out.events.Close(), out.health.Close()
	if eventsErr != nil {
		return eventsErr
	}
	return healthErr
}
