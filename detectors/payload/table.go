package payload

import (
	"cmp"
	"math/bits"
	"slices"
)

// table maps hashes to numbers above zero. It is a perfect hash, so a look-up takes no branch:
// about half of them miss, in no order that a processor could learn.
type table struct {
	// Each key has a bucket, whose factor sends all its keys to slots of their own.
	factors [1 << bucketBits]uint32
	slots   []entry
	shift   uint
}

const bucketBits = 11

type entry struct{ key, value uint32 }

// newTable takes entries that are trusted. Of two with the same key, the later counts.
func newTable(entries []entry) *table {
	// Large buckets need more room to find a factor in good time.
	width := bits.Len(uint(len(entries) + len(entries)*len(entries)>>15 + 1))
	t := &table{slots: make([]entry, 1<<width), shift: uint(32 - width)}
	buckets := make([][]entry, len(t.factors))
	for _, e := range entries {
		bucket := &buckets[bucketOf(e.key)]
		*bucket = append(slices.DeleteFunc(*bucket, func(held entry) bool { return held.key == e.key }), e)
	}
	slices.SortFunc(buckets, func(a, b []entry) int { return cmp.Compare(len(b), len(a)) })
	for _, bucket := range buckets {
		for !t.place(bucket) {
			t.factors[bucketOf(bucket[0].key)] += 0x9e3779b1
		}
	}
	return t
}

// place stores all of a bucket, or none if its factor leads to a slot that is taken.
func (t *table) place(bucket []entry) bool {
	for i, e := range bucket {
		if t.slot(e.key).value != 0 {
			for _, placed := range bucket[:i] {
				*t.slot(placed.key) = entry{}
			}
			return false
		}
		*t.slot(e.key) = e
	}
	return true
}

func bucketOf(key uint32) uint32 { return key >> (32 - bucketBits) }

func (t *table) slot(key uint32) *entry {
	return &t.slots[(2*key+1)*t.factors[bucketOf(key)]>>(t.shift%32)]
}

// get returns 0 for a key that is not held.
func (t *table) get(key uint32) uint32 {
	e := t.slot(key)
	return e.value & uint32((uint64(e.key^key)-1)>>32)
}

// held puts the number of each term that is held in values, which must be as long, and returns those.
func (t *table) held(values []uint16, terms []Term) []uint16 {
	count := 0
	for i := range terms {
		value := t.get(terms[i].Hash)
		values[count] = uint16(value)
		count += int(-value >> 31)
	}
	return values[:count]
}
