package pipeline

import (
	"fmt"
	"time"
)

// Live, frames are stamped by the wall clock, which may be set at any time. Events keep its times,
// but flows must neither all time out nor stop doing so.

// readClock returns the wall clock's time and how long the run has lasted, and notes if that clock has been set.
func (l *Live) readClock() (now int64, elapsed time.Duration) {
	before := time.Since(l.started)
	now, elapsed = l.Wire.Now(), time.Since(l.started)
	change := time.Duration(now - l.startedAt - int64(elapsed) - l.clockSet.Load())
	// A long pause between the readings would look like a change.
	if change.Abs() > time.Duration(maxJitter) && elapsed-before < time.Millisecond {
		l.clockSet.Add(int64(change))
		way := "forward"
		if change < 0 {
			way = "back"
		}
		l.Warn(fmt.Sprintf("the clock was set %s by %v; events have the new time, and flows go on", way, change.Abs().Round(time.Second)))
	}
	return now, elapsed
}

// overlookJump keeps a time that cannot have come in a run of that length from moving the clock.
func (c *clock) overlookJump(time int64, elapsed time.Duration) {
	if step := time - c.ticked; c.running && (step < -maxJitter || c.now+step > int64(elapsed)+maxJitter) {
		c.ticked = time
	}
}
