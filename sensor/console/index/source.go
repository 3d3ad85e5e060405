package index

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"weir/sensor/follow"
)

// Source is a stream of lines of any of the sensor's logs. One goroutine uses it.
type Source interface {
	// Next returns the next lines, and io.EOF when there are none for now. They must stay
	// readable where the block says that they lie, until that place is forgotten.
	Next(buffer []byte) (follow.Block, error)
	// Forget says that no line in a place is needed any more.
	Forget(place io.ReaderAt)
	Close()
}

// history is how much of a log's rotated files is read.
const history = 1 << 30

type logFile struct {
	*follow.Log
	left []*os.File
}

// Files returns the sources of a log folder, or of one log, with their rotated files.
func Files(path string, warn func(string)) (sources []Source, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	paths := []string{path}
	if info.IsDir() {
		paths = []string{filepath.Join(path, "eve.json"), filepath.Join(path, "health.json"), filepath.Join(path, "usage.json")}
	} else if !info.Mode().IsRegular() {
		return nil, errors.New(path + " is neither a log folder nor a file of events")
	}
	for _, path := range paths {
		l := &logFile{}
		l.Log = follow.Open(path, follow.Position{}, func(file *os.File) { l.left = append(l.left, file) }, warn)
		if leftOut := l.Rewind(history); leftOut > 0 {
			warn(fmt.Sprintf("the oldest %d rotated files of %s are not read", leftOut, path))
		}
		sources = append(sources, l)
	}
	return sources, nil
}

func (l *logFile) Forget(place io.ReaderAt) {
	if i := slices.IndexFunc(l.left, func(file *os.File) bool { return place == file }); i >= 0 {
		l.left[i].Close()
		l.left = slices.Delete(l.left, i, i+1)
	}
}

func (l *logFile) Close() {
	l.Log.Close()
	for _, file := range l.left {
		file.Close()
	}
}
