package pipeline

import "time"

const (
	tickInterval = int64(100 * time.Millisecond)
	// maxJitter is how far back in time a frame may be without the clock having been set.
	maxJitter = int64(time.Second)
	maxLeap   = int64(10 * time.Second)
	// maxStep is past any sensible time-out, and keeps the sum of wild leaps from overflowing.
	maxStep = int64(24 * time.Hour)
	// enoughBehind frames in a row show that the capture's clock was set back.
	enoughBehind = 256
)

// clock turns packet times, which may jump either way, into a time that only goes forward.
type clock struct {
	now int64
	// ticked is the packet time of the last tick, and latest that of the last frame.
	ticked, latest int64
	captureStart   int64
	behind         int
	running        bool
}

// beginCapture reports whether a capture that begins at a time is unrelated to those before it.
func (c *clock) beginCapture(time int64) (unrelated bool) {
	unrelated = c.running && (time <= c.captureStart || time < c.latest-maxJitter)
	if c.captureStart = time; unrelated {
		c.ticked, c.latest = time, time
	}
	return unrelated
}

// plausible replaces a time that leaps ahead of both neighbours, which would end every flow.
func (c *clock) plausible(time, next int64) int64 {
	if c.running && time > c.latest+maxLeap && time > next+maxLeap {
		return c.latest
	}
	return time
}

// advance notes a frame's time, and reports whether a tick is due.
func (c *clock) advance(time int64) bool {
	if !c.running {
		c.ticked, c.running = time-tickInterval, true
	}
	if c.latest, c.behind = time, c.behind+1; time >= c.ticked-maxJitter {
		c.behind = 0
	} else if c.behind == enoughBehind {
		c.ticked = time
	}
	if time < c.ticked+tickInterval {
		return false
	}
	c.now, c.ticked = c.now+min(time-c.ticked, maxStep), time
	return true
}
