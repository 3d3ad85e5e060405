// Package websocket takes the framing off a WebSocket's messages (RFC 6455).
//
// A message that begins as a program, document or archive does is a file. The others are joined
// into one stream each way, as tools that tunnel through WebSockets do. Once that stream has
// begun, files go into it too, since a tunnelled download may begin at the start of a message.
package websocket

import (
	"cmp"
	"crypto/subtle"
	"encoding/binary"

	"weir/reassembly/app"
	"weir/reassembly/carve"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	opText   = 1
	opBinary = 2
	opClose  = 8
	opPong   = 10

	flagFinal      = 0x80
	flagCompressed = 0x40
	flagMasked     = 0x80

	maxHeader = 14
	// sample is how much of a message tells whether it is a file.
	sample = 512
)

type side struct {
	header     [maxHeader]byte
	headerSize int
	remaining  uint64
	mask       [4]byte
	// control is set within a frame that is no part of a message, and final within a message's last.
	masked, control, final bool

	start []byte
	file  *carve.Writer
	// decided is set once the message's start has told where it goes.
	decided bool
	// streams is set once a message has not been a file.
	streams bool
	// skipped is set if the rest of the message cannot be read.
	skipped bool
	// plain is set once the side has stopped sending frames.
	plain bool
	// compressed is set within a message that is collected in deflated.
	compressed bool
	deflated   deflated
}

// Conn is one connection. It implements app.Stream.
type Conn struct {
	out    app.Sink
	inner  app.Stream
	sides  [2]side
	buffer [2048]byte
}

// NewConn begins a connection whose other messages go to inner.
func NewConn(inner app.Stream, out app.Sink) *Conn { return &Conn{out: out, inner: inner} }

// Data takes the next bytes of a side.
func (c *Conn) Data(from packet.Side, data []byte) {
	for s := &c.sides[from]; len(data) > 0; {
		switch {
		case s.plain:
			c.inner.Data(from, data)
			return
		case s.remaining == 0:
			s.header[s.headerSize], s.headerSize, data = data[0], s.headerSize+1, data[1:]
			c.readHeader(from)
		default:
			payload := data[:min(uint64(len(data)), s.remaining, uint64(len(c.buffer)))]
			data, s.remaining = data[len(payload):], s.remaining-uint64(len(payload))
			if !s.control && !s.skipped {
				c.take(from, s.unmask(c.buffer[:len(payload)], payload))
			}
			c.endFrameIfRead(from)
		}
	}
}

func (s *side) unmask(buffer, payload []byte) []byte {
	if !s.masked {
		return payload
	}
	for filled := copy(buffer, s.mask[:]); filled < len(buffer); {
		filled += copy(buffer[filled:], buffer[:filled])
	}
	subtle.XORBytes(buffer, buffer, payload)
	turn := len(payload) % 4
	s.mask = [4]byte{s.mask[turn], s.mask[(turn+1)%4], s.mask[(turn+2)%4], s.mask[(turn+3)%4]}
	return buffer
}

// readHeader begins a frame once its header is whole.
func (c *Conn) readHeader(from packet.Side) {
	s := &c.sides[from]
	header, opcode := s.header[:s.headerSize], s.header[0]&0x3F
	if isControl := flagFinal|opClose <= header[0] && header[0] <= flagFinal|opPong; opcode > opBinary && !isControl {
		c.stopFraming(from, oddity.FileCutShort)
		c.inner.Data(from, header)
		return
	}
	length, lengthSize, maskSize := uint64(s.header[1]&^flagMasked), 0, int(s.header[1]&flagMasked)/flagMasked*4
	if length >= 126 {
		lengthSize = 2 + 6*int(length-126)
	}
	if len(header) < 2+lengthSize+maskSize {
		return
	}
	switch lengthSize {
	case 2:
		length = uint64(binary.BigEndian.Uint16(header[2:]))
	case 8:
		length = binary.BigEndian.Uint64(header[2:])
	}
	copy(s.mask[:], header[2+lengthSize:])
	s.headerSize, s.remaining, s.masked, s.control, s.final = 0, length, maskSize > 0, opcode >= opClose, header[0]&flagFinal != 0
	if opcode == opText || opcode == opBinary {
		c.endMessage(from, oddity.FileCutShort)
		s.skipped, s.compressed = false, header[0]&flagCompressed != 0
	}
	c.endFrameIfRead(from)
}

func (c *Conn) take(from packet.Side, payload []byte) {
	if s := &c.sides[from]; s.compressed {
		s.deflated.message.Append(payload, c.out.Disk())
	} else {
		c.write(from, payload)
	}
}

func (c *Conn) write(from packet.Side, data []byte) {
	s := &c.sides[from]
	if !s.decided {
		size := min(len(data), sample-len(s.start))
		if s.start, data = append(s.start, data[:size]...), data[size:]; len(s.start) < sample {
			return
		}
		c.decide(from)
	}
	if s.file != nil {
		_, _ = s.file.Write(data)
	}
	if len(data) > 0 && (s.file == nil || s.streams) {
		s.streams = true
		c.inner.Data(from, data)
	}
}

func (c *Conn) decide(from packet.Side) {
	s := &c.sides[from]
	if s.decided = true; carve.HasMagic(s.start) {
		s.file = c.out.OpenFile(from)
	}
	c.write(from, s.start)
	s.start = s.start[:0]
}

func (c *Conn) endFrameIfRead(from packet.Side) {
	if s := &c.sides[from]; s.remaining == 0 && s.final && !s.control {
		c.endMessage(from, "")
	}
}

func (c *Conn) endMessage(from packet.Side, incomplete oddity.Name) {
	s := &c.sides[from]
	if s.compressed && !s.deflated.inflate(incomplete == "", c.out.Disk(), func(data []byte) { c.write(from, data) }) {
		c.out.Oddity(oddity.CompressedMessage)
		incomplete = cmp.Or(incomplete, oddity.FileCorrupt)
	}
	if s.compressed = false; len(s.start) > 0 {
		c.decide(from)
	}
	if s.file != nil {
		c.out.CloseFile(from, s.file, "", incomplete, nil)
	}
	s.file, s.decided = nil, false
}

func (c *Conn) stopFraming(from packet.Side, why oddity.Name) {
	c.endMessage(from, why)
	c.sides[from].plain = true
}

// Gap ends the message that it falls in. Only a gap within a frame leaves the framing known.
func (c *Conn) Gap(from packet.Side, size int64) {
	s := &c.sides[from]
	if c.endMessage(from, oddity.FileGap); size < 0 || uint64(size) > s.remaining {
		s.plain = true
	} else {
		s.remaining, s.skipped = s.remaining-uint64(size), true
	}
	c.inner.Gap(from, -1)
}

// End says that a side has closed its stream.
func (c *Conn) End(from packet.Side) {
	c.endMessage(from, oddity.FileCutShort)
	c.inner.End(from)
}

// Close hands over all that is open.
func (c *Conn) Close() {
	c.endMessage(0, oddity.FileCutShort)
	c.endMessage(1, oddity.FileCutShort)
	c.inner.Close()
}

// Done reports whether nothing that follows could be inspected.
func (c *Conn) Done() bool { return c.sides[0].plain && c.sides[1].plain && c.inner.Done() }

// Held returns the bytes of memory in use.
func (c *Conn) Held() int {
	a, b := &c.sides[0], &c.sides[1]
	return len(c.buffer) + 2*sample + a.file.Held() + b.file.Held() + a.deflated.held() + b.deflated.held() + c.inner.Held()
}
