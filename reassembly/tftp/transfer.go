package tftp

import (
	"math"
	"unsafe"

	"github.com/zeebo/xxh3"

	"weir/reassembly/carve"
	"weir/reassembly/event"
	"weir/reassembly/netascii"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/pieces"
)

// patience is far above any window of blocks.
const patience = 16 << 20

type sighting struct {
	position int64
	hash     uint64
}

// transfer is one file's blocks.
type transfer struct {
	stream  *stream
	from    packet.Side
	request *request
	options options
	// file is nil once it has been handed over.
	file   *carve.Writer
	unix   *netascii.Unix
	gaps   bool
	joiner pieces.Joiner
	// highest counts blocks from 1 without wrapping, and number is what that block was called.
	highest int64
	number  uint16
	// size is negative until the last block is seen.
	size int64
	// firstHash and recent hold the hashes of blocks, by which a repeat is told from a contradiction.
	firstHash uint64
	recent    [16]sighting
}

func newTransfer(s *stream, from packet.Side, firstSize int) *transfer {
	t := &transfer{stream: s, from: from, request: s.request, file: s.out.OpenFile(from), size: -1}
	switch {
	case s.granted != nil:
		t.options = *s.granted
	case s.request != nil && s.request.asked.block == firstSize:
		t.options = s.request.asked
	}
	if t.options.block == 0 {
		t.options.block = defaultBlock
		// With the options unseen, a larger block shows that they were granted.
		if firstSize > defaultBlock {
			t.options.block = firstSize
			if s.request != nil {
				t.options.block = max(firstSize, s.request.asked.block)
			}
		}
	}
	if s.request != nil && s.request.Mode == "netascii" {
		t.unix = netascii.New(s.out, t.file)
	}
	t.joiner = pieces.Joiner{Out: t, Disk: s.out.Disk(), Patience: patience}
	return t
}

// isFollowedBy reports whether a block begins another file, rather than repeating one of this.
func (t *transfer) isFollowedBy(number uint16, block []byte) bool {
	return t.file == nil && number == 1 && t.highest <= math.MaxUint16 && xxh3.Hash(block) != t.firstHash
}

// place returns a block's position, counted from 1: the one with its number that is nearest the highest.
func (t *transfer) place(number uint16) int64 {
	if t.highest == 0 {
		return int64(number)
	}
	step := int64(int16(number - t.number))
	// Some senders go from 65535 to 1. Without a window, no block can be skipped unless the capture lost it.
	if t.number == math.MaxUint16 && number == 1 && t.options.window <= 1 {
		t.options.rollover = 1
	}
	if t.options.rollover == 1 {
		switch {
		case step > 0 && number < t.number:
			step--
		case step < 0 && number > t.number:
			step++
		}
	}
	return t.highest + step
}

func (t *transfer) add(number uint16, block []byte) {
	position := t.place(number)
	if position < 1 || len(block) > t.options.block {
		t.stream.out.Oddity(oddity.TFTPMalformed)
		return
	}
	this, last := sighting{position, xxh3.Hash(block)}, &t.recent[position%int64(len(t.recent))]
	if last.position == position && *last != this {
		t.stream.out.Oddity(oddity.TFTPConflict)
	}
	if *last = this; t.file == nil {
		return
	}
	if position > t.highest {
		t.highest, t.number = position, number
	}
	if position == 1 {
		t.firstHash = this.hash
	}
	at := (position - 1) * int64(t.options.block)
	if len(block) < t.options.block {
		t.size = at + int64(len(block))
	}
	t.joiner.Add(at, block)
	if t.joiner.Advance(); t.joiner.Next() == t.size {
		t.finish()
	}
}

// Write takes the file's bytes in order.
func (t *transfer) Write(data []byte) (int, error) {
	t.unix.Add(data)
	return t.file.Write(data)
}

// Gap says that blocks are missing here.
func (t *transfer) Gap() {
	t.gaps = true
	t.file.Gap()
}

func (t *transfer) finish() {
	if t.file == nil {
		return
	}
	out := t.stream.out
	incomplete, err := t.joiner.Finish(t.size)
	if err != nil {
		out.Oddity(oddity.SpoolFailed)
	}
	switch {
	case incomplete == oddity.FileRange:
		t.Gap()
	case t.size < 0:
		incomplete = oddity.FileCutShort
	}
	var name string
	var carrier event.Event
	if t.request != nil {
		name, carrier = t.request.File, &t.request.TFTP
	}
	out.CloseFile(t.from, t.file, name, incomplete, carrier)
	t.unix.Close(t.from, name, incomplete == "" && !t.gaps, carrier)
	t.file, t.unix = nil, nil
}

func (t *transfer) held() int {
	if t == nil {
		return 0
	}
	return int(unsafe.Sizeof(*t)) + t.file.Held() + t.unix.Held() + t.joiner.Held()
}
