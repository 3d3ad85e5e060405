// Package follow reads a log of lines while it grows and is rotated.
//
// A file is known by its first line, not by its name or inode, so a position in it still holds
// after it has been renamed, copied and truncated, or compressed.
package follow

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

const (
	blockSize = 1 << 20
	// MaxLine is the length of the longest line that is read. Longer ones are passed over.
	MaxLine = 16 << 20
)

// Position is a place in a log. The zero Position is the start of the file that now has its name.
type Position struct {
	// File is a hash of the file's first line.
	File   string `json:"file"`
	Offset int64  `json:"offset"`
}

// Block is whole lines, and where they lie.
type Block struct {
	Text   []byte
	From   io.ReaderAt
	Offset int64
}

// Log follows one log. It is not safe for concurrent use.
type Log struct {
	// Overlong counts the lines that were longer than MaxLine.
	Overlong int

	path string
	warn func(string)
	// leave is given each file that has been read to its end.
	leave func(*os.File)

	at   Position
	file *os.File
	// later holds the rotated files that are still to be read, the oldest first.
	later []string
	// skipping is set inside a line that is too long.
	skipping bool
}

// Open follows the log at path, which need not exist yet, from a position. If that is in no file
// any more, it warns and reads from the start of path. leave must close the files that it is given.
func Open(path string, from Position, leave func(*os.File), warn func(string)) *Log {
	return &Log{path: path, at: from, leave: leave, warn: warn}
}

// Rewind makes a Log that has read nothing begin with its latest rotated files, up to about size
// bytes of them. It returns the number of older ones.
func (l *Log) Rewind(size int64) (leftOut int) {
	const ratio = 10
	all := rotated(l.path)
	for leftOut = len(all); leftOut > 0 && size > 0; leftOut-- {
		if info, err := os.Stat(all[leftOut-1]); err == nil && compressed(info.Name()) {
			size -= ratio * info.Size()
		} else if err == nil {
			size -= info.Size()
		}
	}
	l.later = all[leftOut:]
	return leftOut
}

// Position returns the end of the last block.
func (l *Log) Position() Position { return l.at }

// Next returns the next lines, in buffer if they fit. At the log's present end it returns
// io.EOF, and may be called again later. A last line without its end is left until it has one.
func (l *Log) Next(buffer []byte) (Block, error) {
	for {
		if l.file == nil {
			if err := l.open(); err != nil {
				return Block{}, err
			}
		}
		// This is asked first, since a writer is done with the old file once it has begun the new one.
		replaced := len(l.later) > 0 || l.replaced()
		block, err := l.read(buffer)
		// And this last, since the block may have come from after a truncation.
		if l.overwritten() {
			l.leaveFile()
			continue
		}
		if err == nil {
			l.at.Offset = block.Offset + int64(len(block.Text))
		}
		if !errors.Is(err, io.EOF) || !replaced {
			return block, err
		}
		if len(l.later) == 0 {
			if l.later = rotatedFrom(l.path, l.at.File); l.later != nil {
				l.later = l.later[1:]
			}
		}
		l.leaveFile()
		l.at = Position{}
	}
}

func (l *Log) leaveFile() {
	l.leave(l.file)
	l.file, l.skipping = nil, false
}

// Close leaves the present file.
func (l *Log) Close() {
	if l.file != nil {
		l.leaveFile()
	}
}

func (l *Log) open() error {
	if l.at.File != "" {
		l.find()
	}
	for ; len(l.later) > 0; l.later = l.later[1:] {
		file, err := openPlain(l.later[0])
		if err == nil {
			l.file, l.later = file, l.later[1:]
			return nil
		}
		l.warn("passed over " + l.later[0] + ": " + err.Error())
		l.at = Position{}
	}
	file, err := openPlain(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return io.EOF
	}
	l.file = file
	return err
}

// find queues the rotated file that holds the position, and those after it.
func (l *Log) find() {
	if l.later = nil; firstLineOf(l.path) == l.at.File {
		if info, err := os.Stat(l.path); err == nil && (info.Size() >= l.at.Offset || compressed(l.path)) {
			return
		}
	}
	if l.later = rotatedFrom(l.path, l.at.File); l.later == nil {
		l.warn("the file that was being read as " + l.path + " has gone, so its last lines may be missed")
		l.at = Position{}
	}
}

// replaced reports whether another file has taken the log's name, and has a line to be known by.
func (l *Log) replaced() bool {
	named, err := os.Stat(l.path)
	if err != nil || compressed(l.path) {
		return false
	}
	open, err := l.file.Stat()
	return err == nil && !os.SameFile(named, open) && firstLineOf(l.path) != ""
}

// overwritten reports whether the file no longer holds what was read from it.
func (l *Log) overwritten() bool {
	first := firstLine(io.NewSectionReader(l.file, 0, headSize))
	if l.at.File == "" {
		l.at.File = first
		return false
	}
	info, err := l.file.Stat()
	return first != l.at.File || err == nil && info.Size() < l.at.Offset
}

func (l *Log) read(buffer []byte) (Block, error) {
	for size := blockSize; ; {
		buffer = slices.Grow(buffer[:0], size)[:size]
		n, err := l.file.ReadAt(buffer, l.at.Offset)
		start, end := 0, bytes.LastIndexByte(buffer[:n], '\n')+1
		switch {
		case end > 0:
			if l.skipping {
				start, l.skipping = bytes.IndexByte(buffer, '\n')+1, false
			}
			return Block{buffer[start:end], l.file, l.at.Offset + int64(start)}, nil
		case err != nil:
			return Block{}, err
		case l.skipping:
			l.at.Offset += int64(n)
		case size < MaxLine:
			size *= 4
		default:
			l.skipping = true
			l.Overlong++
		}
	}
}
