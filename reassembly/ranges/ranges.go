// Package ranges joins downloads that come in pieces, across requests and connections.
package ranges

import (
	"net/netip"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"weir/reassembly/carve"
	"weir/reassembly/coding"
	"weir/reassembly/http1"
	"weir/reassembly/subject"
)

const (
	maxDownloads = 4096
	overhead     = 512
	// patience is how long after its last piece a download may still be resumed.
	patience = int64(time.Hour)
	// The downloads before the latest may have so many bytes wait on the disk, or less once it is
	// full. Most never become whole, like a video that was watched from its middle.
	maxWaiting, maxWaitingIfFull = 4 << 30, 64 << 20
)

// Resource names a download to one client.
type Resource struct {
	Client       netip.Addr
	Host, Target string
	Size         int64
}

// ResourceOf returns what tx downloads, given its whole size.
func ResourceOf(tx *http1.Transaction, client netip.Addr, size int64) Resource {
	return Resource{client, string(tx.Hostname), string(tx.Request.Target), size}
}

// Table holds the downloads that are not whole yet. It is not safe for concurrent use.
type Table struct {
	downloads   *simplelru.LRU[Resource, *download]
	held, limit int
	waiting     int64
	decoder     coding.Decoder
	// Unjoined counts the downloads in ranges that were given up.
	Unjoined uint64
}

// NewTable returns a table that holds at most limit bytes of memory.
func NewTable(limit int) *Table {
	t := &Table{limit: limit}
	t.downloads, _ = simplelru.NewLRU(maxDownloads, func(_ Resource, d *download) {
		if t.held, t.waiting = t.held-d.held, t.waiting-d.waiting; d.ranged && !d.joined {
			t.Unjoined++
		}
		d.joiner.Discard()
		d.coded.Reset()
		d.file.Discard()
	})
	return t
}

// Add takes a piece at a packet time. If that completes the download, it returns the file. An
// error means that bytes did not fit on the disk.
func (t *Table) Add(r Resource, name string, piece *http1.Piece, carver *carve.Carver, now int64) (*subject.File, error) {
	d := t.find(r, piece, carver, now)
	if err := d.add(piece); err != nil {
		t.downloads.Remove(r)
		return nil, err
	}
	if d.joiner.Covers(r.Size) {
		defer t.downloads.Remove(r)
		return d.finish(name, carver, &t.decoder)
	}
	t.account(r, d)
	t.makeRoom(r, d)
	return nil, nil
}

// Preceding returns a copy of the download that a piece continues, so that the piece need not wait
// until its end. It is nil if there is none, or if its content would have to be copied too.
func (t *Table) Preceding(r Resource, piece *http1.Piece) *carve.Writer {
	d, ok := t.downloads.Peek(r)
	if !ok || !d.fits(piece) || d.file == nil || d.joiner.Next() != piece.At || d.file.Size() != piece.At || d.file.Keeps() {
		return nil
	}
	return d.file.Fork()
}

func (t *Table) account(r Resource, d *download) {
	held := overhead + len(r.Host) + len(r.Target) + len(d.etag) + d.joiner.Held() + d.file.Held() + d.coded.Held()
	waiting := d.joiner.Waiting() + d.coded.Size()
	t.held, t.waiting = t.held+held-d.held, t.waiting+waiting-d.waiting
	d.held, d.waiting = held, waiting
}

// makeRoom moves pieces to the disk before it gives a download up.
func (t *Table) makeRoom(r Resource, latest *download) {
	for others := t.waiting - latest.waiting; others > maxWaiting || others > maxWaitingIfFull && latest.joiner.Disk.Room() != nil; others = t.waiting - latest.waiting {
		t.downloads.RemoveOldest()
	}
	if t.held > t.limit {
		t.shrink(r, latest)
	}
	for t.held > t.limit {
		r, oldest, _ := t.downloads.GetOldest()
		if t.shrink(r, oldest); t.held > t.limit {
			t.downloads.RemoveOldest()
		}
	}
}

func (t *Table) shrink(r Resource, d *download) {
	d.joiner.Shrink()
	d.coded.Shrink(d.joiner.Disk)
	t.account(r, d)
}

func (t *Table) find(r Resource, piece *http1.Piece, carver *carve.Carver, now int64) *download {
	for _, oldest, ok := t.downloads.GetOldest(); ok && now-oldest.last > patience; _, oldest, ok = t.downloads.GetOldest() {
		t.downloads.RemoveOldest()
	}
	d, ok := t.downloads.Get(r)
	if ok && !d.fits(piece) {
		t.downloads.Remove(r)
		ok = false
	}
	if !ok {
		d = newDownload(piece, carver)
		t.downloads.Add(r, d)
	}
	d.last = now
	return d
}

// Close gives up all that is not whole.
func (t *Table) Close() { t.downloads.Purge() }
