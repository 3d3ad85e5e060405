// Package daemon runs a sensor on the wire: it joins capture, pipeline, logs and metrics, and heeds Suricata's signals.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"weir/sensor/config"
	"weir/sensor/fleet"
	"weir/sensor/live"
	"weir/sensor/output"
	"weir/sensor/pipeline"
	"weir/sensor/service"
	"weir/sensor/summary"
)

// consoleBuffer is how much may wait for standard error, whose reader can stall as any other.
const consoleBuffer = 1 << 20

// Daemon describes one run.
type Daemon struct {
	Config *config.Config
	// Load reads the configuration again, from ConfigPath if there is one, for a reload.
	Load       func() (*config.Config, error)
	ConfigPath string
	// Inline makes the sensor forward between Config's two interfaces.
	Inline         bool
	Stdout, Stderr io.Writer

	warn           func(string)
	wire           *live.Wire
	run            *pipeline.Live
	events, health *output.Log
	// fleet is nil without NATS.
	fleet *fleet.Sensor
	// listener is nil without metrics.
	listener net.Listener

	reloads, failedReloads atomic.Uint64
}

// Run captures until SIGINT or SIGTERM, and then prints a summary. It drops the process's privileges.
func (d *Daemon) Run(ctx context.Context) (err error) {
	// From the start, so that none of them ends a sensor that is still loading.
	hangUps, reloads, ends := notify(syscall.SIGHUP), notify(syscall.SIGUSR2), notify(os.Interrupt, syscall.SIGTERM)
	notify(syscall.SIGPIPE)
	console := output.NewLog(output.Writer("standard error", d.Stderr), consoleBuffer, nil)
	defer console.Close()
	d.warn = (&summary.Console{Out: console}).Warn

	release, err := d.openPrivileged()
	defer release()
	if d.Inline && d.wire != nil {
		defer d.sayWhatStays()
	}
	if err != nil {
		return err
	}
	askReload := func() {
		select {
		case reloads <- syscall.SIGUSR2:
		default:
		}
	}
	if err := d.joinFleet(ctx, askReload); err != nil {
		return err
	}
	defer d.fleet.Close(ctx)
	if err := d.openLogs(); err != nil {
		return err
	}
	database, _ := os.Stat(d.Config.Hashes.Database) // there need be none
	judges, err := d.fleet.OpenJudges(ctx, d.Config, d.warn)
	if err != nil {
		d.closeLogs()
		return err
	}

	running, stop := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	d.run = d.pipeline(judges)
	start := time.Now()
	d.run.Ready = func() {
		if err := d.wire.Start(d.run.Beats, stop); err != nil {
			stop(err)
			return
		}
		helpers.Go(func() { each(running, hangUps, d.reopenLogs) })
		helpers.Go(func() { each(running, reloads, func() { d.reload(ctx) }) })
		helpers.Go(func() {
			d.awaitEnd(running, ends)
			stop(nil)
		})
		helpers.Go(func() { d.watchDatabase(running, database, askReload) })
		helpers.Go(func() { d.serveMetrics(running) })
		d.sayReady()
		service.NotifyReady()
	}
	report, err := d.run.Run(running)
	stop(nil)
	helpers.Wait()
	if d.closeLogs(); err != nil {
		return err
	}
	d.fleet.Close(ctx)
	d.printSummary(console, report, time.Since(start))
	if cause := context.Cause(running); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

// awaitEnd returns when ctx ends, or when a signal has come and the ring is empty.
func (d *Daemon) awaitEnd(ctx context.Context, signals chan os.Signal) {
	select {
	case <-ctx.Done():
	case <-signals:
		// Another signal ends the program, but not at once: timeout(1) sends two together.
		time.AfterFunc(time.Second, func() { signal.Stop(signals) })
		d.wire.Drain()
	}
}

func notify(signals ...os.Signal) chan os.Signal {
	received := make(chan os.Signal, 1)
	signal.Notify(received, signals...)
	return received
}

func each(ctx context.Context, signals <-chan os.Signal, heed func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			heed()
		}
	}
}

func (d *Daemon) pipeline(judges *pipeline.Judges) *pipeline.Live {
	c := d.Config
	run := &pipeline.Live{
		Config: c, Judges: judges, Wire: d.wire, Bypass: d.wire.Bypass(),
		StatsInterval: c.Live.StatsInterval, Warn: d.warn,
	}
	run.Events, run.Health = d.fleet.Tee(d.events, d.health)
	if d.Inline {
		run.Inline = &pipeline.Inline{
			NewForwarder: func() pipeline.Forwarder { return d.wire.NewForwarder() },
			FailClosed:   c.Inline.FailClosed, BlockModels: c.Inline.BlockModels, Deadline: c.Inline.VerdictDeadline,
		}
	}
	return run
}

// joinFleet has whatever is published from now on cause a reload.
func (d *Daemon) joinFleet(ctx context.Context, reload func()) (err error) {
	mode := fleet.Live
	if d.Inline {
		mode = fleet.Inline
	}
	d.fleet, err = fleet.Join(ctx, d.Config, mode, reload, d.warn)
	return err
}

// reload starts a second set of judges beside the first, which goes on if anything is wrong with it.
func (d *Daemon) reload(ctx context.Context) {
	c, err := d.Load()
	var judges *pipeline.Judges
	if err == nil {
		judges, err = d.fleet.OpenJudges(ctx, c, d.warn)
	}
	if err != nil {
		d.failedReloads.Add(1)
		d.warn(fmt.Sprintf("the reload failed, so the old lists, rules and models stay: %v", err))
		return
	}
	d.run.Reload(judges)
	for wait := time.Now(); d.run.Current() != judges && time.Since(wait) < time.Second; {
		time.Sleep(10 * time.Millisecond)
	}
	d.reloads.Add(1)
	d.warn(fmt.Sprintf("reloaded the lists, rules and models; hashes from your lists: %d", judges.Inspector.ListedHashes()))
}

func (d *Daemon) sayReady() {
	names := d.wire.Names()
	line := "ready: capturing on " + strings.Join(names, ", ")
	if d.Inline {
		line = "ready: forwarding between " + strings.Join(names, " and ")
	}
	if line += "; events go to " + d.events.String(); d.listener != nil {
		line += "; metrics are at http://" + d.listener.Addr().String() + "/metrics"
	}
	d.warn(line)
}

func (d *Daemon) sayWhatStays() {
	does := "forwards all traffic, uninspected,"
	if d.Config.Inline.FailClosed {
		does = "blocks all traffic"
	}
	names := d.wire.Names()
	d.warn(fmt.Sprintf("the kernel now %s between %s and %s; to end that: weir inline --detach %[2]s %[3]s", does, names[0], names[1]))
}

func (d *Daemon) printSummary(console io.Writer, report *pipeline.Report, elapsed time.Duration) {
	out := d.Stdout
	if d.Config.Output.To == config.ToStdout {
		out = console
	}
	var text strings.Builder
	summary.Print(&text, summary.Run{Judges: d.run.Current(), Events: d.events.String(), Elapsed: elapsed}, report)
	d.fleet.Counts().Summarise(&text)
	if n := d.events.Counts().DroppedLines; n > 0 {
		fmt.Fprintf(&text, "Events that could not be written there, and were dropped: %d.\n", n)
	}
	if d.Inline {
		for _, line := range d.wire.Losses(live.Counts{}, d.wire.Tally()) {
			fmt.Fprintln(&text, line+".")
		}
	}
	_, _ = io.WriteString(out, text.String())
}
