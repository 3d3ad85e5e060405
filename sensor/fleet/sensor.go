package fleet

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"weir/detectors/judge"
	"weir/sensor/config"
	"weir/sensor/fleet/events"
	"weir/sensor/fleet/policy"
	"weir/sensor/fleet/work"
	"weir/sensor/pipeline"
)

// Mode says how much of a hurry a sensor is in.
type Mode int

// The modes.
const (
	Replay Mode = iota
	Live
	Inline
)

// patience bounds how long a sensor on the wire waits for NATS before it captures, and for its spool at the end.
func (m Mode) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	if m == Replay {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, 5*time.Second)
}

func (m Mode) limits(c *config.Config) work.Limits {
	// Both stay below the points at which the pipeline would shed work that the sensor can do itself.
	live := work.Limits{Files: 5 * time.Second, Values: 400 * time.Millisecond, Calls: 4 * c.WorkerCount()}
	switch m {
	case Live:
		return live
	case Inline:
		// The rest of the deadline is for the sensor's own detector.
		share := c.Inline.VerdictDeadline / 4
		return work.Limits{Files: min(live.Files, share), Values: min(live.Values, share), Calls: live.Calls}
	}
	return work.Limits{Files: 30 * time.Second, Values: 30 * time.Second}
}

// Sensor is a sensor's place in a fleet. A nil Sensor is one that stands alone: its methods do what they would without NATS.
type Sensor struct {
	member
	mode           Mode
	events, health *outlet
	// client is nil if nothing may leave the sensor to be judged.
	client *work.Client
}

// Join returns nil if c names no server. One that is away is no error. changed is called, from any
// goroutine, when OpenJudges would give other judges than before.
func Join(ctx context.Context, c *config.Config, mode Mode, changed func(), warn func(line string)) (_ *Sensor, err error) {
	if c.Fleet.URL == "" {
		return nil, nil
	}
	waiting, stop := mode.patience(ctx)
	defer stop()
	s, err := joinToSend(waiting, c, mode, "this sensor judges alone and spools its events", warn)
	if err != nil {
		return nil, err
	}
	if c.Fleet.Delegate {
		s.client = work.NewClient(waiting, s.link, mode.limits(c), warn)
	}
	if err := s.follow(waiting, func(item policy.Item) bool { return !item.WorkersOnly }, changed); err != nil {
		s.Close(ctx)
		return nil, err
	}
	return s, nil
}

func joinToSend(waiting context.Context, c *config.Config, mode Mode, meanwhile string, warn func(string)) (_ *Sensor, err error) {
	s := &Sensor{member: member{warn: warn}, mode: mode}
	if err := s.claim(c.LogDir, "sensor"); err != nil {
		return nil, err
	}
	if err = s.connect(waiting, &c.Fleet, meanwhile); err == nil {
		err = s.openOutlets(c)
	}
	if err != nil {
		s.leave()
		return nil, err
	}
	return s, nil
}

// Send publishes what sensors have left in the spool of c's log folder, and returns the counts.
func Send(ctx context.Context, c *config.Config, warn func(line string)) (Counts, error) {
	s, err := joinToSend(ctx, c, Replay, "events cannot be sent", warn)
	if err != nil {
		return Counts{}, err
	}
	s.Close(ctx)
	return *s.Counts(), nil
}

// OpenJudges is [pipeline.OpenJudges] with what is published, and with the workers.
func (s *Sensor) OpenJudges(ctx context.Context, own *config.Config, warn func(line string)) (*pipeline.Judges, error) {
	if s == nil {
		return pipeline.OpenJudges(ctx, own, warn)
	}
	return policy.Open(s.mirror, own, func(c *config.Config) (*pipeline.Judges, error) {
		judges, err := pipeline.OpenJudges(ctx, c, warn)
		if err == nil && s.client != nil {
			judges.Inspector.Reseat(func(local []judge.Detector) []judge.Detector { return s.client.Seat(local, &c.Detectors) })
		}
		return judges, err
	})
}

// Tee returns logs that write to the given ones and to the fleet's stream.
func (s *Sensor) Tee(events, health pipeline.Log) (_, _ pipeline.Log) {
	if s == nil {
		return events, health
	}
	return tee{events, s.events}, tee{health, s.health}
}

// Close sends the spool, while NATS is there and ctx lasts. It may be called again.
func (s *Sensor) Close(ctx context.Context) {
	if s == nil {
		return
	}
	ctx, cancel := s.mode.patience(ctx)
	defer cancel()
	s.events.close(ctx)
	s.health.close(ctx)
	if s.client != nil {
		s.client.Close()
	}
	s.leave()
}

// Counts is the state of a sensor's part in a fleet.
type Counts struct {
	Connected      bool
	Events, Health events.Counts
	Work           work.Counts
	Workers        int
	// Items counts the published items that are in use, and FailedItems those that could not be taken over.
	Items, FailedItems int
}

// Counts may be called at any time. It returns nil for a sensor that stands alone.
func (s *Sensor) Counts() *Counts {
	if s == nil {
		return nil
	}
	c := &Counts{Connected: s.link.Session() != nil, Events: s.events.counts(), Health: s.health.counts()}
	if s.client != nil {
		c.Work, c.Workers = s.client.Counts(), s.client.Workers()
	}
	if s.mirror != nil {
		c.Items, c.FailedItems = s.mirror.Items()
	}
	return c
}

// Spooled returns the bytes that wait for the stream.
func (c *Counts) Spooled() uint64 { return c.Events.SpooledBytes + c.Health.SpooledBytes }

// Summarise adds the fleet's lines to a run's summary. c may be nil.
func (c *Counts) Summarise(out io.Writer) {
	if c == nil {
		return
	}
	fmt.Fprintf(out, "Events sent to the fleet: %d (%s).\n", c.Events.SentLines, humanize.Bytes(c.Events.SentBytes))
	if w := c.Work; w != (work.Counts{}) {
		fmt.Fprintf(out, "Files judged by workers: %d, known to the fleet: %d, judged here: %d.\n", w.WorkerFiles, w.SharedFiles, w.LocalFiles)
		fmt.Fprintf(out, "Doubtful values judged by workers: %d, here: %d. Sent to workers: %s.\n", w.WorkerValues, w.LocalValues, humanize.Bytes(w.SentBytes))
	}
	if c.Items+c.FailedItems > 0 {
		fmt.Fprintf(out, "Published items in use: %d, not taken over: %d.\n", c.Items, c.FailedItems)
	}
	if waiting := c.Spooled(); waiting > 0 {
		fmt.Fprintf(out, "%s of events wait in the spool, for the next run with this log folder or for weir fleet send.\n", humanize.Bytes(waiting))
	}
	if dropped := c.Events.DroppedLines + c.Health.DroppedLines; dropped > 0 {
		fmt.Fprintf(out, "%d events are missing from the fleet's stream, because the spool could not take them.\n", dropped)
	}
}
