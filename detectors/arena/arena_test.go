package arena

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

const testSize = 64 * grain

func newArena(t *testing.T) *Arena {
	t.Helper()
	a, err := New(testSize)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return a
}

func TestLoansKeepTheirContentAndGiveAllBack(t *testing.T) {
	a, random, noise := newArena(t), rand.New(rand.NewPCG(1, 2)), rand.NewChaCha8([32]byte{})
	loans, want, refused := make([]*Loan, 6), make([][]byte, 6), 0
	for i := range loans {
		loans[i] = a.Lend()
	}
	for range 3000 {
		i, data := random.IntN(len(loans)), make([]byte, random.IntN(2*grain))
		_, _ = noise.Read(data)
		if loans[i].Append(data) {
			want[i] = append(want[i], data...)
		} else {
			refused++
		}
		if random.IntN(5) == 0 && !bytes.Equal(loans[i].Bytes(), want[i]) {
			t.Fatalf("a loan of %d bytes changed", len(want[i]))
		}
		if random.IntN(12) == 0 {
			loans[i].Return()
			want[i] = nil
		}
	}
	for _, loan := range loans {
		loan.Return()
	}
	if refused == 0 || refused > 1500 || !slices.Equal(a.free, []span{{0, testSize}}) {
		t.Errorf("%d were refused, and %v is free", refused, a.free)
	}
}

func TestContentIsFoundInTheFileAndOutlivesClose(t *testing.T) {
	a := newArena(t)
	first, second := a.Lend(), a.Lend()
	defer first.Return()
	defer second.Return()
	if !first.Append([]byte("one")) || !second.Append([]byte("two")) || first.Append(make([]byte, testSize/2)) {
		t.Fatal("small content was refused, or one loan got more than half")
	}
	offset, found := a.Find(second.Bytes())
	got := make([]byte, 3)
	if _, err := a.File().ReadAt(got, int64(offset)); !found || err != nil || string(got) != "two" {
		t.Errorf("read %q: %v", got, err)
	}
	if _, found := a.Find(got); found {
		t.Error("other memory was found")
	}
	if a.Close(); string(second.Bytes()) != "two" || second.Append(make([]byte, 2*grain)) {
		t.Error("after Close, a loan was lost or could grow")
	}
}
