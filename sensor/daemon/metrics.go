package daemon

import (
	"context"
	"fmt"
	"time"

	"weir/sensor/metrics"
	"weir/sensor/output"
)

// serveMetrics returns when ctx ends.
func (d *Daemon) serveMetrics(ctx context.Context) {
	if d.listener == nil {
		return
	}
	context.AfterFunc(ctx, func() { d.listener.Close() })
	if err := metrics.Serve(d.listener, d.state); err != nil {
		d.warn(fmt.Sprintf("metrics: %v", err))
	}
}

func (d *Daemon) state() *metrics.State {
	return &metrics.State{
		Advancing: d.advancing(), Snapshot: d.run.Snapshot(), Capture: d.wire.Tally(), LinksUp: d.wire.Up(), CanBypass: d.wire.Bypass() != nil,
		Outputs: map[string]output.Counts{"events": d.events.Counts(), "health": d.health.Counts()},
		Reloads: d.reloads.Load(), FailedReloads: d.failedReloads.Load(), Fleet: d.fleet.Counts(),
	}
}

// advancing waits for the pipeline's next beat, which is due within milliseconds.
func (d *Daemon) advancing() bool {
	for before, start := d.run.Beats(), time.Now(); d.run.Beats() == before; time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Second {
			return false
		}
	}
	return true
}
