// Package output writes the lines of a live run without ever making the sensor wait.
package output

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// eagerSize is how much is gathered before it is written without a Flush.
	eagerSize = 256 << 10
	retryWait = 200 * time.Millisecond
	// closeWait is how long Close waits for a destination that takes nothing.
	closeWait = 2 * time.Second
)

var newline, alertMark = []byte("\n"), []byte(`"event_type":"alert"`)

// Counts are what has become of the lines.
type Counts struct {
	WrittenBytes, QueuedBytes, DroppedLines uint64
	// Failing is set from a failed write or a dropped line until the destination has caught up.
	Failing bool
}

// Log queues lines for a Destination. While that fails or stalls, lines wait; once the queue
// is full, new ones are dropped and counted, alerts last. It is safe for concurrent use.
type Log struct {
	destination Destination
	limit       int
	warn        func(string)

	wake, done       chan struct{}
	reopen, closing  atomic.Bool
	written, dropped atomic.Uint64

	mutex   sync.Mutex
	pending []byte
	// writing is what is left of the batch that the destination is being given.
	writing []byte
	failing bool
	// reported counts the dropped lines that the user has been told of.
	reported uint64
}

// NewLog starts to write. Up to limit bytes wait. warn may be nil.
func NewLog(destination Destination, limit int, warn func(line string)) *Log {
	l := &Log{destination: destination, limit: limit, warn: warn, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go l.run()
	return l
}

// Append queues a copy of whole lines.
func (l *Log) Append(lines []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	room := l.limit - len(l.pending) - len(l.writing)
	// The last quarter of the queue is for alerts.
	if len(lines) <= room-l.limit/4 {
		l.pending = append(l.pending, lines...)
	} else {
		for line := range bytes.Lines(lines) {
			if len(line) <= room-l.limit/4 || len(line) <= room && bytes.Contains(line, alertMark) {
				l.pending, room = append(l.pending, line...), room-len(line)
				continue
			}
			if l.dropped.Add(1) == l.reported+1 {
				l.failing = true
				l.say("takes events too slowly or not at all, and the queue is full, so they are being dropped")
			}
		}
	}
	if len(l.pending) >= eagerSize {
		l.rouse()
	}
}

// Write is Append and Flush, as an io.Writer.
func (l *Log) Write(lines []byte) (int, error) {
	l.Append(lines)
	return len(lines), l.Flush()
}

// Flush has the queue written soon. It does not wait, and never fails.
func (l *Log) Flush() error {
	l.rouse()
	return nil
}

// Reopen has the destination opened anew before the next write.
func (l *Log) Reopen() {
	l.reopen.Store(true)
	l.rouse()
}

// String names the destination.
func (l *Log) String() string { return l.destination.String() }

// Counts returns the counts so far.
func (l *Log) Counts() Counts {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return Counts{l.written.Load(), uint64(len(l.pending) + len(l.writing)), l.dropped.Load(), l.failing}
}

// Close writes the queue for as long as the destination keeps taking it, and counts the rest as dropped.
func (l *Log) Close() {
	l.closing.Store(true)
	l.rouse()
	for before, stalled := l.written.Load(), false; !stalled; {
		select {
		case <-l.done:
			stalled = true
		case <-time.After(closeWait):
			now := l.written.Load()
			stalled, before = now == before, now
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.dropped.Add(uint64(bytes.Count(l.writing, newline) + bytes.Count(l.pending, newline)))
	l.pending, l.writing = nil, nil
}

func (l *Log) rouse() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Log) say(format string, values ...any) {
	if l.warn != nil {
		l.warn(l.destination.String() + " " + fmt.Sprintf(format, values...))
	}
}

func (l *Log) run() {
	defer close(l.done)
	defer l.destination.Close()
	var batch []byte
	for last := false; !last; {
		<-l.wake
		last = l.closing.Load()
		l.mutex.Lock()
		batch, l.pending = l.pending, batch[:0]
		l.writing = batch
		l.mutex.Unlock()
		if !l.deliver(batch) {
			return
		}
	}
}

// deliver keeps trying, and returns false if Close comes before it has succeeded.
func (l *Log) deliver(lines []byte) bool {
	for first := true; first || len(lines) > 0; first = false {
		last := l.closing.Load()
		if l.reopen.Swap(false) {
			if err := l.destination.Reopen(); err != nil {
				l.say("could not be reopened, so events go where they went before: %v", err)
			}
		}
		if len(lines) == 0 {
			break
		}
		n, err := l.destination.Write(lines)
		lines = lines[n:]
		l.note(n, lines, err)
		if err != nil && n == 0 {
			if last {
				return false
			}
			time.Sleep(retryWait)
		}
	}
	return true
}

// note records a write, and tells the user when trouble begins and ends.
func (l *Log) note(n int, rest []byte, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.writing = rest
	switch {
	case errors.Is(err, errTooLong):
		if l.dropped.Add(1) == 1 {
			l.say("refuses an event of %d bytes as too long; such events are dropped", n)
		}
		l.reported++
		return
	case err != nil && !l.failing:
		l.failing = true
		l.say("cannot be written, so events wait in memory: %v", err)
	case err == nil && l.failing && len(rest) == 0 && len(l.pending) < l.limit/4:
		l.say("has caught up; %d events were dropped", l.dropped.Load()-l.reported)
		l.failing, l.reported = false, l.dropped.Load()
	}
	l.written.Add(uint64(n))
}
