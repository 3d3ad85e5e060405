package packet

import (
	"bytes"
	"container/list"
	"slices"
	"time"

	"weir/reassembly/oddity"
)

const (
	// fragmentTimeout is the longest that common receivers wait (RFC 8200).
	fragmentTimeout = int64(60 * time.Second)
	maxDatagram     = 65535
	// unit is the granularity of fragment offsets.
	unit             = 8
	datagramOverhead = 1400
	fragmentOverhead = 64
)

type fragment struct {
	offset int
	data   []byte
}

type datagramKey struct {
	flow Key
	id   uint32
}

type datagram struct {
	key      datagramKey
	since    int64
	pieces   []fragment
	frames   []Frame
	reach    int // where the furthest piece ends
	covered  [(maxDatagram + 1) / unit / 64]uint64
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

	fresh, seen := d.cover(piece.offset, end)
	d.reach = max(d.reach, end)
	whole := d.size != 0 && d.prefix*unit >= d.size
	if t.overlaps = seen && (fresh || whole) || whole && d.reach > d.size; t.overlaps {
		t.report(oddity.FragmentOverlap)
	}
	if fresh {
		if piece.offset == 0 {
			d.proto = p.Key.Proto
		}
		d.pieces = append(d.pieces, fragment{piece.offset, bytes.Clone(piece.data)})
		d.held += len(piece.data) + fragmentOverhead
		t.held += len(piece.data) + fragmentOverhead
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
		size := len(kept.Data) + fragmentOverhead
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

// cover marks a range, and reports whether it held units that were new and units that were not.
func (d *datagram) cover(start, end int) (fresh, seen bool) {
	for u := start / unit; u*unit < end; u++ {
		if d.has(u) {
			seen = true
		} else {
			fresh = true
			d.covered[u/64] |= 1 << (u % 64)
		}
	}
	for d.prefix*unit < maxDatagram && d.has(d.prefix) {
		d.prefix++
	}
	return fresh, seen
}

func (d *datagram) has(u int) bool { return d.covered[u/64]&(1<<(u%64)) != 0 }

func (d *datagram) join() []byte {
	whole := make([]byte, d.size)
	for _, piece := range slices.Backward(d.pieces) {
		if piece.offset < d.size {
			copy(whole[piece.offset:], piece.data)
		}
	}
	return whole
}
