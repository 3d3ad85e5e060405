// Package events carries the lines of a log to the fleet's stream, each exactly once, and back.
//
// Every line is first written to a spool on disk (spool.go, segment.go), from which it is sent
// (send.go). So a server that is away is no special case. Each run has a subject of its own, whose
// messages, one after another, are the text that the run logged (read.go).
package events

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"weir/sensor/fleet/link"
	"weir/sensor/store"
)

const (
	extension     = ".spool"
	mostInSegment = 16 << 20
)

var newline, alertMark = []byte("\n"), []byte(`"event_type":"alert"`)

// Counts are what has become of the lines since the spool was opened.
type Counts struct {
	SentLines, SentBytes, DroppedLines uint64
	// SpooledBytes includes what earlier runs left.
	SpooledBytes uint64
}

// Spool is a bounded folder of lines that wait for the stream. One goroutine writes to it.
type Spool struct {
	folder, subject string
	limit           int64
	warn            func(string)
	// written wakes the sender, and taken those who wait for it.
	written, taken chan struct{}
	// failures counts the sessions that have failed to send since anything was last sent.
	failures atomic.Int64

	// These belong to the writer.
	file   *os.File
	last   *segment
	serial uint64
	warned time.Time

	mutex    sync.Mutex
	segments []*segment
	// open is the segment that may still grow, if there is one.
	open *segment
	// held counts the bytes on disk, sent or not.
	held   int64
	counts Counts
}

// OpenSpool takes up what folder holds, which no other process may be using. New lines will go
// under a subject that is made of the log's and the sensor's names.
func OpenSpool(folder, log, sensor string, limit int64, warn func(line string)) (*Spool, error) {
	s := &Spool{
		folder: folder, subject: link.EventsPrefix + log + "." + token(sensor) + "." + rand.Text()[:16], limit: limit, warn: warn,
		written: make(chan struct{}, 1), taken: make(chan struct{}, 1),
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		serial, notOurs := strconv.ParseUint(strings.TrimSuffix(entry.Name(), extension), 10, 63)
		if notOurs != nil {
			continue
		}
		s.serial = max(s.serial, serial)
		if old, err := recoverSegment(filepath.Join(folder, entry.Name())); err != nil {
			warn(fmt.Sprintf("spooled events are not sent: %v", err))
		} else {
			s.segments, s.held = append(s.segments, old), s.held+old.size
			s.counts.SpooledBytes += uint64(old.size - old.sent)
		}
	}
	return s, err
}

// token makes a name fit for one place in a subject.
func token(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// room returns how many bytes of any lines fit, and of alerts, for which the last eighth is kept.
func (s *Spool) room() (forAny, forAlerts int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.limit - s.limit/8 - s.held, s.limit - s.held
}

// Write stores whole lines, and counts those that it has no room for. It never fails.
func (s *Spool) Write(lines []byte) (int, error) {
	kept := lines
	var trouble error
	if forAny, forAlerts := s.room(); int64(len(lines)) > forAny {
		kept = nil
		for line := range bytes.Lines(lines) {
			if size := int64(len(kept) + len(line)); size <= forAny || size <= forAlerts && bytes.Contains(line, alertMark) {
				kept = append(kept, line...)
			}
		}
		trouble = fmt.Errorf("%s is full", s.folder)
	}
	stored := 0
	for stored < len(kept) {
		n, err := s.store(kept[stored:])
		if stored += n; err != nil {
			trouble = err
			break
		}
	}
	if stored < len(lines) {
		s.mutex.Lock()
		s.counts.DroppedLines += uint64(bytes.Count(lines, newline) - bytes.Count(kept[:stored], newline))
		if s.mutex.Unlock(); time.Since(s.warned) > time.Minute {
			s.warned = time.Now()
			s.warn(fmt.Sprintf("events are being left out of the fleet's stream, alerts last: %v", trouble))
		}
	}
	return len(lines), nil
}

// store adds lines to the open segment, about as many as it has room for.
func (s *Spool) store(lines []byte) (int, error) {
	full := min(s.limit/8, mostInSegment)
	if s.file == nil {
		if err := s.begin(); err != nil {
			return 0, err
		}
	}
	if room := int(full - s.last.size); room < len(lines) {
		lines = lines[:room+bytes.IndexByte(lines[room:], '\n')+1]
	}
	if _, err := s.file.Write(lines); err != nil {
		_ = s.file.Truncate(s.last.header + s.last.size)
		s.Close()
		return 0, err
	}
	s.mutex.Lock()
	s.last.size, s.held = s.last.size+int64(len(lines)), s.held+int64(len(lines))
	s.counts.SpooledBytes += uint64(len(lines))
	if s.mutex.Unlock(); s.last.size >= full {
		s.Close()
	}
	rouse(s.written)
	return len(lines), nil
}

func (s *Spool) begin() error {
	// The local logs come first.
	if err := store.Disk(s.folder).Room(); err != nil {
		return err
	}
	var base int64
	if s.last != nil {
		base = s.last.base + s.last.size
	}
	s.serial++
	next, file, err := createSegment(filepath.Join(s.folder, fmt.Sprintf("%016d%s", s.serial, extension)), s.subject, base)
	if err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.file, s.last, s.open, s.segments = file, next, next, append(s.segments, next)
	return nil
}

// Close ends the open segment, so that it is removed once it is sent. A later Write begins another.
func (s *Spool) Close() error {
	if s.file != nil {
		s.file.Close()
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.file, s.open = nil, nil
	rouse(s.written)
	return nil
}

// Reopen does nothing, since nobody else rotates a spool.
func (*Spool) Reopen() error { return nil }

func (s *Spool) String() string { return s.folder }

// Counts may be called at any time.
func (s *Spool) Counts() Counts {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.counts
}

func rouse(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}
