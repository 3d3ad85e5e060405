package pipeline

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"weir/detectors/host"
	"weir/reassembly"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/inspect"
	"weir/sensor/keylog"
	"weir/sensor/tally"
)

const (
	// quietWait is how often a link without traffic moves the clock. It is longer than a ring keeps frames back.
	quietWait       = 25 * time.Millisecond
	publishInterval = 100 * time.Millisecond
)

// Live describes one run on a wire. Its methods are safe for concurrent use.
type Live struct {
	Config *config.Config
	// Judges are those to begin with. The run takes them away, and closes them and those that replace them.
	Judges *Judges
	Wire   Wire
	// Bypass may be nil, and Inline is for a passive sensor.
	Bypass reassembly.Bypass
	Inline *Inline

	Events, Health Log
	StatsInterval  time.Duration
	// Ready, if set, is called when frames are about to be read.
	Ready func()
	// Warn gets lines for the user, possibly from several goroutines at once.
	Warn func(line string)

	// chunks has all the workers' output. Each ends its own with nil.
	chunks  chan *chunk
	beats   atomic.Uint64
	blocked blockedDownloads
	// clockSet is how far the wire's clock has been set since the start.
	clockSet atomic.Int64

	mutex sync.Mutex
	// startedAt is started by the wire's clock.
	started   time.Time
	startedAt int64
	latest    *Judges
	pending   *Judges
	ended     bool
	published []published
	backlog   float64
	queued    int
	retiring  sync.WaitGroup
}

// published is a goroutine's counts at some recent time.
type published struct {
	tally    tally.Tally
	shedding inspect.Shedding
}

// Snapshot is the state of a live run, a tenth of a second ago at most.
type Snapshot struct {
	tally.Tally
	// Backlog is how full the kernel's ring is, and Queued how many blocks are with the workers.
	Backlog   float64
	Queued    int
	Shedding  inspect.Shedding
	Detectors []*host.Detector
}

// Run judges what the wire brings until ctx ends, and then all that it has read.
func (l *Live) Run(ctx context.Context) (*Report, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	workers := l.Config.WorkerCount()
	l.mutex.Lock()
	l.started, l.startedAt, l.latest, l.published = time.Now(), l.Wire.Now(), l.Judges, make([]published, workers+2)
	l.mutex.Unlock()
	defer l.end()
	keys, err := keylog.Open(l.Config.KeyLogs, true, l.Warn)
	if err != nil {
		return nil, err
	}
	defer keys.Close()
	l.chunks, l.blocked = make(chan *chunk, workers*(chunksPerWorker+1)), newBlockedDownloads()
	s := &stages{config: l.Config, judges: l.Judges, live: l}
	if err := s.prepare(newFeeder(l.Config, workers, liveBlocks, keys), &Progress{}); err != nil {
		return nil, err
	}
	if err := s.watchHosts(l.statePath(), l.Warn); err != nil {
		return nil, err
	}
	// The first judges must not stay in memory when a reload has replaced them.
	s.judges, l.Judges = nil, nil
	if s.merger.events, s.merger.health, s.merger.stop = l.Events, l.Health, stop; l.Ready != nil {
		l.Ready()
	}
	report, err := s.run(ctx, func() error { return l.feed(ctx, s) }, func() { l.merge(s) })
	l.complete(&report.Tally)
	s.writeTotals(&report.Tally, l.Current())
	return report, errors.Join(err, l.Events.Flush(), l.Health.Flush())
}

func (l *Live) end() {
	l.mutex.Lock()
	l.ended = true
	l.mutex.Unlock()
	if l.latest.Close(); l.pending != nil {
		l.pending.Close()
	}
	l.retiring.Wait()
}

