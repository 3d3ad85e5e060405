// Package lines runs the protocols that talk in lines of text, and may switch to TLS: FTP, SMTP, IMAP and POP3.
package lines

import (
	"bytes"

	"weir/reassembly/app"
	"weir/reassembly/packet"
)

const (
	// MaxLine is the longest line that is given whole.
	MaxLine = 64 << 10
	// keptTail is how much of a longer line's end is kept, since IMAP announces its literals there.
	keptTail     = 256
	tlsHandshake = 0x16
	overhead     = 512
)

// Dialect is one protocol.
type Dialect interface {
	// Bulk is offered a side's bytes at the start of each line, and returns how many it took
	// as a message's content. It is asked again after it took some.
	Bulk(from packet.Side, data []byte) int
	// Line lends a line with its ending. One longer than MaxLine has lost its middle.
	Line(from packet.Side, line []byte)
	// Gap says that bytes are missing. The line that they interrupted is dropped.
	Gap(from packet.Side, size int64)
	// Close hands over all that is open, and is the last call.
	Close()
	Held() int
}

// Session is the app.Stream of a Dialect.
type Session struct {
	// Upgrading is set by the dialect while TLS has been asked for and not refused. Only a
	// handshake makes the switch, because decrypting mirrors go on in plain text.
	Upgrading bool
	// Opaque is set by the dialect once nothing more can be read.
	Opaque bool

	dialect Dialect
	out     app.Sink
	inner   app.Stream
	partial [2][]byte
	heard   [2]bool
	lost    bool
}

// Start must be called first.
func (s *Session) Start(dialect Dialect, out app.Sink) { s.dialect, s.out = dialect, out }

// Heard reports whether a side has sent anything.
func (s *Session) Heard(side packet.Side) bool { return s.heard[side] }

// Data implements app.Stream.
func (s *Session) Data(from packet.Side, data []byte) {
	s.heard[from] = true
	for len(data) > 0 && s.inner == nil && !s.Opaque {
		if len(s.partial[from]) == 0 {
			if n := s.dialect.Bulk(from, data); n > 0 {
				data = data[n:]
				continue
			}
			if data[0] == tlsHandshake && (s.Upgrading || !s.heard[from.Peer()] && !s.lost) {
				s.handOver()
				break
			}
		}
		data = s.readLine(from, data)
	}
	if s.inner != nil && len(data) > 0 {
		s.inner.Data(from, data)
	}
}

func (s *Session) handOver() {
	s.dialect.Close()
	s.inner = s.out.Inner()
}

func (s *Session) readLine(from packet.Side, data []byte) (rest []byte) {
	end := bytes.IndexByte(data, '\n') + 1
	if end == 0 {
		s.keep(from, data)
		return nil
	}
	line := data[:end]
	if len(s.partial[from]) > 0 || end > MaxLine {
		s.keep(from, line)
		line, s.partial[from] = s.partial[from], nil
	}
	s.dialect.Line(from, line)
	return data[end:]
}

func (s *Session) keep(from packet.Side, data []byte) {
	s.partial[from] = append(s.partial[from], data...)
	if line := s.partial[from]; len(line) > MaxLine+keptTail {
		s.partial[from] = append(line[:MaxLine], line[len(line)-keptTail:]...)
	}
}

// Gap implements app.Stream.
func (s *Session) Gap(from packet.Side, size int64) {
	if s.inner != nil {
		s.inner.Gap(from, size)
		return
	}
	s.partial[from], s.lost = nil, true
	s.dialect.Gap(from, size)
}

// End implements app.Stream.
func (s *Session) End(from packet.Side) {
	if s.inner != nil {
		s.inner.End(from)
	}
}

// Close implements app.Stream.
func (s *Session) Close() {
	if s.inner != nil {
		s.inner.Close()
	} else {
		s.dialect.Close()
	}
}

// Done implements app.Stream.
func (s *Session) Done() bool { return s.Opaque || s.inner != nil && s.inner.Done() }

// Waiting implements app.Waiter.
func (s *Session) Waiting() bool { return app.Waiting(s.inner) }

// Held implements app.Stream.
func (s *Session) Held() int {
	held := overhead + cap(s.partial[0]) + cap(s.partial[1]) + s.dialect.Held()
	if s.inner != nil {
		held += s.inner.Held()
	}
	return held
}
