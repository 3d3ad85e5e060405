package tcp

import (
	"bytes"
	"sync"
	"unsafe"

	"weir/reassembly/spool"
)

const maxUnconfirmed = 32 << 10

// unconfirmed is a copy of the last bytes delivered, as far as the receiver has not
// acknowledged them. The receiver may never have accepted them: a bad checksum, a
// low TTL or a refused Fast Open all look alike from here.
// Most streams have none most of the time, and then spend only a pointer on it.
type unconfirmed struct{ kept *streamCopy }

type streamCopy struct {
	buffer []byte
	// size counts the bytes at the end of buffer that are still unconfirmed.
	size int
}

var spareCopies = sync.Pool{New: func() any { return new(streamCopy) }}

func (u *unconfirmed) bytes() []byte {
	if u.kept == nil {
		return nil
	}
	return u.kept.buffer[len(u.kept.buffer)-u.kept.size:]
}

func (u *unconfirmed) held() int {
	if u.kept == nil {
		return 0
	}
	return int(unsafe.Sizeof(*u.kept)) + cap(u.kept.buffer)
}

func (u *unconfirmed) unused() int {
	if u.kept == nil {
		return 0
	}
	return cap(u.kept.buffer) - len(u.kept.buffer)
}

func (u *unconfirmed) add(data []byte, limit int) {
	if u.kept == nil {
		u.kept = spareCopies.Get().(*streamCopy)
	}
	c := u.kept
	data = data[max(len(data)-limit, 0):]
	c.size = min(c.size, limit-len(data))
	// Moving only when half is stale keeps the cost of moving below that of copying.
	if len(c.buffer) >= 2*c.size {
		c.buffer = c.buffer[:copy(c.buffer, u.bytes())]
	}
	c.buffer, c.size = spool.Append(c.buffer, data), c.size+len(data)
}

// confirm forgets all but the last outstanding bytes.
func (u *unconfirmed) confirm(outstanding int) {
	if c := u.kept; c != nil {
		if c.size = min(c.size, outstanding); c.size <= 0 {
			u.forget()
		}
	}
}

func (u *unconfirmed) forget() {
	const usualRequest = 2 << 10
	c := u.kept
	if c == nil {
		return
	}
	if cap(c.buffer) > usualRequest {
		spool.Recycle(c.buffer)
		c.buffer = nil
	}
	c.buffer, c.size, u.kept = c.buffer[:0], 0, nil
	spareCopies.Put(c)
}

// contradiction compares data, which begins old bytes before the stream's position, with
// the copy. If they differ it returns how far back the compared bytes begin, and else 0.
func (u *unconfirmed) contradiction(data []byte, old int) int {
	kept := u.bytes()
	back := min(old, len(kept))
	if skipped := old - back; len(data) > skipped {
		size := min(len(data)-skipped, back)
		if !bytes.Equal(data[skipped:skipped+size], kept[len(kept)-back:][:size]) {
			return back
		}
	}
	return 0
}
