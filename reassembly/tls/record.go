package tls

import (
	"encoding/binary"

	pool "github.com/libp2p/go-buffer-pool"

	"weir/reassembly/packet"
)

const (
	recordChangeCipher = 20
	recordHandshake    = 22
	recordData         = 23
	recordHeartbeat    = 24

	headerSize = 5
	maxBody    = 1<<14 + 2048
	// maxSearch is how far the next header can be, allowing for one that only seemed so.
	maxSearch = 2 * (headerSize + maxBody)
)

var be = binary.BigEndian

// framer finds the records of one side.
type framer struct {
	header     [headerSize]byte
	headerRead int
	// left counts the bytes that the current record still lacks.
	left int
	// body collects a wanted record that comes in pieces or, before any hello, what was searched.
	body   []byte
	wanted bool
	// doubt is how many more headers in a row it takes to be sure of the position. Until
	// then, what is no header is searched through.
	doubt    int
	searched int
}

// loss is a part of a stream that cannot be read.
type loss struct {
	// size includes record headers. It is negative if unknown.
	size int64
	// records is how many surely began in it. If inexact is set, there may be more.
	records uint64
	inexact bool
}

// least returns how many records were lost at least.
func (l *loss) least() uint64 {
	const fullRecord = headerSize + 1<<14 + 80
	return max(l.records, uint64(max(l.size, 0)/fullRecord))
}

func (l *loss) add(more loss) {
	l.size, l.records, l.inexact = addSizes(l.size, more.size), l.records+more.records, l.inexact || more.inexact
}

// addSizes adds sizes that are negative if unknown.
func addSizes(a, b int64) int64 {
	if a < 0 || b < 0 {
		return -1
	}
	return a + b
}

// beginsHeader reports whether a record header could begin so.
func beginsHeader(h []byte) bool {
	const major, lastMinor = 3, 4
	return recordChangeCipher <= h[0] && h[0] <= recordHeartbeat && (len(h) < 2 || h[1] == major) &&
		(len(h) < 3 || h[2] <= lastMinor) && (len(h) < headerSize || be.Uint16(h[3:]) <= maxBody)
}

// isSSL2Hello knows the old form in which a client may offer a newer version.
func isSSL2Hello(h []byte) bool {
	const shortest = 28
	return h[0] == 0x80 && h[1] >= shortest && h[2] == messageClientHello && h[3] == 3 && h[4] <= 3
}

// readHeader goes byte by byte, so that the result does not depend on segments.
func (c *conn) readHeader(from packet.Side, data []byte) (rest []byte) {
	s := &c.sides[from]
	s.header[s.headerRead], rest = data[0], data[1:]
	s.headerRead++
	mayBeSSL2 := s.header[0] == 0x80 && !s.greeted && !s.sealed && s.searched == 0 && s.doubt < 2
	if mayBeSSL2 && s.headerRead < headerSize {
		return rest
	}
	if mayBeSSL2 && isSSL2Hello(s.header[:]) {
		s.left, s.wanted, s.headerRead, s.doubt = int(s.header[1])-3, true, 0, 0
		return rest
	}
	for s.headerRead > 0 && !beginsHeader(s.header[:s.headerRead]) {
		if s.doubt == 0 || s.searched >= maxSearch {
			c.notTLS()
			return rest
		}
		if c.facts.State == 0 {
			s.body = append(s.body, s.header[0])
		}
		s.headerRead = copy(s.header[:], s.header[1:s.headerRead])
		s.searched, s.doubt = s.searched+1, 2
	}
	if s.headerRead < headerSize {
		return rest
	}
	if s.searched > 0 {
		c.lose(from, loss{size: int64(s.searched), inexact: true})
	}
	s.left, s.headerRead, s.searched, s.doubt, s.body = int(be.Uint16(s.header[3:])), 0, 0, max(s.doubt-1, 0), nil
	s.wanted = s.left > 0 && c.beginRecord(from)
	return rest
}

func (c *conn) readBody(from packet.Side, data []byte) (rest []byte) {
	s := &c.sides[from]
	size := min(s.left, len(data))
	data, rest = data[:size], data[size:]
	switch s.left -= size; {
	case !s.wanted:
		c.out.Flow().Encrypted += uint64(size)
	case s.left == 0 && s.body == nil:
		c.record(from, data)
	case s.body == nil:
		s.body = pool.Get(size + s.left)[:size]
		copy(s.body, data)
	case s.left > 0:
		s.body = append(s.body, data...)
	default:
		body := s.body
		body, s.body = append(body, data...), nil
		c.record(from, body)
		pool.Put(body)
	}
	return rest
}

// skip passes over a gap, and returns what is lost through it.
func (f *framer) skip(size int64) (lost loss) {
	lost.size = int64(f.headerRead + f.searched)
	if f.left > 0 && f.wanted {
		lost = loss{size: headerSize + int64(be.Uint16(f.header[3:])), records: 1}
	}
	f.dropBody()
	f.wanted = false
	beyond := size - int64(f.left)
	if size >= 0 && beyond <= 0 && f.left > 0 {
		f.left -= int(size)
		return lost
	}
	f.left, f.headerRead, f.searched, f.doubt = 0, 0, 0, 2
	if size < 0 {
		return loss{size: -1, records: lost.records, inexact: true}
	}
	return loss{size: lost.size + beyond, records: lost.records, inexact: true}
}

func (f *framer) dropBody() {
	if f.left > 0 {
		pool.Put(f.body)
	}
	f.body = nil
}
