package judge

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	cleanBuckets = 1 << 17
	cleanWays    = 4
)

// cleanSet remembers, without locks, the keys of values that raised no alert.
// It forgets at random when it is full. Keys are hashes under a secret seed, so
// traffic cannot make an attack pass for a clean value.
type cleanSet [cleanBuckets][cleanWays]atomic.Uint64

// newCleanSet asks for huge pages: with small ones, nearly every look-up would miss the TLB too.
func newCleanSet() *cleanSet {
	const size, hugePage = unsafe.Sizeof(cleanSet{}), 2 << 20
	room := make([]byte, size+hugePage)
	room = room[-uintptr(unsafe.Pointer(&room[0]))%hugePage:][:size]
	_ = unix.Madvise(room, unix.MADV_HUGEPAGE) // only speed depends on it
	s := (*cleanSet)(unsafe.Pointer(&room[0]))
	// A page that is first read costs a second fault, which interrupts every core.
	const bucketsPerPage = 4096 / (8 * cleanWays)
	for i := 0; i < cleanBuckets; i += bucketsPerPage {
		s[i][0].Store(0)
	}
	return s
}

func (s *cleanSet) Has(key uint64) bool {
	bucket := &s[key%cleanBuckets]
	// With no branch on what is loaded, the processor goes on to the next look-up meanwhile.
	return min(bucket[0].Load()^key, bucket[1].Load()^key, bucket[2].Load()^key, bucket[3].Load()^key) == 0 && key != 0
}

func (s *cleanSet) Add(key uint64) {
	bucket := &s[key%cleanBuckets]
	for i := range bucket {
		if held := bucket[i].Load(); held == 0 || held == key {
			bucket[i].Store(key)
			return
		}
	}
	// The victim depends on what is held, so that two keys cannot keep evicting each other.
	bucket[(key^bucket[0].Load()^bucket[1].Load()^bucket[2].Load()^bucket[3].Load())>>62].Store(key)
}
