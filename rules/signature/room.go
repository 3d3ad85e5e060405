package signature

// roomSizes are the sizes of windows' memory. They fit a segment or, with a segment to spare,
// a full window of a stream, of an HTTP message and of a body. The last allows for offloading's huge segments.
var roomSizes = [...]int{512, 2 << 10, 12 << 10, messageRoom, bodyRoom, 160 << 10}

const messageRoom, bodyRoom = 36 << 10, 84 << 10

// rooms holds the memory that one Engine's windows have given back. The latest is taken
// first, as it may still be in the processor's cache.
type rooms [len(roomSizes)][][]byte

func (r *rooms) get(size int) []byte {
	for i, fitting := range roomSizes {
		if size > fitting {
			continue
		}
		last := len(r[i]) - 1
		if last < 0 {
			return make([]byte, 0, fitting)
		}
		room := r[i][last]
		r[i][last], r[i] = nil, r[i][:last]
		return room
	}
	return make([]byte, 0, 2*size)
}

func (r *rooms) put(room []byte) {
	const spareOfEachSize = 2 << 20
	for i, size := range roomSizes {
		if cap(room) == size && len(r[i])*size < spareOfEachSize {
			r[i] = append(r[i], room[:0])
		}
	}
}

// store holds the bytes of a Window. A body that is sent as it is stands in its stream's
// store already, so its own borrows them from there for as long as it can.
type store struct {
	// data is the end of room, or else some of the lender's.
	data, room       []byte
	lender, borrower *store
}

// start returns where some of the room begins.
func (s *store) start(some []byte) int { return cap(s.room) - cap(some) }

// firstInUse returns where the bytes begin that must be kept.
func (s *store) firstInUse() int {
	if s.borrower != nil {
		return min(s.start(s.data), s.start(s.borrower.data))
	}
	return s.start(s.data)
}

// moveTo puts the bytes in use at the start of a room, which may be the present one.
func (s *store) moveTo(room []byte) {
	first := s.firstInUse()
	room = append(room[:0], s.room[first:]...)
	if b := s.borrower; b != nil {
		b.data = room[s.start(b.data)-first:][:len(b.data)]
	}
	s.data, s.room = room[s.start(s.data)-first:], room
}

// resize moves to a new room with space for more bytes.
func (s *store) resize(spare *rooms, more int) {
	// A borrower that has fallen behind would keep all that follows it in memory.
	if b := s.borrower; b != nil && s.start(b.data)+len(b.data) < len(s.room) {
		b.own(spare, 0)
	}
	old, size := s.room, len(s.room)-s.firstInUse()+more
	if s.borrower != nil && size > roomSizes[2] {
		size = max(size, bodyRoom)
	}
	s.moveTo(spare.get(size))
	spare.put(old)
}

func (s *store) add(spare *rooms, data []byte) {
	if s.lender != nil {
		s.own(spare, len(data))
	}
	if len(s.room)+len(data) > cap(s.room) {
		s.resize(spare, len(data))
	}
	s.room = append(s.room, data...)
	s.data = s.room[len(s.room)-len(s.data)-len(data):]
}

// borrow adds size bytes that begin back bytes before the lender's end, if it can do so without a copy.
func (s *store) borrow(lender *store, back, size int) bool {
	start := len(lender.room) - back
	switch {
	case back > len(lender.data):
		return false
	case s.lender == lender && lender.start(s.data)+len(s.data) == start:
	case s.lender == nil && s.room == nil && lender.borrower == nil:
		s.lender, lender.borrower = lender, s
	default:
		return false
	}
	s.data = lender.room[start-len(s.data) : start+size]
	return true
}

// own copies what was borrowed to a room with space for more bytes.
func (s *store) own(spare *rooms, more int) {
	s.room = append(spare.get(len(s.data)+more), s.data...)
	s.data, s.lender.borrower, s.lender = s.room, nil, nil
}

// keep forgets all but the last count bytes.
func (s *store) keep(count int) {
	switch s.data = s.data[len(s.data)-count:]; {
	case s.lender != nil:
		s.lender.moveTo(s.lender.room)
	case s.borrower == nil:
		s.moveTo(s.room)
	}
}

func (s *store) release(spare *rooms) {
	if s.borrower != nil {
		s.borrower.own(spare, 0)
	}
	if s.lender != nil {
		s.lender.borrower = nil
	}
	if s.room != nil {
		spare.put(s.room)
	}
	*s = store{}
}
