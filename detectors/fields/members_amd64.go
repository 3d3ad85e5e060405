package fields

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// membersAVX2 is members for a whole block at b.
//
//go:noescape
func membersAVX2(s *charSet, b *byte) uint64

// members has a bit for each member among the first bytes of b, up to a block of them.
func (s *charSet) members(b []byte) uint64 {
	const page = 4096
	first := unsafe.SliceData(b)
	switch {
	case !cpu.X86.HasAVX2:
	case len(b) >= block:
		return membersAVX2(s, first)
	// What lies past the end can be loaded if it is on the same page, and is then masked.
	case len(b) > 0 && uintptr(unsafe.Pointer(first))%page <= page-block:
		return membersAVX2(s, first) & (1<<(len(b)%block) - 1)
	}
	return s.membersOneByOne(b)
}
