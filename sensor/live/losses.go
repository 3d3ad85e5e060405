package live

import (
	"context"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"
)

// Counts are frames since the start. Bypassed ones are in none of them.
type Counts struct {
	// Captured entered the ring, and Dropped did not fit.
	Captured, Dropped uint64
	// Inline, Stalled came while the sensor made no progress, and Overflowed while its ring was
	// full. The kernel forwarded them or, failing closed, dropped them.
	Stalled, Overflowed uint64
	// Unsent were to be forwarded by the sensor, but could not be.
	Unsent uint64
}

// Tally returns the counts. It is safe for concurrent use.
func (w *Wire) Tally() Counts {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	// Reading the kernel's counters resets them.
	if since, err := unix.GetsockoptTpacketStats(w.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
		w.counts.Captured += uint64(since.Packets - since.Drops)
		w.counts.Dropped += uint64(since.Drops)
	}
	if w.options.Inline {
		w.counts.Stalled, w.counts.Overflowed = w.programs.Untaken()
		w.counts.Unsent = w.sender.failed.Load()
	}
	return w.counts
}

// Counts implements pipeline.Wire. Its drops are all the frames that the sensor missed.
func (w *Wire) Counts() (packets, drops uint64) {
	c := w.Tally()
	drops = c.Dropped + c.Stalled + c.Overflowed
	return c.Captured + drops, drops
}

// Losses describes, a line for each cause, the frames that were missed since some earlier counts.
func (w *Wire) Losses(before, now Counts) (lines []string) {
	fate := "forwarded uninspected"
	if w.options.FailClosed {
		fate = "dropped"
	}
	add := func(n uint64, what string) {
		if n > 0 {
			lines = append(lines, english.Plural(int(n), "packet", "")+" "+what)
		}
	}
	add(now.Dropped-before.Dropped, "dropped by the kernel, because the ring was full")
	add(now.Overflowed-before.Overflowed, fate+" by the kernel, because the ring was full")
	add(now.Stalled-before.Stalled, fate+" by the kernel, because the sensor had stalled")
	if n := now.Unsent - before.Unsent; n > 0 {
		add(n, "could not be forwarded"+w.sender.reason())
	}
	return lines
}

// reportLosses tells of a loss within a second, and of further ones twice a minute.
func (w *Wire) reportLosses(ctx context.Context) {
	var before Counts
	for wait := time.Second; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		now := w.Tally()
		wait = time.Second
		for _, line := range w.Losses(before, now) {
			w.options.Warn(line)
			wait = 30 * time.Second
		}
		before = now
	}
}
