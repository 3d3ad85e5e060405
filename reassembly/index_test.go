package reassembly

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"weir/reassembly/packet"
)

// Past this size, with its header of 8 bytes, the allocator rounds a session up by a sixth, and a
// million flows no longer fit in a gigabyte.
func TestSessionKeepsItsSizeClass(t *testing.T) {
	if size := unsafe.Sizeof(session{}); size > 576-8 {
		t.Errorf("a session takes %d bytes", size)
	}
}

func TestIndexAgreesWithAMap(t *testing.T) {
	random, x, want := rand.New(rand.NewPCG(1, 1)), newIndex(), map[packet.Key]*session{}
	for step := range 100_000 {
		// Keys that differ only in their Way have the same hash.
		key := packet.Key{Port: [2]uint16{uint16(random.IntN(2000))}, Way: uint16(random.IntN(2))}
		s, growing := x.find(&key), step/25_000%2 == 0
		switch {
		case s != want[key] || x.size != len(want):
			t.Fatalf("step %d: found %p, want %p; %d sessions, want %d", step, s, want[key], x.size, len(want))
		case s == nil && growing:
			want[key] = &session{}
			want[key].Key = key
			x.insert(want[key])
		case s != nil && (!growing || step%4 == 0):
			x.delete(s)
			delete(want, key)
		}
	}
	if len(x.sessions) != leastSlots {
		t.Errorf("%d sessions keep %d slots", x.size, len(x.sessions))
	}
}
