// Package output writes the lines of a live run without ever making the sensor wait.
package output

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// pageSize is how much is gathered before it is written without a Flush.
	pageSize   = 256 << 10
	sparePages = 8
	retryWait  = 200 * time.Millisecond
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

	wake, done      chan struct{}
	reopen, closing atomic.Bool

	mutex sync.Mutex
	// writing is what is left of the page that the destination is being given. The others wait in pages.
	writing      []byte
	pages, spare [][]byte
	counts       Counts
	// reported counts the dropped lines that the user has been told of.
	reported   uint64
	sawTooLong bool
}

// NewLog starts to write. Up to limit bytes wait. warn may be nil, and must not wait.
func NewLog(destination Destination, limit int, warn func(line string)) *Log {
	l := &Log{destination: destination, limit: limit, warn: warn, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go l.run()
	return l
}

// Append queues a copy of whole lines.
func (l *Log) Append(lines []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// The last quarter of the queue is for alerts.
	if l.fits(lines, l.limit-l.limit/4) {
		l.queue(lines)
		return
	}
	for line := range bytes.Lines(lines) {
		if l.fits(line, l.limit-l.limit/4) || l.fits(line, l.limit) && bytes.Contains(line, alertMark) {
			l.queue(line)
		} else if l.counts.DroppedLines++; l.counts.DroppedLines == l.reported+1 {
			l.counts.Failing = true
			l.say("takes events too slowly or not at all, and the queue is full, so they are being dropped")
		}
	}
}

func (l *Log) fits(lines []byte, limit int) bool {
	return int(l.counts.QueuedBytes)+len(lines) <= limit
}

func (l *Log) queue(lines []byte) {
	if n := len(l.pages); n == 0 || len(l.pages[n-1])+len(lines) > cap(l.pages[n-1]) {
		if l.pages = append(l.pages, l.newPage()); n > 0 {
			l.rouse()
		}
	}
	page := &l.pages[len(l.pages)-1]
	*page, l.counts.QueuedBytes = append(*page, lines...), l.counts.QueuedBytes+uint64(len(lines))
}

func (l *Log) newPage() (page []byte) {
	last := len(l.spare) - 1
	if last < 0 {
		return make([]byte, 0, pageSize)
	}
	page, l.spare = l.spare[last], l.spare[:last]
	return page
}

// Write is Append and Flush, as an io.Writer.
func (l *Log) Write(lines []byte) (int, error) {
	l.Append(lines)
	return len(lines), l.Flush()
}

// Flush has the queue written soon. It does not wait, and never fails.
func (l *Log) Flush() error {
	if l.Counts().QueuedBytes > 0 {
		l.rouse()
	}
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
	return l.counts
}

// Close writes the queue for as long as the destination keeps taking it, and counts the rest as dropped.
func (l *Log) Close() {
	l.closing.Store(true)
	l.rouse()
	for over := false; !over; {
		before := l.Counts().WrittenBytes
		select {
		case <-l.done:
			over = true
		case <-time.After(closeWait):
			over = l.Counts().WrittenBytes == before
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, page := range append(l.pages, l.writing) {
		l.counts.DroppedLines += uint64(bytes.Count(page, newline))
	}
	l.pages, l.writing = nil, nil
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
	for last := false; !last; {
		<-l.wake
		last = l.closing.Load()
		l.reopenIfAsked()
		for page := l.turnPage(nil); page != nil; page = l.turnPage(page) {
			if !l.deliver(page) {
				return
			}
		}
	}
}

// turnPage takes back a page that is written, and returns the next, or nil.
func (l *Log) turnPage(written []byte) []byte {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if cap(written) == pageSize && len(l.spare) < sparePages {
		l.spare = append(l.spare, written[:0])
	}
	if len(l.pages) == 0 {
		return nil
	}
	l.writing = l.pages[0]
	l.pages = slices.Delete(l.pages, 0, 1)
	return l.writing
}

func (l *Log) reopenIfAsked() {
	if !l.reopen.Swap(false) {
		return
	}
	if err := l.destination.Reopen(); err != nil {
		l.say("could not be reopened, so events go where they went before: %v", err)
	}
}

// deliver keeps trying, and returns false if Close comes before it has succeeded.
func (l *Log) deliver(lines []byte) bool {
	for len(lines) > 0 {
		last := l.closing.Load()
		l.reopenIfAsked()
		n, err := l.destination.Write(lines)
		lines = lines[n:]
		if l.note(n, lines, err); err != nil && n == 0 {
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
	c := &l.counts
	l.writing, c.QueuedBytes = rest, c.QueuedBytes-uint64(n)
	switch {
	case errors.Is(err, errTooLong):
		if !l.sawTooLong {
			l.say("refuses an event of %d bytes as too long; such events are dropped", n)
		}
		l.sawTooLong, l.reported, c.DroppedLines = true, l.reported+1, c.DroppedLines+1
		return
	case err != nil && !c.Failing:
		c.Failing = true
		l.say("cannot be written, so events wait in memory: %v", err)
	case err == nil && c.Failing && c.QueuedBytes < uint64(l.limit/8):
		l.say("has caught up; events dropped meanwhile: %d", c.DroppedLines-l.reported)
		c.Failing, l.reported = false, c.DroppedLines
	}
	c.WrittenBytes += uint64(n)
}
