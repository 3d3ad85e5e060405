package judge

import (
	"math/rand/v2"
	"testing"
)

func TestCleanSetHoldsOnlyWhatWasAdded(t *testing.T) {
	random, set := rand.New(rand.NewPCG(1, 2)), newCleanSet()
	if set.Has(0) || set.Has(held) {
		t.Error("an empty set has a key")
	}
	// These fill a few buckets many times over.
	for range 1000 {
		key := random.Uint64()&^(cleanBuckets-1) | random.Uint64N(4)
		before := set.Has(key)
		if set.Add(key); before || !set.Has(key) || set.Has(key^held) || set.Has(key^1<<63) {
			t.Fatalf("%x was there before, is not now, or passes for another", key)
		}
	}
}
