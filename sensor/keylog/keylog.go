// Package keylog keeps the TLS secrets of NSS key logs. Its errors and warnings never quote them.
package keylog

import (
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"weir/reassembly/tls"
)

const (
	// maxFixed is how many secrets the files of a replay may hold.
	maxFixed = 1 << 22
	// generation is how many secrets are surely kept of those that come while traffic is read.
	generation = 1 << 19
)

type entry struct {
	secret []byte
	// since is the serial of the first packet that may use it.
	since uint64
}

type table map[tls.Name]entry

// Log implements tls.Secrets.
type Log struct {
	// fixed does not change once Open has returned. It is nil if no file was read whole.
	fixed table
	// growingSince is the serial from which more secrets may come.
	growingSince atomic.Uint64
	followed     followed

	mutex sync.RWMutex
	// When newer is full it replaces older.
	newer, older table
}

// Open reads key logs. With follow, it goes on reading them as they grow, are replaced or
// begin to exist. warn must be safe for concurrent use.
func Open(paths []string, follow bool, warn func(string)) (*Log, error) {
	l := &Log{newer: table{}}
	l.growingSince.Store(math.MaxUint64)
	for _, path := range paths {
		var err error
		if follow {
			l.growingSince.Store(0)
			err = l.followed.add(path, func(name tls.Name, secret []byte) { l.Remember(name, secret, 0) }, warn)
		} else {
			err = l.read(path, warn)
		}
		if err != nil {
			l.Close()
			return nil, fmt.Errorf("key log: %w", err)
		}
	}
	return l, nil
}

func (l *Log) read(path string, warn func(string)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if l.fixed == nil {
		l.fixed = table{}
	}
	p := newParser(func(name tls.Name, secret []byte) { l.fixed.add(name, entry{secret: secret}) })
	for err == nil && !p.isHopeless() {
		if _, err = io.CopyN(p.input, file, 1<<16); len(l.fixed) > maxFixed {
			return fmt.Errorf("%s: over %d secrets; give only the part that belongs to the capture", path, maxFixed)
		}
	}
	if err != nil && err != io.EOF { //nolint:errorlint // CopyN returns it bare
		return err
	}
	p.finish()
	return p.verdict(path, warn)
}

// add keeps the first secret of a name, unless that was cut short.
func (t table) add(name tls.Name, e entry) {
	if len(e.secret) > len(t[name].secret) {
		t[name] = e
	}
}

// Add takes a key log that a capture holds after the packet with some serial.
func (l *Log) Add(text []byte, serial uint64) {
	p := newParser(func(name tls.Name, secret []byte) { l.Remember(name, secret, serial+1) })
	_, _ = p.input.Write(text) // the parser never fails
	p.finish()
	l.growingSince.CompareAndSwap(math.MaxUint64, serial+1)
}

// Supply implements tls.Secrets.
func (l *Log) Supply(serial uint64) tls.Supply {
	switch {
	case serial >= l.growingSince.Load():
		return tls.Growing
	case l.fixed != nil:
		return tls.Fixed
	}
	return tls.None
}

// Find implements tls.Secrets. Before it gives up, it reads what followed files have gained.
func (l *Log) Find(name tls.Name, serial uint64) []byte {
	secret := l.find(name, serial)
	if secret == nil && len(l.followed.files) > 0 {
		l.followed.refresh()
		secret = l.find(name, serial)
	}
	return secret
}

func (l *Log) find(name tls.Name, serial uint64) []byte {
	if e, ok := l.fixed[name]; ok {
		return e.secret
	}
	l.mutex.RLock()
	defer l.mutex.RUnlock()
	for _, t := range [...]table{l.newer, l.older} {
		if e, ok := t[name]; ok && e.since <= serial {
			return e.secret
		}
	}
	return nil
}

// Remember implements tls.Secrets.
func (l *Log) Remember(name tls.Name, secret []byte, serial uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.newer) == generation {
		l.newer, l.older = table{}, l.newer
	}
	// Workers run at their own pace, so the earliest packet need not be the first to say it.
	if known, ok := l.newer[name]; ok && serial < known.since {
		delete(l.newer, name)
	}
	l.newer.add(name, entry{secret, serial})
}

// Close releases the files. No other call may be in progress or follow.
func (l *Log) Close() { l.followed.close() }
