package judge

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"weir/reassembly/prefetch"
)

const (
	cleanBuckets = 1 << 16
	cleanWays    = 8 // a cache line
	// held is set in each key that is stored, so that none is 0. The bucket says what the key had there.
	held = 1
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

func (s *cleanSet) Expect(key uint64) { prefetch.Value(&s[key%cleanBuckets][0]) }

func (s *cleanSet) Has(key uint64) bool {
	b, key := &s[key%cleanBuckets], key|held
	// With no branch on what is loaded, the processor goes on to the next look-up meanwhile.
	return min(
		min(b[0].Load()^key, b[1].Load()^key), min(b[2].Load()^key, b[3].Load()^key),
		min(b[4].Load()^key, b[5].Load()^key), min(b[6].Load()^key, b[7].Load()^key),
	) == 0
}

func (s *cleanSet) Add(key uint64) {
	bucket, key := &s[key%cleanBuckets], key|held
	// The victim depends on what is held, so that two keys cannot keep evicting each other.
	mixed := key
	for i := range bucket {
		switch there := bucket[i].Load(); there {
		case key:
			return
		case 0:
			bucket[i].Store(key)
			return
		default:
			mixed ^= there
		}
	}
	bucket[mixed>>32%cleanWays].Store(key)
}
