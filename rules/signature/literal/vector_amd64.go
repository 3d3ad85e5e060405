package literal

import "golang.org/x/sys/cpu"

var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI2

func findPair(first, second []byte, a, b, fold byte) int {
	if !vectors || len(first) < blockSize {
		return findPairPlain(first, second, a, b, fold)
	}
	return findPairAVX2(first, second[:len(first)], a, b, fold)
}

func sift(s *sieve, data []byte) (at int, places uint32) {
	if !vectors {
		return siftPlain(s, data)
	}
	return siftAVX2(s, data)
}

func skipStrided(t *strided, data []byte, at int) int {
	if !vectors {
		return skipStridedPlain(t, data, at)
	}
	return skipStridedBMI2(t.filter, t.multiplier, t.stride, data, at)
}

//go:noescape
func findPairAVX2(first, second []byte, a, b, fold byte) int

//go:noescape
func siftAVX2(s *sieve, data []byte) (at int, places uint32)

//go:noescape
func skipStridedBMI2(filter []uint64, multiplier uint64, stride int, data []byte, at int) int
