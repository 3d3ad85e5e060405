package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"weir/reassembly/packet"
	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/keylog"
	"weir/sensor/tally"
)

// The oddities of capture files.
const (
	CaptureCutShort = "capture.cut_short"
	CaptureDamaged  = "capture.damaged"
)

// Replay describes one run over capture files.
type Replay struct {
	Sources  []capture.Source
	Config   *config.Config
	Judges   *Judges
	Progress Progress
	// State, if set, is a file that carries what is learnt of hosts from one replay to the next.
	State string
	// Tee, if set, returns what is written to in the place of the two log files.
	Tee func(events, health Log) (Log, Log)
	// Warn gets lines for the user, possibly from several goroutines at once.
	Warn func(line string)
}

// Run replays the captures. When ctx ends it stops reading, and still judges and
// writes all that it has read.
func (r *Replay) Run(ctx context.Context) (*Report, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	piped := slices.ContainsFunc(r.Sources, func(s capture.Source) bool { return s.Path == capture.StandardInput })
	keys, err := keylog.Open(r.Config.KeyLogs, piped, r.Warn)
	if err != nil {
		return nil, err
	}
	defer keys.Close()
	reader := &captureReader{feeder: newFeeder(r.Config, r.Config.WorkerCount(), queueSize(replayBlocks, r.Config), keys), progress: &r.Progress, warn: r.Warn}
	reader.locate = reader.position
	s := &stages{config: r.Config, judges: r.Judges}
	if err := s.prepare(reader.feeder, &r.Progress); err != nil {
		return nil, err
	}
	if err := s.watchHosts(r.State, r.Warn); err != nil {
		return nil, err
	}
	events, err := eve.OpenLog(filepath.Join(r.Config.LogDir, "eve.json"))
	if err != nil {
		return nil, err
	}
	health, err := eve.OpenLog(filepath.Join(r.Config.LogDir, "health.json"))
	if err != nil {
		return nil, errors.Join(err, events.Close())
	}
	if s.merger.events, s.merger.health, s.merger.stop = events, health, stop; r.Tee != nil {
		s.merger.events, s.merger.health = r.Tee(events, health)
	}
	report, readErr := s.run(ctx, func() error { return reader.run(ctx, r.Sources) }, func() { s.merger.mergeInOrder(s.workers) })
	s.writeTotals(&report.Tally, r.Judges)
	writeErr := events.Close()
	if err := health.Close(); writeErr == nil {
		writeErr = err
	}
	return report, errors.Join(readErr, writeErr)
}

// captureReader feeds from capture files.
type captureReader struct {
	*feeder
	progress *Progress
	warn     func(string)

	mutex  sync.Mutex
	starts []captureStart
}

type captureStart struct {
	path          string
	packetsBefore uint64
}

func (r *captureReader) run(ctx context.Context, sources []capture.Source) (err error) {
	for _, source := range sources {
		if err == nil && ctx.Err() == nil {
			err = r.read(ctx, source)
		}
	}
	return err
}

func (r *captureReader) read(ctx context.Context, source capture.Source) error {
	reader, err := source.Open(ctx, &r.progress.Bytes)
	if err != nil {
		return err
	}
	defer reader.Close()
	before := r.tally.Counts[tally.Packets]
	r.mutex.Lock()
	r.starts = append(r.starts, captureStart{source.Path, before})
	r.mutex.Unlock()

	reader.OnSecrets = func(text []byte, framesBefore int) {
		r.keys.Add(text, r.tally.Counts[tally.Packets]+uint64(framesBefore))
	}
	for atStart := true; err == nil; {
		if r.takeBlock(); r.block.data == nil {
			r.block.data = make([]byte, blockSize)
		}
		var frames []packet.Frame
		if frames, err = reader.ReadBlock(r.block.data); atStart && len(frames) > 0 {
			if atStart = false; r.clock.beginCapture(frames[0].Time) {
				r.flush()
			}
		}
		for i := range frames {
			frame := &frames[i]
			frame.Time = r.clock.plausible(frame.Time, frames[min(i+1, len(frames)-1)].Time)
			r.addFrame(frame, noFrame)
		}
		r.sendBlock()
		r.progress.Packets.Store(int64(r.tally.Counts[tally.Packets]))
	}
	name := CaptureDamaged
	switch {
	case errors.Is(err, io.EOF) || ctx.Err() != nil:
		return nil
	case errors.Is(err, capture.ErrCutShort):
		name = CaptureCutShort
	case !errors.Is(err, capture.ErrDamaged):
		return err
	}
	r.tally.Oddity(name, 1)
	r.warn(fmt.Sprintf("%s: %v; the %d packets before that were read", source.Path, err, r.tally.Counts[tally.Packets]-before))
	return nil
}

// position finds a packet by its serial. It is safe for concurrent use.
func (r *captureReader) position(serial uint64) eve.Position {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	start := r.starts[sort.Search(len(r.starts), func(i int) bool { return r.starts[i].packetsBefore >= serial })-1]
	return eve.Position{Capture: start.path, Packet: serial - start.packetsBefore}
}
