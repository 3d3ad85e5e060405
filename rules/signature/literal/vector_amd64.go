package literal

import "golang.org/x/sys/cpu"

func findPair(first, second []byte, a, b, fold byte) int {
	if !cpu.X86.HasAVX2 || len(first) < blockSize {
		return findPairPlain(first, second, a, b, fold)
	}
	return findPairAVX2(first, second[:len(first)], a, b, fold)
}

func markSieved(s *sieve, data []byte, blocks []uint32) bool {
	if !cpu.X86.HasAVX2 {
		return markSievedPlain(s, data, blocks)
	}
	return markSievedAVX2(s, data, blocks)
}

// stridedConstants are in the order in which markStridedAVX2 loads them.
var stridedConstants = [...]uint32{caseBits >> 32, wordFactor, lowFactor, highFactor, 1<<16 - 1, 31}

func markStrided(t *strided, data []byte, blocks []uint32) bool {
	if !cpu.X86.HasAVX2 {
		return markStridedPlain(t, data, blocks)
	}
	return markStridedAVX2(&t.filter[0], &t.shift, &stridedConstants[0], data, blocks)
}

//go:noescape
func findPairAVX2(first, second []byte, a, b, fold byte) int

//go:noescape
func markSievedAVX2(s *sieve, data []byte, blocks []uint32) bool

//go:noescape
func markStridedAVX2(filter, shift, constants *uint32, data []byte, blocks []uint32) bool
