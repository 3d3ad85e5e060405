package literal

import "golang.org/x/sys/cpu"

func findPair(first, second []byte, a, b, fold byte) int {
	if !cpu.X86.HasAVX2 || len(first) < 32 {
		return findPairPlain(first, second, a, b, fold)
	}
	return findPairAVX2(first, second[:len(first)], a, b, fold)
}

var hasAVX512 = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512VBMI && cpu.X86.HasBMI2

func markSieved(s *short, data []byte, blocks []uint64) uint32 {
	switch {
	case hasAVX512 && s.fine != nil:
		return markFineAVX512(s.fine, data, blocks)
	case cpu.X86.HasAVX2:
		return markSievedAVX2(&s.sieve, data, blocks)
	}
	return markSievedPlain(&s.sieve, data, blocks)
}

// stridedConstants are in the order in which markStridedAVX2 loads them.
var stridedConstants = [...]uint32{caseBits >> 32, wordFactor, lowFactor, highFactor, 1<<16 - 1, 0x0f0f0f0f}

// markStrided may be wrong about the places from size on.
func markStrided(t *strided, data []byte, blocks []uint64, size int) uint32 {
	switch {
	case hasAVX512:
		return markStridedAVX512(&t.filter[0], &t.shift, &stridedConstants[0], data, blocks, size)
	case cpu.X86.HasAVX2:
		return markStridedAVX2(&t.filter[0], &t.shift, &stridedConstants[0], data, blocks)
	}
	return markStridedPlain(t, data, blocks)
}

// prefetchHomes asks for the slots at some indexes, and does not wait for them.
//
//go:noescape
func prefetchHomes(slots *gram, indexes []int32)

//go:noescape
func findPairAVX2(first, second []byte, a, b, fold byte) int

//go:noescape
func markSievedAVX2(s *sieve, data []byte, blocks []uint64) uint32

//go:noescape
func markStridedAVX2(filter, shift, constants *uint32, data []byte, blocks []uint64) uint32

//go:noescape
func markFineAVX512(fine *[sieveWidth][128]byte, data []byte, blocks []uint64) uint32

//go:noescape
func markStridedAVX512(filter, shift, constants *uint32, data []byte, blocks []uint64, size int) uint32
