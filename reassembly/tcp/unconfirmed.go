package tcp

import (
	"bytes"

	"weir/reassembly/spool"
)

const maxUnconfirmed = 32 << 10

// unconfirmed is a copy of the last bytes delivered, as far as the receiver has not
// acknowledged them. The receiver may never have accepted them: a bad checksum, a
// low TTL or a refused Fast Open all look alike from here.
type unconfirmed struct {
	buffer []byte
	// size counts the bytes at the end of buffer that are still unconfirmed.
	size int
}

func (u *unconfirmed) bytes() []byte { return u.buffer[len(u.buffer)-u.size:] }

func (u *unconfirmed) add(data []byte, limit int) {
	data = data[max(len(data)-limit, 0):]
	u.size = min(u.size, limit-len(data))
	// Moving only when half is stale keeps the cost of moving below that of copying.
	if len(u.buffer) >= 2*u.size {
		u.buffer = u.buffer[:copy(u.buffer, u.bytes())]
	}
	u.buffer, u.size = spool.Append(u.buffer, data), u.size+len(data)
}

// confirm forgets all but the last outstanding bytes.
func (u *unconfirmed) confirm(outstanding int) {
	if u.size = min(u.size, outstanding); u.size <= 0 {
		u.forget()
	}
}

func (u *unconfirmed) forget() {
	spool.Recycle(u.buffer)
	*u = unconfirmed{}
}

// contradiction compares data, which begins old bytes before the stream's position, with
// the copy. If they differ it returns how far back the compared bytes begin, and else 0.
func (u *unconfirmed) contradiction(data []byte, old int) int {
	back := min(old, u.size)
	if skipped := old - back; len(data) > skipped {
		size := min(len(data)-skipped, back)
		if !bytes.Equal(data[skipped:skipped+size], u.buffer[len(u.buffer)-back:][:size]) {
			return back
		}
	}
	return 0
}
