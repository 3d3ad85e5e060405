package suppress

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// staleAfter is how long a change to the file may go unnoticed.
const staleAfter = 100 * time.Millisecond

// Watcher keeps up with a Store. It is safe for concurrent use. A nil Watcher has no suppressions.
type Watcher struct {
	store  Store
	shared []Suppression
	warn   func(line string)
	set    atomic.Pointer[Set]

	looking sync.Mutex
	looked  time.Time
	file    fs.FileInfo
}

// Watch loads a store. A damaged one is an error now, and later a warning that leaves the last
// good suppressions in force. One that may not be read is always a warning, since no alert is lost by it.
// The shared suppressions apply beside the store's.
func Watch(store Store, warn func(line string), shared ...Suppression) (*Watcher, error) {
	w := &Watcher{store: store, shared: shared, warn: warn}
	w.set.Store(newSet(shared))
	w.changed()
	if err := w.load(); errors.Is(err, fs.ErrPermission) {
		warn("no suppressions apply: " + err.Error())
	} else if err != nil {
		return nil, err
	}
	return w, nil
}

// Current returns the suppressions in force. It is the same Set until the file changes.
func (w *Watcher) Current() *Set {
	if w == nil {
		return nil
	}
	if w.looking.TryLock() {
		if time.Since(w.looked) >= staleAfter {
			w.look()
		}
		w.looking.Unlock()
	}
	return w.set.Load()
}

// Refresh makes Current show a change that has just been made.
func (w *Watcher) Refresh() {
	w.looking.Lock()
	defer w.looking.Unlock()
	w.look()
}

func (w *Watcher) look() {
	if w.changed() {
		if err := w.load(); err != nil {
			w.warn("the suppressions stay as they were: " + err.Error())
		}
	}
}

func (w *Watcher) changed() bool {
	before := w.file
	w.file, _ = os.Stat(string(w.store))
	if w.looked = time.Now(); before == nil || w.file == nil {
		return (before == nil) != (w.file == nil)
	}
	return !os.SameFile(before, w.file) || !before.ModTime().Equal(w.file.ModTime()) || before.Size() != w.file.Size() || before.Mode() != w.file.Mode()
}

func (w *Watcher) load() error {
	set, err := w.store.Load()
	if err == nil {
		w.set.Store(newSet(slices.Concat(set.All, w.shared)))
	}
	return err
}
