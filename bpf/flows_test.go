package bpf

import (
	"testing"
	"unsafe"
)

// The programs themselves are tested on real links, in sensor/live.

func TestFullBucketRefusesAndRemovalMakesRoom(t *testing.T) {
	table := &Flows{buckets: make([]weirBucket, 1), flows: make([]weirFlow, ways)}
	key := func(n int) *Key { return &Key{Port: [2]uint16{uint16(1000 + n), 443}, Version: 4} }
	for n := range ways {
		if !table.Add(key(n)) || table.Add(key(n)) {
			t.Fatalf("flow %d was not added just once", n)
		}
		table.flows[n].Packets[1] = uint64(n)
	}
	if table.Add(key(ways)) || table.Remove(key(ways)) != (Counts{}) {
		t.Error("a flow was found in a bucket that had no room for it")
	}
	if got := table.Remove(key(3)).Packets; got != [2]uint64{0, 3} {
		t.Errorf("removed with the counts %v", got)
	}
	if !table.Add(key(ways)) || table.Counts(key(ways)) != (Counts{}) || table.Counts(key(4)).Packets[1] != 4 {
		t.Error("the freed place was not reused cleanly")
	}
}

// The kernel rounds an array's elements up to eight bytes, and share does not.
func TestSharedArraysHaveTheLayoutOfTheirTypes(t *testing.T) {
	spec, err := loadWeir()
	if err != nil {
		t.Fatal(err)
	}
	for name, size := range map[string]uintptr{
		weirMapControls: unsafe.Sizeof(weirControl{}), weirMapBuckets: unsafe.Sizeof(weirBucket{}), weirMapFlows: unsafe.Sizeof(weirFlow{}),
	} {
		if got := spec.Maps[name].ValueSize; uintptr(got) != size || size%8 != 0 {
			t.Errorf("%s: elements of %d bytes in C and %d in Go", name, got, size)
		}
	}
}
