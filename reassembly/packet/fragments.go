package packet

import (
	"bytes"
	"container/list"
	"math/bits"
	"time"

	"weir/reassembly/oddity"
)

const (
	// fragmentTimeout is the longest that common receivers wait (RFC 8200).
	fragmentTimeout = int64(60 * time.Second)
	maxDatagram     = 65535
	// unit is the granularity of fragment offsets.
	unit = 8
	// pageSize lets one word say which of a page's units have come.
	pageSize = 64 * unit
	// What the allocator, the list and the map take for a datagram, and for a page or a frame.
	datagramOverhead = 384
	pieceOverhead    = 64
)

type fragment struct {
	offset int
	data   []byte
}

// page is a stretch of a datagram.
type page struct {
	covered uint64
	data    [pageSize]byte
}

type datagramKey struct {
	flow Key
	id   uint32
}

type datagram struct {
	key   datagramKey
	since int64
	// pages is nil where nothing has come.
	pages    []*page
	frames   []Frame
	reach    int // where the furthest piece ends
	prefix   int // units covered from the start, without a hole
	size     int // 0 until the last fragment is seen
	proto    uint8
	wireSize uint32
	held     int
}

// fragmentTable joins fragments. Where they overlap, the first to arrive wins.
type fragmentTable struct {
	byKey       map[datagramKey]*list.Element
	byAge       *list.List
	held, limit int
	report      func(oddity.Name)

	// wanting is the datagram that the latest piece added to and left unfinished, or nil.
	wanting  *list.Element
	overlaps bool
	// earlier holds the withheld frames of what the latest frame completed.
	earlier []Frame
}

func newFragmentTable(limit int, report func(oddity.Name)) fragmentTable {
	return fragmentTable{byKey: map[datagramKey]*list.Element{}, byAge: list.New(), limit: limit, report: report}
}

// add returns the whole payload if piece completes it, and then sets p's protocol and length.
func (t *fragmentTable) add(p *Packet, id uint32, piece fragment, last bool) []byte {
	if t.wanting = nil; !last {
		piece.data = piece.data[:len(piece.data)/unit*unit]
	}
	end := piece.offset + len(piece.data)
	if end > maxDatagram || len(piece.data) == 0 {
		t.report(oddity.FragmentInvalid)
		return nil
	}
	t.expire(p.Time)
	entry := t.find(p, id)
	d := entry.Value.(*datagram)
	d.wireSize += p.Length
	if last && d.size == 0 {
		d.size = end
	}
	if end != d.size {
		piece.data = piece.data[:len(piece.data)/unit*unit] // A second, different end leaves no unit half filled.
	}
	heldBefore, hadStart := d.held, d.has(0)
	fresh, seen, differs := d.cover(piece)
	d.reach, t.held = max(d.reach, end), t.held+d.held-heldBefore
	whole := d.size != 0 && d.prefix*unit >= d.size
	if t.overlaps = differs || seen && (fresh || whole) || whole && d.reach > d.size; t.overlaps {
		t.report(oddity.FragmentOverlap)
	}
	if piece.offset == 0 && !hadStart {
		d.proto = p.Key.Proto
	}
	if !whole {
		if fresh {
			t.wanting = entry
		}
		return nil
	}
	t.remove(entry)
	p.Key.Proto, p.Length, t.earlier = d.proto, d.wireSize, append(d.frames, t.earlier...)
	return d.join()
}

func (t *fragmentTable) withhold(frame *Frame) bool {
	if t.wanting == nil {
		return false
	}
	if t.overlaps {
		t.remove(t.wanting)
		return false
	}
	d, copied := t.wanting.Value.(*datagram), *frame
	copied.Data = bytes.Clone(frame.Data)
	for _, kept := range append(t.earlier, copied) {
		size := len(kept.Data) + pieceOverhead
		d.frames, d.held, t.held = append(d.frames, kept), d.held+size, t.held+size
	}
	return true
}

func (t *fragmentTable) find(p *Packet, id uint32) *list.Element {
	key := datagramKey{p.Key, id}
	if key.flow.Version == 6 {
		key.flow.Proto = 0 // only the first fragment's next header counts (RFC 8200)
	}
	entry := t.byKey[key]
	if entry == nil {
		entry = t.byAge.PushBack(&datagram{key: key, since: p.Time, held: datagramOverhead})
		t.byKey[key] = entry
		t.held += datagramOverhead
	}
	return entry
}

func (t *fragmentTable) expire(now int64) {
	for oldest := t.byAge.Front(); oldest != nil; oldest = t.byAge.Front() {
		if t.held <= t.limit && now-oldest.Value.(*datagram).since < fragmentTimeout {
			return
		}
		t.abandon(oldest)
	}
}

func (t *fragmentTable) clear() {
	for t.byAge.Len() > 0 {
		t.abandon(t.byAge.Front())
	}
}

func (t *fragmentTable) abandon(entry *list.Element) {
	t.remove(entry)
	t.report(oddity.FragmentsMissing)
}

func (t *fragmentTable) remove(entry *list.Element) {
	d := t.byAge.Remove(entry).(*datagram)
	delete(t.byKey, d.key)
	t.held -= d.held
}

// cover keeps the units of a piece that are new. It reports whether there were any, whether there
// were others, and whether those had other bytes the first time.
func (d *datagram) cover(piece fragment) (fresh, seen, differs bool) {
	for at, data := piece.offset, piece.data; len(data) > 0; {
		page := d.page(at / pageSize)
		kept, first := page.data[at%pageSize:], at%pageSize/unit
		// The next run of units that are all new, or all old.
		old := page.covered>>first&1 == 1
		units := bits.TrailingZeros64(page.covered >> first)
		if old {
			units = bits.TrailingZeros64(^page.covered >> first)
		}
		run := data[:min(len(data), len(kept), units*unit)]
		if old {
			seen, differs = true, differs || !bytes.Equal(run, kept[:len(run)])
		} else {
			fresh = true
			page.covered |= (1<<((copy(kept, run)+unit-1)/unit) - 1) << first
		}
		at, data = at+len(run), data[len(run):]
	}
	for d.has(d.prefix) {
		d.prefix++
	}
	return fresh, seen, differs
}

func (d *datagram) page(n int) *page {
	if missing := n + 1 - len(d.pages); missing > 0 {
		const pointerSize = 8
		before := cap(d.pages)
		d.pages = append(d.pages, make([]*page, missing)...)
		d.held += (cap(d.pages) - before) * pointerSize
	}
	if d.pages[n] == nil {
		d.pages[n], d.held = new(page), d.held+pageSize+pieceOverhead
	}
	return d.pages[n]
}

func (d *datagram) has(u int) bool {
	n := u * unit / pageSize
	return n < len(d.pages) && d.pages[n] != nil && d.pages[n].covered>>(u%64)&1 == 1
}

func (d *datagram) join() []byte {
	whole := make([]byte, d.size)
	for at := 0; at < d.size; at += pageSize {
		copy(whole[at:], d.pages[at/pageSize].data[:])
	}
	return whole
}
