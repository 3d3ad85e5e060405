package tcp

import (
	"bytes"
	"slices"
	"sort"

	"weir/reassembly/packet"
)

const (
	segmentOverhead = 64
	// maxRun bounds the joining of adjacent segments, and so the copying that it costs.
	maxRun = 64 << 10
)

type segment struct {
	seq, ack       uint32
	hasAck, urgent bool
	doubt          doubt
	ttl            uint8
	// at is the clock when the segment came.
	at    int64
	stamp packet.Stamp
	data  []byte
}

func (s *segment) end() uint32 { return s.seq + uint32(len(s.data)) }

func (s *segment) plain() bool { return s.doubt == noDoubt && !s.urgent }

// queue holds copies of segments in sequence order, without overlaps. An empty one is a nil pointer.
type queue struct{ *backlog }

type backlog struct {
	segments []segment
	held     int
}

func (q *queue) empty() bool    { return q.backlog == nil }
func (q *queue) head() *segment { return &q.segments[0] }

func (q *queue) pop() segment {
	head := q.segments[0]
	q.segments[0] = segment{}
	q.held -= cap(head.data) + segmentOverhead
	if q.segments = q.segments[1:]; len(q.segments) == 0 {
		q.backlog = nil
	}
	return head
}

// insert adds the bytes of seg that are not yet held, and reports whether the others differed.
func (q *queue) insert(seg segment) (conflict bool) {
	if q.empty() && len(seg.data) == 0 {
		return false
	} else if q.empty() {
		q.backlog = &backlog{}
	}
	i := sort.Search(len(q.segments), func(i int) bool { return distance(seg.seq, q.segments[i].end()) > 0 })
	for len(seg.data) > 0 {
		size := len(seg.data)
		if i < len(q.segments) && distance(seg.seq, q.segments[i].seq) <= 0 {
			first := &q.segments[i]
			held := first.data[distance(first.seq, seg.seq):]
			size = min(size, len(held))
			conflict = conflict || first.urgent != seg.urgent || !bytes.Equal(held[:size], seg.data[:size])
			if first.doubt != noDoubt && seg.doubt == noDoubt {
				copy(held, seg.data[:size])
				first.doubt, first.urgent = replaced, first.urgent && seg.urgent
			}
			i++
		} else {
			if i < len(q.segments) {
				size = min(size, distance(seg.seq, q.segments[i].seq))
			}
			piece := seg
			piece.data = seg.data[:size]
			i = q.place(i, piece)
		}
		seg.seq, seg.data = seg.seq+uint32(size), seg.data[size:]
	}
	return conflict
}

// place copies piece in before index i, and returns the index after it.
func (q *queue) place(i int, piece segment) int {
	if i > 0 {
		if last := &q.segments[i-1]; last.end() == piece.seq && last.ack == piece.ack && last.plain() && piece.plain() && len(last.data) < maxRun {
			q.held -= cap(last.data)
			last.data, last.stamp = append(last.data, piece.data...), piece.stamp
			q.held += cap(last.data)
			return i
		}
	}
	piece.data = bytes.Clone(piece.data)
	q.segments = slices.Insert(q.segments, i, piece)
	q.held += cap(piece.data) + segmentOverhead
	return i + 1
}
