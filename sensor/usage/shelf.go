package usage

import (
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// slotSize holds the built-in detector's state, with its default settings.
	slotSize      = 4608
	slotsPerBlock = 256
)

// shelf keeps states outside Go's heap, which grows to more than twice what is in use.
// Its memory is reused, but never given back.
type shelf struct{ free [][]byte }

// replace returns a copy of content, in the place of an earlier result or of nil.
func (s *shelf) replace(old, content []byte) []byte {
	if cap(old) == slotSize {
		s.free = append(s.free, old[:0])
	}
	if len(content) == 0 || len(content) > slotSize || len(s.free) == 0 && !s.grow() {
		return slices.Clip(content)
	}
	slot := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	return append(slot, content...)
}

func (s *shelf) grow() (ok bool) {
	block, err := unix.Mmap(-1, 0, slotSize*slotsPerBlock, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	for slot := range slices.Chunk(block, slotSize) {
		s.free = append(s.free, slot[:0])
	}
	return err == nil
}