func (l *Live) feed(ctx context.Context, s *stages) (err error) {
	f := s.feeder
	var out Forwarder
	if f.inline = l.Inline != nil; f.inline {
		out = l.Inline.NewForwarder()
	}
	for published := time.Duration(0); ctx.Err() == nil && err == nil; {
		f.takeBlock()
		b := f.block
		b.frames, b.release, err = l.Wire.Read(b.frames, quietWait)
		now, elapsed := l.readClock()
		if len(b.frames) == 0 {
			b.reached = now
			f.clock.overlookJump(now, elapsed)
			f.tick(now)
		} else {
			b.reached = b.frames[len(b.frames)-1].Time
		}
		for i := range b.frames {
			f.clock.overlookJump(b.frames[i].Time, elapsed)
			if decoded := f.addFrame(&b.frames[i], int32(i)); f.inline {
				f.forward(&b.frames[i], decoded, out)
			}
		}
		if b.backlog = l.Wire.Backlog(); out != nil {
			out.Flush()
		}
		if elapsed-published >= publishInterval {
			published, b.judges = elapsed, l.exchange(s, b.backlog)
			l.publish(len(s.workers), &f.tally, 0)
		}
		f.sendBlock()
	}
	return err
}

// exchange publishes the state of the queues, and returns the judges that are to take over, if any.
func (l *Live) exchange(s *stages, backlog float64) *Judges {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.backlog, l.queued = backlog, liveBlocks-1-len(s.feeder.free)
	old, next := l.latest, l.pending
	if next == nil {
		return nil
	}
	l.latest, l.pending = next, nil
	next.users.Add(len(s.workers))
	s.merger.gate.Store(next.gate)
	keepListed(l.blocked, next)
	l.retiring.Go(func() {
		old.users.Wait()
		old.Close()
	})
	return next
}

// Reload makes judges take over within a tenth of a second, between two packets.
func (l *Live) Reload(judges *Judges) {
	l.mutex.Lock()
	unused := judges
	if !l.ended {
		unused, l.pending = l.pending, judges
	}
	if l.mutex.Unlock(); unused != nil {
		unused.Close()
	}
}

// Current returns the judges in charge.
func (l *Live) Current() *Judges {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.latest == nil {
		return l.Judges
	}
	return l.latest
}

// Beats advances whenever every worker has finished a block, which on a quiet link is 40 times a second.
func (l *Live) Beats() uint64 { return l.beats.Load() }

func (l *Live) merge(s *stages) {
	m, workers := s.merger, len(s.workers)
	stats := time.NewTicker(l.StatsInterval)
	defer stats.Stop()
	var judged <-chan judgedWindow
	if m.hosts != nil {
		defer m.hosts.judgeAside()()
		judged = m.hosts.judged
	}
	var before tally.Tally
	for running := workers; running > 0; {
		select {
		case c := <-l.chunks:
			if c == nil {
				running--
				continue
			}
			alerts := m.progress.Alerts.Load()
			for i := range c.lines {
				m.write(c, i)
			}
			if c.spare <- c; m.progress.Alerts.Load() != alerts {
				l.publish(workers+1, &m.tally, 0)
			}
		case window := <-judged:
			m.hosts.write(window)
			l.publish(workers+1, &m.tally, 0)
		case <-stats.C:
			now := l.Snapshot().Tally
			s.writeTotals(&now, l.Current())
			var interval eve.Encoder
			interval.HealthInterval(&before, &now)
			m.health.Append(interval.Text)
			before = now
		}
		if len(l.chunks) == 0 {
			m.flush()
		}
	}
}

func (l *Live) publish(slot int, t *tally.Tally, shedding inspect.Shedding) {
	copied := published{shedding: shedding}
	copied.tally.Add(t)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.published[slot] = copied
}

// Snapshot may be called at any time.
func (l *Live) Snapshot() *Snapshot {
	s := &Snapshot{Detectors: l.Current().Inspector.Detectors()}
	l.complete(&s.Tally)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	s.Backlog, s.Queued = l.backlog, l.queued
	for i := range l.published {
		s.Add(&l.published[i].tally)
		s.Shedding = max(s.Shedding, l.published[i].shedding)
	}
	return s
}

// complete adds what only the kernel and the clock know.
func (l *Live) complete(t *tally.Tally) {
	t.Counts[tally.KernelPackets], t.Counts[tally.KernelDrops] = l.Wire.Counts()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	t.First, t.Last, t.Live, t.Inline = l.startedAt, l.Wire.Now(), true, l.Inline != nil
	t.ClockSet = time.Duration(l.clockSet.Load())
}
