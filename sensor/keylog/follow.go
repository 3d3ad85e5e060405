package keylog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"weir/reassembly/tls"
)

// refreshInterval is below the time that a captured packet takes to reach a worker, so a
// secret that was written before its records were sent is there for them.
const refreshInterval = time.Millisecond

// followed are the key logs that may grow. They are read when a secret is missed, so that
// an idle sensor does nothing, and a busy one waits for no timer.
type followed struct {
	files []*growingFile

	mutex     sync.Mutex
	refreshed time.Time
	buffer    []byte
}

// growingFile uses a bare descriptor, so that a named pipe never makes a worker wait.
type growingFile struct {
	path  string
	found func(tls.Name, []byte)
	warn  func(string)

	// descriptor is -1 while the file is not open.
	descriptor int
	identity   unix.Stat_t
	parser     *parser
	// last holds the bytes before offset, by which a file that was rewritten is noticed.
	offset int64
	last   []byte
	warned bool
}

func (f *followed) add(path string, found func(tls.Name, []byte), warn func(string)) error {
	file := &growingFile{path: path, found: found, warn: warn, descriptor: -1}
	f.files, f.buffer = append(f.files, file), make([]byte, 1<<16)
	switch err := file.catchUp(f.buffer); {
	case errors.Is(err, fs.ErrNotExist):
		warn(path + ": the key log does not exist yet")
		return nil
	case err != nil:
		return err
	}
	return file.parser.verdict(path, warn)
}

func (f *followed) refresh() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if time.Since(f.refreshed) < refreshInterval {
		return
	}
	f.refreshed = time.Now()
	for _, file := range f.files {
		err := file.catchUp(f.buffer)
		failed := err != nil && !errors.Is(err, fs.ErrNotExist)
		if failed && !file.warned {
			file.warn(fmt.Sprintf("key log: %v; new connections stay encrypted", err))
		}
		file.warned = failed
	}
}

func (f *followed) close() {
	for _, file := range f.files {
		file.close()
	}
}

func (g *growingFile) close() {
	if g.descriptor >= 0 {
		unix.Close(g.descriptor)
		g.descriptor = -1
	}
}

// catchUp reads the rest of the open file, and then any file that has taken its place.
func (g *growingFile) catchUp(buffer []byte) error {
	var err error
	if g.descriptor >= 0 && g.wasRewritten(buffer) {
		g.close()
	}
	if g.descriptor >= 0 {
		err = g.drain(buffer)
	}
	var now unix.Stat_t
	if err == nil {
		err = unix.Stat(g.path, &now)
	}
	if err == nil && (g.descriptor < 0 || now.Dev != g.identity.Dev || now.Ino != g.identity.Ino) {
		g.close()
		if g.descriptor, err = unix.Open(g.path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			g.identity, g.parser, g.offset, g.last = now, newParser(g.found), 0, nil
			err = g.drain(buffer)
		}
	}
	if err != nil {
		return &fs.PathError{Op: "read", Path: g.path, Err: err}
	}
	return nil
}

func (g *growingFile) wasRewritten(buffer []byte) bool {
	n, err := unix.Pread(g.descriptor, buffer[:len(g.last)], g.offset-int64(len(g.last)))
	return err == nil && !bytes.Equal(buffer[:n], g.last) // a pipe gives an error
}

func (g *growingFile) drain(buffer []byte) error {
	const remembered = 64
	for before := g.offset; !g.parser.isHopeless(); {
		n, err := unix.Read(g.descriptor, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil && !errors.Is(err, unix.EAGAIN) {
			return err
		}
		if n <= 0 {
			if g.offset > before {
				g.parser.readLine() // the last line may never get its end
			}
			break
		}
		g.offset, g.last = g.offset+int64(n), append(g.last[:0], buffer[max(n-remembered, 0):n]...)
		_, _ = g.parser.input.Write(buffer[:n]) // the parser never fails
	}
	return nil
}
