package policy

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"weir/detectors/disk"
	"weir/sensor/config"
)

// Open calls open with own and what is published laid over it. If that fails, it falls back on what
// has loaded before, and takes the changes one at a time, so that a bad item holds up no other.
func Open[T io.Closer](m *Mirror, own *config.Config, open func(*config.Config) (T, error)) (T, error) {
	m.opening.Lock()
	defer m.opening.Unlock()
	try := func(items set) (loaded T, err error) {
		c, err := m.layOver(own, items)
		if err != nil {
			return loaded, err
		}
		return open(c)
	}
	wanted := *m.wanted.Load()
	best, err := try(wanted)
	if err == nil {
		m.settle(wanted, 0)
		return best, nil
	}
	good := m.inUse
	if !good.same(wanted) {
		best, err = try(good)
	}
	// A reload that fails leaves the old set running, but a start has nothing to go back to.
	if err != nil && !m.opened && len(good) > 0 {
		good = set{}
		best, err = try(good)
	}
	if err != nil {
		return best, err
	}
	rejected := 0
	for _, key := range changes(good, wanted) {
		next, item := maps.Clone(good), good[key]
		if delete(next, key); wanted[key].SHA256 != "" {
			next[key], item = wanted[key], wanted[key]
		}
		better, err := try(next)
		if err != nil {
			rejected++
			m.warn(fmt.Sprintf("the change to the fleet's %s is not taken over, and any older version stays: %v", item, err))
			continue
		}
		best.Close()
		best, good = better, next
	}
	m.settle(good, rejected)
	return best, nil
}

// changes returns the keys whose items differ, the last first: a transformer needs its forest.
func changes(from, to set) (keys []string) {
	both := maps.Clone(from)
	maps.Copy(both, to)
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(both))) {
		if from[key].SHA256 != to[key].SHA256 {
			keys = append(keys, key)
		}
	}
	return keys
}

func (m *Mirror) layOver(own *config.Config, items set) (*config.Config, error) {
	c := *own
	c.Rules.Confined = m.folder
	for _, key := range slices.Sorted(maps.Keys(items)) {
		if err := items[key].layOver(&c, m.folderOf(items[key]), m.warn); err != nil {
			return nil, err
		}
	}
	return &c, nil
}

// settle records what has loaded, for a start while NATS is away.
func (m *Mirror) settle(items set, rejected int) {
	m.rejected.Store(int64(rejected))
	if m.opened = true; items.same(m.inUse) {
		return
	}
	m.before, m.inUse = m.inUse, items
	text, err := json.Marshal(index{Format, slices.Collect(maps.Values(items))})
	if err == nil {
		err = disk.WriteFile(filepath.Join(m.folder, indexName), text, 0o600)
	}
	if err != nil {
		m.warn(fmt.Sprintf("the copy of the fleet's lists, rules and models could not be brought up to date: %v", err))
	}
}
