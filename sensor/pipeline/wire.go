package pipeline

import (
	"time"

	"weir/reassembly/packet"
)

// Wire is where live frames come from.
type Wire interface {
	// Read waits for frames, no longer than wait, and appends some hundreds at most. They stay
	// valid until release, which may be nil, is called. One goroutine calls Read; releases
	// come from others, in the order of the reads, and up to 8 may be outstanding. An error
	// ends the run, so a link that is down is none.
	Read(frames []packet.Frame, wait time.Duration) (_ []packet.Frame, release func(), err error)
	// Now reads the clock that stamps the frames, in nanoseconds since 1970. It is safe for concurrent use.
	Now() int64
	// Backlog is how full the fullest ring is, from 0 to 1. It is called after each Read.
	Backlog() float64
	// Counts returns the packets that the kernel has seen and dropped since the start. It is
	// safe for concurrent use.
	Counts() (packets, drops uint64)
	// Names lists the interfaces by packet.Frame.Port.
	Names() []string
}

// Forwarder sends frames on, out of the port that they did not come from. It belongs to one goroutine.
type Forwarder interface {
	// Forward is lent the frame until Flush. The frame may be a copy, with its Data cloned.
	Forward(frame *packet.Frame)
	// Reset ends the TCP connection of a frame that is not forwarded: with the sequence number
	// p.Seq towards its destination, and p.Ack towards its source.
	Reset(frame *packet.Frame, p *packet.Packet)
	Flush()
}

// Log takes whole lines, from one goroutine.
type Log interface {
	// Append is lent lines for the length of the call.
	Append(lines []byte)
	// Flush is called whenever there is nothing more to write. An error ends the run.
	Flush() error
}
