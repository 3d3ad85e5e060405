// Package ranges joins downloads that come in pieces, across requests and connections.
package ranges

import (
	"net/netip"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"weir/reassembly/carve"
	"weir/reassembly/coding"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/pieces"
	"weir/reassembly/spool"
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

type download struct {
	joiner pieces.Joiner
	// file receives the bytes in order, and coded does so if they must be decoded first.
	file    *carve.Writer
	coded   codedBytes
	codings coding.Stack
	etag    string
	// ranged is set once a client has asked for a part.
	ranged bool
	last   int64
	// held and waiting are as the Table has counted them.
	held    int
	waiting int64
}

type codedBytes struct{ spool.Appender }

func (*codedBytes) Gap() {}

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
		if t.held, t.waiting = t.held-d.held, t.waiting-d.waiting; d.ranged && d.file != nil {
			t.Unjoined++
		}
		d.joiner.Discard()
		if d.coded.Reset(); d.file != nil {
			d.file.Discard()
		}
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
	if d.joiner.Next() >= r.Size {
		defer t.downloads.Remove(r)
		return t.finish(d, name)
	}
	t.account(r, d)
	t.makeRoom(r, d)
	return nil, nil
}

func (t *Table) account(r Resource, d *download) {
	held := overhead + len(r.Host) + len(r.Target) + len(d.etag) + d.joiner.Held() + d.file.Held() + d.coded.Held()
	waiting := d.joiner.Waiting() + d.coded.Size()
	t.held, t.waiting = t.held+held-d.held, t.waiting+waiting-d.waiting
	d.held, d.waiting = held, waiting
}

// makeRoom moves pieces to the disk before it gives a download up.
func (t *Table) makeRoom(r Resource, latest *download) {
	for others := t.waiting - latest.waiting; others > maxWaiting || others > maxWaitingIfFull && latest.coded.Disk.Room() != nil; others = t.waiting - latest.waiting {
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
	d.coded.Shrink(d.coded.Disk)
	t.account(r, d)
}

func (t *Table) find(r Resource, piece *http1.Piece, carver *carve.Carver, now int64) *download {
	for _, oldest, ok := t.downloads.GetOldest(); ok && now-oldest.last > patience; _, oldest, ok = t.downloads.GetOldest() {
		t.downloads.RemoveOldest()
	}
	d, ok := t.downloads.Get(r)
	if ok && (d.codings != piece.Codings || d.etag != "" && len(piece.ETag) > 0 && d.etag != string(piece.ETag)) {
		t.downloads.Remove(r)
		ok = false
	}
	if !ok {
		d = &download{file: carver.Detach().Open(), coded: codedBytes{spool.Appender{Buffer: new(spool.Buffer), Disk: carver.Disk()}}, codings: piece.Codings, etag: string(piece.ETag)}
		if d.joiner = (pieces.Joiner{Out: d.file, Disk: carver.Disk()}); d.codings.Decodable() {
			d.joiner.Out = &d.coded
		}
		t.downloads.Add(r, d)
	}
	d.last = now
	return d
}

func (d *download) add(piece *http1.Piece) (err error) {
	switch d.ranged = d.ranged || piece.Ranged; {
	case piece.Bytes != nil:
		err = piece.Bytes.CopyTo(&placer{&d.joiner, piece.At}, 0)
	case piece.Prefix.Size() > d.joiner.Next():
		d.file.Discard()
		d.file = piece.Prefix.Fork()
		d.joiner.Resume(d.file, d.file.Size())
	}
	d.joiner.Advance()
	return err
}

// placer gives a Joiner consecutive bytes.
type placer struct {
	joiner *pieces.Joiner
	at     int64
}

func (p *placer) Write(data []byte) (int, error) {
	p.joiner.Add(p.at, data)
	p.at += int64(len(data))
	return len(data), nil
}

func (t *Table) finish(d *download, name string) (*subject.File, error) {
	incomplete, err := d.joiner.Finish(-1)
	if err == nil {
		err = d.coded.Finish(d.coded.Disk)
	}
	if err != nil {
		return nil, err
	}
	if d.codings.Decodable() {
		if _, err := t.decoder.Decode(d.codings, d.coded.Reader(), d.coded.Size(), d.file); err != nil {
			incomplete = oddity.FileCorrupt
		}
	}
	file := d.file
	d.file = nil
	return file.Close(name, incomplete)
}

// Close gives up all that is not whole.
func (t *Table) Close() { t.downloads.Purge() }
