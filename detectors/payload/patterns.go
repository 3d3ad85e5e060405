package payload

import (
	"encoding/binary"
	"hash/maphash"
	"sync/atomic"
)

// patterns remembers the latest patterns that scored below the floor. A pattern is all that a score
// depends on: a value's tokens and length. Most new values differ from an earlier one only in their
// numbers and identifiers, and so have its pattern. It is safe for concurrent use.
type patterns [1 << 15]atomic.Uint64

func (p *patterns) has(key uint64) bool { return p[key>>1%uint64(len(p))].Load() == key }
func (p *patterns) add(key uint64)      { p[key>>1%uint64(len(p))].Store(key) }

// patternSeed is secret, so traffic cannot give an attack the key of a benign pattern.
var patternSeed = maphash.MakeSeed()

// patternKey is the key of the value last read. It is never 0.
func (s *scorer) patternKey(length int) uint64 {
	pattern := binary.LittleEndian.AppendUint16(s.pattern[:0], uint16(length))
	for _, t := range s.features.tokens {
		pattern = binary.LittleEndian.AppendUint64(pattern, uint64(t.text)|uint64(t.shape)<<32)
	}
	s.pattern = pattern
	return maphash.Bytes(patternSeed, pattern) | 1
}
