package host

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"time"

	subjects "weir/reassembly/subject"
)

const (
	maxLine = 1000 // bytes
	// A detector that prints for every subject must not fill the disk.
	linesPerPeriod = 100
	logPeriod      = time.Minute
)

// logger passes bounded, printable lines to Spec.Log.
type logger struct {
	sink func(line string)

	mu        sync.Mutex
	periodEnd time.Time
	lines     int // in this period
}

func (l *logger) printf(format string, args ...any) {
	l.print(fmt.Sprintf(format, args...))
}

func (l *logger) print(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.After(l.periodEnd) {
		l.periodEnd, l.lines = now.Add(logPeriod), 0
	}
	l.lines++
	switch {
	case l.lines <= linesPerPeriod:
		l.always(line)
	case l.lines == linesPerPeriod+1:
		l.always("too much output: the rest of this minute's is left out")
	}
}

// announce logs a line that is rare by nature, and that a flood of others must not hide.
func (l *logger) announce(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.always(line)
}

func (l *logger) always(line string) {
	if l.sink != nil {
		l.sink(printable(line))
	}
}

// printable returns text as one line of at most maxLine bytes that a terminal shows and does not obey.
func printable(text string) string {
	return cut(subjects.Printable(strings.Join(strings.Fields(cut(text, maxLine)), " ")), maxLine)
}

// cut returns at most limit bytes of text, and no half of a character.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:limit], ""))
}

// lineWriter splits a stream into lines. It drops empty ones, and what is past maxLine in each.
type lineWriter struct {
	line    func(string)
	pending []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		w.pending = append(w.pending, piece[:min(len(piece), maxLine-len(w.pending))]...)
		if piece[len(piece)-1] == '\n' {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if line := bytes.TrimRight(w.pending, " \t\r\n"); len(line) > 0 {
		w.line(string(line))
	}
	w.pending = w.pending[:0]
}
