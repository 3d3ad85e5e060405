package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"weir/sensor/fleet/link"
	"weir/sensor/store"
)

const (
	indexName = "in-use.json"
	maxItems  = 1000
	// retryWait is the pause before another attempt at an item that could not be fetched.
	retryWait = 30 * time.Second
	// A download may take downloadTime, and a second more for each downloadRate bytes.
	downloadTime = 10 * time.Second
	downloadRate = 256 << 10
)

// set holds items by their keys. One that has been shared never changes.
type set map[string]Item

func (s set) same(other set) bool {
	return maps.EqualFunc(s, other, func(a, b Item) bool { return a.SHA256 == b.SHA256 })
}

type index struct {
	Format int    `json:"format"`
	Items  []Item `json:"items"`
}

// Mirror is a machine's copy of what is published. It is safe for concurrent use.
type Mirror struct {
	folder string
	wants  func(Item) bool
	warn   func(string)
	// changed is called when there is something new to Open.
	changed func()
	// unusable counts the items that are published and could not be fetched, and rejected those that did not load.
	unusable, rejected atomic.Int64

	// opening keeps the folders in place while they are loaded.
	opening sync.Mutex
	// inUse has loaded. The detectors of the set before it may still be finishing.
	inUse, before set
	opened        bool
	// wanted is all on disk.
	wanted atomic.Pointer[set]
}

// NewMirror takes up the copy in folder, which no other process may be using.
func NewMirror(folder string, wants func(Item) bool, changed func(), warn func(line string)) (*Mirror, error) {
	m := &Mirror{folder: folder, wants: wants, changed: changed, warn: warn, inUse: set{}}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	if err := m.readIndex(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		warn(fmt.Sprintf("the copy of the fleet's lists, rules and models is not used: %s: %v", filepath.Join(folder, indexName), err))
	}
	m.wanted.Store(new(m.inUse))
	return m, nil
}

func (m *Mirror) readIndex() error {
	text, err := os.ReadFile(filepath.Join(m.folder, indexName))
	if err != nil {
		return err
	}
	var saved index
	if err := json.Unmarshal(text, &saved); err != nil {
		return err
	}
	if saved.Format != Format {
		return fmt.Errorf("it has format %d, and this weir reads format %d", saved.Format, Format)
	}
	items := set{}
	for _, item := range saved.Items {
		if err := item.check(); err != nil {
			return err
		}
		items[item.key()] = item
	}
	m.inUse = items
	return nil
}

// Items returns how many published items are in use as they are, and how many are not.
func (m *Mirror) Items() (inUse, failed int) {
	rejected := int(m.rejected.Load())
	return max(0, len(*m.wanted.Load())-rejected), rejected + int(m.unusable.Load())
}

func (m *Mirror) folderOf(item Item) string { return filepath.Join(m.folder, item.objectName()) }

// Follow keeps the copy up to date until ctx ends. It calls current whenever it is.
func (m *Mirror) Follow(ctx context.Context, session *link.Session, current func()) error {
	watcher, err := session.Policy.WatchAll(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = watcher.Stop() }()
	// entries has nil for an item that was withdrawn.
	entries := map[string][]byte{}
	var retry <-chan time.Time
	for complete := false; ; {
		select {
		case entry, open := <-watcher.Updates():
			switch {
			case !open:
				return errors.New("the catalogue is no longer watched")
			case entry == nil:
				complete = true
				m.warnOfVanished(entries)
			case entry.Operation() == jetstream.KeyValuePut:
				entries[entry.Key()] = append([]byte{}, entry.Value()...)
			default:
				entries[entry.Key()] = nil
			}
		case <-retry:
		case <-ctx.Done():
			return nil
		}
		if !complete || len(watcher.Updates()) > 0 {
			continue
		}
		if retry = nil; !m.update(ctx, session, entries) {
			retry = time.After(retryWait)
		}
		current()
	}
}

// warnOfVanished explains why a server that has lost its store does not blind the fleet.
func (m *Mirror) warnOfVanished(entries map[string][]byte) {
	for key, item := range *m.wanted.Load() {
		if _, known := entries[key]; !known {
			m.warn(fmt.Sprintf("the server no longer has %s, which nobody withdrew, so the copy here stays in use; publish it again", item))
		}
	}
}

// update fetches what is new, and reports whether it has got all that another attempt could.
func (m *Mirror) update(ctx context.Context, session *link.Session, entries map[string][]byte) (fetched bool) {
	m.prune()
	old := *m.wanted.Load()
	next, fetched, unusable := maps.Clone(old), true, 0
	for key, entry := range entries {
		item, err := parseItem(key, entry)
		if entry == nil || err == nil && !m.wants(item) {
			delete(next, key)
			continue
		}
		if _, has := next[key]; err == nil && !has && len(next) >= maxItems {
			err = fmt.Errorf("%s: a fleet may have %d items", item, maxItems)
		} else if err == nil {
			if err = m.fetch(ctx, session, item); err != nil {
				fetched, err = false, fmt.Errorf("%s: %w", item, err)
			}
		}
		if err == nil {
			next[key] = item
		} else if unusable++; ctx.Err() == nil {
			m.warn(fmt.Sprintf("something published is not taken over, and any older version stays: %v", err))
		}
	}
	m.unusable.Store(int64(unusable))
	if m.wanted.Store(&next); !next.same(old) {
		m.changed()
	}
	return fetched
}

func (m *Mirror) fetch(ctx context.Context, session *link.Session, item Item) error {
	if _, err := os.Stat(m.folderOf(item)); err == nil {
		return nil
	}
	if err := store.Disk(m.folder).Room(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTime+time.Duration(item.Size/downloadRate)*time.Second)
	defer cancel()
	archive, err := link.Fetch(ctx, session.PolicyFiles, item.objectName())
	if err != nil {
		return err
	}
	defer archive.Close()
	partial, err := os.MkdirTemp(m.folder, "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := item.unpack(archive, partial); err != nil {
		return err
	}
	return os.Rename(partial, m.folderOf(item))
}

// prune removes the folders that nothing needs.
func (m *Mirror) prune() {
	m.opening.Lock()
	defer m.opening.Unlock()
	needed := []string{indexName}
	for _, items := range []set{m.inUse, m.before, *m.wanted.Load()} {
		for _, item := range items {
			needed = append(needed, item.objectName())
		}
	}
	entries, _ := os.ReadDir(m.folder)
	for _, entry := range entries {
		if !slices.Contains(needed, entry.Name()) {
			_ = os.RemoveAll(filepath.Join(m.folder, entry.Name()))
		}
	}
}
