//go:build !amd64

package literal

func findPair(first, second []byte, a, b, fold byte) int {
	return findPairPlain(first, second, a, b, fold)
}

func markSieved(s *short, data []byte, blocks []uint64) uint32 {
	return markSievedPlain(&s.sieve, data, blocks)
}

func markStrided(t *strided, data []byte, blocks []uint64, _ int) uint32 {
	return markStridedPlain(t, data, blocks)
}

func prefetchHomes(*gram, []int32) {}
