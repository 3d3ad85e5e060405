package arena

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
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

func reopen(t *testing.T, a *Arena) *os.File {
	t.Helper()
	file, err := os.Open("/proc/self/fd/" + strconv.Itoa(int(a.File().Fd())))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestTheFileIsReadOnlyAndCannotBeCut(t *testing.T) {
	a := newArena(t)
	if info, err := reopen(t, a).Stat(); err != nil || info.Mode()&0o222 != 0 || a.File().Truncate(0) == nil {
		t.Errorf("it may be written or cut: %v", err)
	}
}

func TestAClosedArenaKeepsOnlyWhatIsLent(t *testing.T) {
	const size = testSize / 8
	a := newArena(t)
	file, content, loans := reopen(t, a), bytes.Repeat([]byte("x"), size), []*Loan{a.Lend(), a.Lend(), a.Lend()}
	for _, loan := range loans {
		loan.Append(content)
	}
	loans[0].Return()
	a.Close()
	loans[2].Return()
	info, err := file.Stat()
	if err != nil {
		t.Fatal(err)
	}
	if held := info.Sys().(*syscall.Stat_t).Blocks * 512; held > size || !bytes.Equal(loans[1].Bytes(), content) {
		t.Errorf("%d bytes are held for a loan of %d, or that changed", held, size)
	}
	loans[1].Return()
}
