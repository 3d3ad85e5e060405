package payload

import "math/bits"

// table maps hashes to numbers, several times faster than a map. Only trusted keys are stored.
type table struct {
	slots []slot
	shift int
}

// A slot holds its value plus one, so that zero means empty.
type slot struct{ key, value uint32 }

// newTable makes room for size keys. Most look-ups miss, and a sparse table ends them at once.
func newTable(size int) *table {
	width := bits.Len(uint(size)) + 2
	return &table{slots: make([]slot, 1<<width), shift: 32 - width}
}

func (t *table) find(key uint32) *slot {
	for at := int(key * 0x9e3779b1 >> t.shift); ; at = (at + 1) & (len(t.slots) - 1) {
		if s := &t.slots[at]; s.value == 0 || s.key == key {
			return s
		}
	}
}

func (t *table) put(key, value uint32) { *t.find(key) = slot{key, value + 1} }

func (t *table) get(key uint32) (value uint32, ok bool) {
	s := t.find(key)
	return s.value - 1, s.value != 0
}
