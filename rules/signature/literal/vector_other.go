//go:build !amd64

package literal

func findPair(first, second []byte, a, b, fold byte) int {
	return findPairPlain(first, second, a, b, fold)
}

func markSieved(s *sieve, data []byte, blocks []uint32) bool { return markSievedPlain(s, data, blocks) }

func markStrided(t *strided, data []byte, blocks []uint32) bool {
	return markStridedPlain(t, data, blocks)
}
