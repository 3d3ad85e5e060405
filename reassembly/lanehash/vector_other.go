//go:build !amd64

package lanehash

const hasVectors = false

var compressVectors func(v *vector, s *store, blocks int)
