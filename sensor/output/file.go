package output

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Destination is where a Log's lines go. One goroutine uses it.
type Destination interface {
	// Write is given whole lines, and returns the length of those that it is done with. It may
	// stop early without an error.
	Write(lines []byte) (int, error)
	// Reopen leaves the destination as it was if it fails.
	Reopen() error
	Close() error
	// String names it for the user.
	String() string
}

// errTooLong comes with the length of a line that can never be sent.
var errTooLong = errors.New("line too long")

// wholeLines returns the length of the whole lines in text.
func wholeLines(text []byte) int { return bytes.LastIndexByte(text, '\n') + 1 }

// LineFile is a Destination that keeps a file to whole lines, through a full disk and a killed writer.
type LineFile struct {
	path string
	file *os.File
	// torn is set while the file ends in part of a line, which must not take the next one with it.
	torn bool
}

// File appends to a file, which it creates if need be.
func File(path string) (*LineFile, error) {
	f := &LineFile{path: path}
	return f, f.Reopen()
}

// Reopen implements Destination.
func (f *LineFile) Reopen() error {
	opened, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	f.file.Close()
	// Each writer holds a shared lock. Beside another, a line without an end may be one that is being written.
	alone := unix.Flock(int(opened.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
	f.file, f.torn = opened, mend(opened, alone)
	_ = unix.Flock(int(opened.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	return nil
}

// mend reports whether a file is left ending in part of a line. If it may, it takes off the part of
// an event that a killed writer left, at which readers such as jq would stop.
func mend(file *os.File, mayCut bool) (torn bool) {
	const longestEvent = 16 << 20
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var part []byte
	for reach, start := int64(1), 0; start == 0 && reach <= longestEvent && int64(len(part)) < info.Size(); reach *= 64 {
		part = make([]byte, min(reach, info.Size()))
		if _, err := file.ReadAt(part, info.Size()-int64(len(part))); err != nil {
			return false
		}
		start = wholeLines(part)
		part = part[start:]
	}
	const opening = `{"timestamp":"`
	ours := bytes.HasPrefix([]byte(opening), part[:min(len(part), len(opening))]) && !json.Valid(part)
	return len(part) > 0 && (!mayCut || !ours || file.Truncate(info.Size()-int64(len(part))) != nil)
}

// Write implements Destination. If the file has been deleted it begins another, and fails once to say so.
func (f *LineFile) Write(lines []byte) (int, error) {
	if f.deleted() {
		_ = os.MkdirAll(filepath.Dir(f.path), 0o750) // if that fails, so does Reopen
		return 0, cmp.Or(f.Reopen(), fmt.Errorf("%s was deleted, and is begun anew", f.path))
	}
	if f.torn {
		if _, err := f.file.Write(newline); err != nil {
			return 0, err
		}
		f.torn = false
	}
	n, err := f.file.Write(lines)
	whole := wholeLines(lines[:n])
	if whole < n {
		// The disk filled up in the middle of a line.
		end, err := f.file.Seek(0, io.SeekCurrent)
		f.torn = err != nil || f.file.Truncate(end-int64(n-whole)) != nil
	}
	return whole, err
}

// deleted is false for a file that the path still leads to, as /dev/stdout may to one without a name.
func (f *LineFile) deleted() bool {
	var held, named unix.Stat_t
	return unix.Fstat(int(f.file.Fd()), &held) == nil && held.Nlink == 0 && (unix.Stat(f.path, &named) != nil || named.Ino != held.Ino)
}

// Sync waits until the lines are on the disk.
func (f *LineFile) Sync() error { return f.file.Sync() }

// Close implements Destination.
func (f *LineFile) Close() error { return f.file.Close() }

func (f *LineFile) String() string { return f.path }
