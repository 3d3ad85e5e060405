package payload

import (
	"math/rand/v2"
	"testing"
)

func TestTableHoldsWhatAMapDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 7, 800, 6000, 65000} {
		entries, want := []entry{{1 << 31, 1}, {1 << 31, 2}}, map[uint32]uint32{1 << 31: 2, 0: 0}
		for i := range uint32(size) {
			e := entry{random.Uint32(), i + 1}
			entries, want[e.key] = append(entries, e), e.value
		}
		table := newTable(entries)
		for key, value := range want {
			if table.get(key) != value || table.get(key+1) != want[key+1] {
				t.Fatalf("%d entries: %x gives %d, not %d, or the next is wrong", size, key, table.get(key), value)
			}
		}
	}
}
