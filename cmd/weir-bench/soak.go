package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"weir/sensor/live/lab"
)

// A soak has three phases, in intervals. In the first, the tables fill. In the second nothing is
// reloaded, since that would replace the detectors and so hide a leak in them. In the third, much is.
const (
	calmFrom, reloadsFrom, soakIntervals = 8, 20, 30
	samplesPerInterval, samplesPerReload = 10, 5

	// soakRate is in bits a second.
	soakRate     = 20e6
	shortestSoak = 4 * time.Minute
)

// soakSettings shrinks what takes hours or days to fill, so that it is full after the warm-up.
const soakSettings = `hashes: {block: [listed.txt]}
rules: {files: [soak.rules]}
flows: {timeouts: {new: %v, established: %v}}
detectors: {behaviour: {window: %v, learn: %v, max-hosts: 1000}}
`

// soak has weir judge steady traffic for long, and fails if it grows or loses anything.
func (b *liveBench) soak(n *lab.Network) error {
	if b.duration < shortestSoak {
		return fmt.Errorf("-duration must be at least %v", shortestSoak)
	}
	link, err := openMirror(n)
	if err != nil {
		return err
	}
	defer link.Close()
	err = errors.Join(
		n.Server.Run("tc qdisc del dev eth0 clsact"), // so that the hosts' own chatter is not mirrored
		os.WriteFile(filepath.Join(b.folder, "listed.txt"), fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(listedFile))), 0o600),
		os.WriteFile(filepath.Join(b.folder, "soak.rules"), []byte(soakRule), 0o600))
	if err != nil {
		return err
	}
	d := b.duration
	job, err := b.launchWeir(n, fmt.Sprintf(soakSettings, min(d/12, 30*time.Second), d/6, max(d/180, time.Second).Round(time.Second), d/10), "live", "-i", "span0")
	if err != nil {
		return err
	}

	traffic, books := newSoakTraffic(), newLedger()
	sending, enough := context.WithCancel(context.Background())
	sent := make(chan error)
	go func() {
		_, err := pace(link, cmp.Or(b.rate, soakRate), func(time.Duration) []byte {
			frame := traffic.next(sending.Err() == nil)
			if frame != nil {
				books.sent++
			}
			return frame
		})
		sent <- err
	}()
	intervals, err := b.watch(n, job, books)
	enough()
	if err := errors.Join(err, <-sent, stop(job), books.read(filepath.Join(b.logs(), "eve.json"))); err != nil {
		return err
	}
	fmt.Fprintf(b.out, "\nweir said:\n%s\n", job.Said())
	return errors.Join(judgeGrowth(b.out, intervals), books.balance(b.out, traffic))
}

// watch samples, reloads and rotates, and returns the medians of each interval.
func (b *liveBench) watch(n *lab.Network, job *lab.Job, books *ledger) (intervals []footprint, err error) {
	ticks := time.NewTicker(b.duration / (soakIntervals * samplesPerInterval))
	defer ticks.Stop()
	printHeading(b.out)
	for start, reloads := time.Now(), 0; len(intervals) < soakIntervals; {
		samples := make([]footprint, samplesPerInterval)
		for i := range samples {
			<-ticks.C
			if samples[i], err = measure(n.Sensor, job); err != nil {
				return nil, fmt.Errorf("%w; weir said:\n%s", err, job.Said())
			}
			if len(intervals) >= reloadsFrom && i%samplesPerReload == 0 {
				reloads++
				if err := heed(job, syscall.SIGUSR2, func() bool { return strings.Count(job.Said(), "reloaded the") == reloads }); err != nil {
					return nil, err
				}
			}
		}
		intervals = append(intervals, medians(samples))
		printInterval(b.out, time.Since(start), intervals)
		if err := b.rotate(job, books); err != nil {
			return nil, err
		}
	}
	return intervals, nil
}

// rotate does as logrotate does, and enters the old log in the books.
func (b *liveBench) rotate(job *lab.Job, books *ledger) error {
	events, health := filepath.Join(b.logs(), "eve.json"), filepath.Join(b.logs(), "health.json")
	if err := errors.Join(os.Rename(events, events+".1"), os.Rename(health, health+".1")); err != nil {
		return err
	}
	reopened := func() bool {
		_, eventsErr := os.Stat(events)
		_, healthErr := os.Stat(health)
		return eventsErr == nil && healthErr == nil
	}
	if err := heed(job, syscall.SIGHUP, reopened); err != nil {
		return err
	}
	return books.read(events + ".1")
}

// heed sends a signal, and waits for its effect.
func heed(job *lab.Job, signal syscall.Signal, done func() bool) error {
	if err := job.Process.Signal(signal); err != nil {
		return err
	}
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			return fmt.Errorf("weir did not heed the signal %q, and said:\n%s", signal, job.Said())
		}
	}
	return nil
}
