//go:build !amd64

package literal

func findPair(first, second []byte, a, b, fold byte) int {
	return findPairPlain(first, second, a, b, fold)
}

func sift(s *sieve, data []byte) (at int, places uint32) { return siftPlain(s, data) }

func skipStrided(t *strided, data []byte, at int) int { return skipStridedPlain(t, data, at) }
