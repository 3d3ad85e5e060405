package output

import (
	"bytes"
	"errors"
	"io"
	"os"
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

type file struct {
	path string
	file *os.File
	// torn is set while the file ends in part of a line, which must not take the next one with it.
	torn bool
}

// File appends to a file, which it creates if need be.
func File(path string) (Destination, error) {
	f := &file{path: path}
	return f, f.Reopen()
}

func (f *file) Reopen() error {
	opened, torn, err := OpenLines(f.path)
	if err != nil {
		return err
	}
	f.file.Close()
	f.file, f.torn = opened, torn
	return nil
}

// OpenLines opens or creates a file of lines for appending, and reports whether it ends in part of one.
func OpenLines(path string) (opened *os.File, torn bool, err error) {
	if opened, err = os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640); err != nil {
		return nil, false, err
	}
	if info, err := opened.Stat(); err == nil && info.Size() > 0 {
		last := make([]byte, 1)
		_, err := opened.ReadAt(last, info.Size()-1)
		torn = err == nil && last[0] != '\n'
	}
	return opened, torn, nil
}

func (f *file) Write(lines []byte) (int, error) {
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

func (f *file) Close() error   { return f.file.Close() }
func (f *file) String() string { return f.path }
