package eve

import (
	"errors"

	"weir/sensor/output"
)

const flushSize = 256 << 10

// Log is a file of lines. Each write holds whole lines, so that a reader or a
// second writer never meets half of one. It is not safe for concurrent use.
type Log struct {
	file    *output.LineFile
	pending []byte
	err     error
}

// OpenLog opens a file for appending.
func OpenLog(path string) (*Log, error) {
	file, err := output.File(path)
	if err != nil {
		return nil, err
	}
	return &Log{file: file}, nil
}

// Append adds whole lines. Flush reports any error.
func (l *Log) Append(lines []byte) {
	if l.pending = append(l.pending, lines...); len(l.pending) >= flushSize {
		_ = l.Flush()
	}
}

// Flush writes what is pending, and returns the first error that the log has had.
func (l *Log) Flush() error {
	if l.err == nil && len(l.pending) > 0 {
		_, l.err = l.file.Write(l.pending)
	}
	l.pending = l.pending[:0]
	return l.err
}

// Sync flushes the log, and waits until it is on the disk.
func (l *Log) Sync() error {
	if err := l.Flush(); err != nil {
		return err
	}
	return l.file.Sync()
}

// Close flushes and closes the file.
func (l *Log) Close() error { return errors.Join(l.Flush(), l.file.Close()) }
