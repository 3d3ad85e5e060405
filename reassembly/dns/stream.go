package dns

import (
	"weir/reassembly/app"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// stream is DNS over TCP.
type stream struct {
	reporter
	sides [2]struct {
		// message is the start of one, with its length.
		message []byte
		// skip is what remains of a message with a gap.
		skip int
		// adrift is set while it is not known where a message begins.
		adrift bool
	}
	// other takes all the bytes once they have turned out not to be DNS.
	other app.Stream
}

func openTCP(_ packet.Side, out app.Sink) app.Stream { return &stream{reporter: reporter{out: out}} }

func (s *stream) Data(from packet.Side, data []byte) {
	side := &s.sides[from]
	if side.adrift = side.adrift && !beginsMessage(data); side.adrift && s.other == nil {
		return
	}
	skipped := min(side.skip, len(data))
	data, side.skip = data[skipped:], side.skip-skipped
	for len(data) > 0 && s.other == nil {
		size := min(needed(side.message), len(data))
		side.message, data = append(side.message, data[:size]...), data[size:]
		switch {
		case len(side.message) == lengthSize+headerSize && !beginsMessage(side.message) && !usesPort(s.out.Flow()):
			s.out.Oddity(oddity.DNSMalformed)
			s.other = s.out.Inner()
			s.other.Data(from, side.message)
		case needed(side.message) == 0:
			s.report(from, side.message[lengthSize:])
			side.message = side.message[:0]
		}
	}
	if len(data) > 0 {
		s.other.Data(from, data)
	}
}

// needed returns how many bytes complete the length, the header or the whole, whichever comes next.
func needed(message []byte) int {
	if len(message) < lengthSize {
		return lengthSize - len(message)
	}
	size := lengthSize + int(be.Uint16(message))
	if len(message) < lengthSize+headerSize {
		size = min(size, lengthSize+headerSize)
	}
	return size - len(message)
}

func (s *stream) Gap(from packet.Side, size int64) {
	if s.other != nil {
		s.other.Gap(from, size)
		return
	}
	side := &s.sides[from]
	if len(side.message) >= lengthSize {
		side.skip = lengthSize + int(be.Uint16(side.message)) - len(side.message)
	}
	if s.cutShort(from); size < 0 || size > int64(side.skip) {
		side.skip, side.adrift = 0, true
	} else {
		side.skip -= int(size)
	}
}

// cutShort reports what there is of a message.
func (s *stream) cutShort(from packet.Side) {
	if message := s.sides[from].message; len(message) > lengthSize {
		s.report(from, message[lengthSize:])
	}
	s.sides[from].message = nil
}

func (s *stream) End(from packet.Side) {
	if s.other != nil {
		s.other.End(from)
	}
}

func (s *stream) Close() {
	if s.other != nil {
		s.other.Close()
		return
	}
	s.cutShort(0)
	s.cutShort(1)
}

func (s *stream) Done() bool { return s.other != nil && s.other.Done() }

func (s *stream) Held() int {
	held := 128 + cap(s.sides[0].message) + cap(s.sides[1].message)
	if s.other != nil {
		held += s.other.Held()
	}
	return held
}
