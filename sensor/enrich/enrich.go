// Package enrich judges what Suricata logs and stores, and writes weir's alerts with Suricata's flow_id.
package enrich

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"weir/reassembly/carve"
	"weir/rules/verdict"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/follow"
	"weir/sensor/inspect"
	"weir/sensor/store"
	"weir/sensor/tally"
)

const (
	// Without alerts the position is saved only this often, since to judge those events again changes nothing.
	saveInterval = 5 * time.Second
	// Each save waits for the disk. So while the log has more, alerts gather for this long or up to this size.
	gatherTime, gatherSize = 250 * time.Millisecond, 2 << 20
)

// Run follows one of Suricata's logs.
type Run struct {
	Config    *config.Config
	Inspector *inspect.Inspector
	// Events is Suricata's eve.json, and FileStore its file store.
	Events, FileStore string
	// Once ends the run at the log's present end.
	Once bool
	// Ready is called when the run has begun.
	Ready func()
	Warn  func(line string)

	// Tally may be read when the run has ended.
	Tally tally.Tally

	ledger  *ledger
	batch   *inspect.Batch
	limiter *verdict.Limiter
	carver  *carve.Carver
	wanted  func(mediaType string) bool
	warned  bool

	cases          []*inquiry
	held           int
	alerts, health eve.Encoder
}

// Run judges events until ctx ends. It goes on from where the last run with the same log folder stopped.
func (r *Run) Run(ctx context.Context) (err error) {
	if err := r.prepare(); err != nil {
		return err
	}
	defer r.ledger.close()
	ctx, stop := context.WithCancel(ctx)
	stretches, judged := make(chan stretch, 1), r.ledger.Position
	go r.read(ctx, judged, stretches)
	defer func() {
		stop()
		for range stretches {
			continue // until the reader has ended
		}
	}()
	r.Ready()

	var saved, totalled time.Time
	for s := range stretches {
		if s.err != nil {
			return errors.Join(s.err, r.commit(judged, true))
		}
		if r.judge(context.WithoutCancel(ctx), s); s.end != nil {
			judged = *s.end
		}
		waiting := len(r.alerts.Text) + len(r.health.Text)
		totals := judged != r.ledger.Position && time.Since(totalled) >= saveInterval
		if totals || waiting >= gatherSize || len(r.alerts.Text) > 0 && (s.end == nil || time.Since(saved) >= gatherTime) {
			if err := r.commit(judged, totals); err != nil {
				return err
			}
			if saved = time.Now(); totals {
				totalled = saved
			}
		}
	}
	return r.commit(judged, true)
}

func (r *Run) prepare() (err error) {
	folder := r.Config.LogDir
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	theirs, err := os.Stat(filepath.Dir(r.Events))
	if err != nil {
		return err
	}
	if ours, err := os.Stat(folder); err == nil && os.SameFile(ours, theirs) {
		return fmt.Errorf("%s is Suricata's own log folder; give weir another with -l", folder)
	}
	if _, err := os.Stat(r.Events); err != nil && r.Once {
		return err
	} else if err != nil {
		r.Warn("waiting for " + r.Events)
	}
	options := r.Inspector.CarveOptions(store.Disk(folder))
	r.wanted, options.Keep = options.Keep, nil
	r.carver, r.batch = carve.New(options), r.Inspector.NewBatch()
	r.limiter = verdict.NewLimiter(r.Config.Alerts.RepeatLimit, r.Config.Alerts.RepeatWindow)
	r.Tally = tally.Tally{Live: true, First: time.Now().UnixNano()}
	r.ledger, err = openLedger(folder, r.Warn)
	return err
}

func (r *Run) commit(to follow.Position, totals bool) error {
	if err := r.ledger.commit(to, r.alerts.Text); err != nil {
		return err
	}
	if r.Tally.Last = time.Now().UnixNano(); totals {
		r.health.HealthTotals(&r.Tally, r.Inspector.Detectors())
	}
	health := r.health.Text
	if r.alerts.Text, r.health.Text = r.alerts.Text[:0], health[:0]; len(health) == 0 {
		return nil
	}
	return appendLines(filepath.Join(r.Config.LogDir, "health.json"), health)
}

// warnOnce is for what would be said of every file.
func (r *Run) warnOnce(line string) {
	if !r.warned {
		r.warned = true
		r.Warn(line)
	}
}
