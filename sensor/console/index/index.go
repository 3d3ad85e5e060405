// Package index holds a sensor's logs in a form that can be looked through at once.
//
// Blocks of lines are parsed on all cores (page.go). Of an alert, a row of numbers is kept, which
// the browser gets to filter (table.go). Of any other event only its place is kept, and its line is
// read again when an alert's or a host's page needs it (detail.go, host.go).
package index

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Past either of these, the oldest quarter is let go.
const (
	maxAlerts  = 2_000_000
	maxEntries = 8_000_000
)

const maxHosts = 100_000

// Index is safe for concurrent use, but only one goroutine may call Update and Close.
type Index struct {
	sources []Source
	// dropped holds a page of each place that Update has let some of go.
	dropped []*page

	lock      sync.RWMutex
	pages     []*page
	firstPage uint32
	entries   int
	table     table
	counters  counters
	statuses  map[string]string
	// forgotten counts the events that were let go.
	forgotten int
	// epoch changes whenever rows get other numbers.
	epoch uint32
}

// New returns an empty index, which owns the sources.
func New(sources ...Source) *Index {
	return &Index{sources: sources, table: newTable(), statuses: map[string]string{}, epoch: rand.Uint32()}
}

// Close closes the sources.
func (x *Index) Close() {
	for _, source := range x.sources {
		source.Close()
	}
}

// Update takes in what is new in the sources.
func (x *Index) Update(ctx context.Context) error {
	inFlight := 2 * runtime.GOMAXPROCS(0)
	spare, ordered := make(chan *draft, inFlight), make(chan *draft, inFlight)
	for range inFlight {
		spare <- &draft{}
	}
	var merging sync.WaitGroup
	merging.Go(func() {
		for d := range ordered {
			<-d.done
			x.merge(d)
			spare <- d
		}
	})
	var failures error
	for _, source := range x.sources {
		failures = errors.Join(failures, drain(ctx, source, spare, ordered))
	}
	close(ordered)
	merging.Wait()
	x.release()
	return failures
}

func drain(ctx context.Context, source Source, spare chan *draft, ordered chan<- *draft) error {
	for ctx.Err() == nil {
		d := <-spare
		block, err := source.Next(d.buffer)
		if err != nil {
			if spare <- d; errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		d.buffer, d.done = block.Text, make(chan struct{})
		go func() {
			d.parse(source, block)
			close(d.done)
		}()
		ordered <- d
	}
	return ctx.Err()
}

func (x *Index) merge(d *draft) {
	x.lock.Lock()
	defer x.lock.Unlock()
	x.pages, x.entries = append(x.pages, d.page), x.entries+len(d.entries)+1
	for i := range d.alerts {
		d.alerts[i].page = x.firstPage + uint32(len(x.pages)) - 1
		x.table.add(&d.alerts[i])
	}
	for _, line := range d.counters {
		x.counters.add(line)
	}
	for host, status := range d.statuses {
		if _, known := x.statuses[host]; known || len(x.statuses) < maxHosts {
			x.statuses[strings.Clone(cut(host))] = strings.Clone(cut(status))
		}
	}
	if len(x.table.rows) > maxAlerts || x.entries > maxEntries {
		x.trim(maxAlerts*3/4, maxEntries*3/4)
	}
}

// trim lets the oldest pages go, until no more than so many alerts and entries are left.
func (x *Index) trim(alerts, entries int) {
	rows := x.table.rows
	for ; len(rows) > alerts || x.entries > entries; x.pages, x.firstPage = x.pages[1:], x.firstPage+1 {
		p := x.pages[0]
		rows, x.entries, x.forgotten = rows[p.alerts:], x.entries-len(p.entries)-1, x.forgotten+p.events
		if !slices.ContainsFunc(x.dropped, func(other *page) bool { return other.from == p.from }) {
			x.dropped = append(x.dropped, p)
		}
	}
	x.pages, x.table = slices.Clone(x.pages), x.table.only(rows)
	x.epoch++
}

// release tells the sources of the places that no page refers to any more.
func (x *Index) release() {
	for _, old := range x.dropped {
		if !slices.ContainsFunc(x.pages, func(p *page) bool { return p.from == old.from }) {
			old.source.Forget(old.from)
		}
	}
	x.dropped = nil
}

// Overview is what is known of the logs as a whole.
type Overview struct {
	Epoch  uint32 `json:"epoch"`
	Events int    `json:"events"`
	Alerts int    `json:"alerts"`
	// Unreadable counts the lines that are not events, and Forgotten the events that were too many to keep.
	Unreadable int `json:"unreadable"`
	Forgotten  int `json:"forgotten"`
	// First and Last are in milliseconds since 1970, and 0 without events.
	First    float64  `json:"first"`
	Last     float64  `json:"last"`
	Coverage Coverage `json:"coverage"`
}

// Overview sums up what has been read.
func (x *Index) Overview() Overview {
	x.lock.RLock()
	defer x.lock.RUnlock()
	o := Overview{Epoch: x.epoch, Alerts: len(x.table.rows), Forgotten: x.forgotten, Coverage: x.counters.coverage()}
	for _, p := range x.pages {
		o.Events, o.Unreadable = o.Events+p.events, o.Unreadable+p.unreadable
	}
	if s := x.span(); s.first <= s.last {
		o.First, o.Last = s.first, s.last
	}
	return o
}

// Vacancy returns an error if not one line has been understood, since a page that said
// "no alerts" of the wrong folder would mislead.
func (x *Index) Vacancy() error {
	switch o := x.Overview(); {
	case o.Events > 0 || o.Coverage.Known:
		return nil
	case o.Unreadable > 0:
		return errors.New("these are not EVE events")
	}
	return errors.New("there is no eve.json with events")
}

func (x *Index) span() span {
	s := noSpan()
	for _, p := range x.pages {
		s = s.with(p.span)
	}
	return s
}

// location is a line of the index.
type location struct {
	page *page
	place
}

// find returns the lines of each key, in the order of the logs.
func (x *Index) find(keys []uint64) map[uint64][]location {
	found := make(map[uint64][]location, len(keys))
	for _, key := range keys {
		found[key] = nil
	}
	for _, p := range x.pages {
		for _, e := range p.entries {
			if earlier, wanted := found[e.key]; wanted {
				found[e.key] = append(earlier, location{p, e.place})
			}
		}
	}
	return found
}
