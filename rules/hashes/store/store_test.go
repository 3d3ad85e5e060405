package store_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"weir/rules/hashes/digest"
	"weir/rules/hashes/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// numbered makes digests that differ only in their last bytes, the worst case for an index by prefix.
func numbered(n int) digest.Digest {
	algorithm := digest.Algorithm(n % int(digest.Algorithms))
	return digest.New(algorithm, binary.BigEndian.AppendUint32(make([]byte, algorithm.Size()-4), uint32(n)))
}

func batchOf(origin store.Origin, label string, numbers ...int) *store.Batch {
	batch := &store.Batch{}
	return must(batch, batch.AddSource(origin, func(add store.AddFunc) (err error) {
		for _, n := range numbers {
			err = errors.Join(err, add(numbered(n), label))
		}
		return err
	}))
}

func find(db *store.DB, n int) []store.Entry {
	d := numbered(n)
	return db.Find(nil, d.Algorithm, d.Bytes())
}

func TestRandomEditsAgreeWithAMap(t *testing.T) {
	const universe = 900
	type listing struct {
		origin store.Origin
		number int
	}
	random, path, want := rand.New(rand.NewPCG(3, 4)), filepath.Join(t.TempDir(), "db"), map[listing]string{}
	for step := range 40 {
		origin := store.Origin{Name: fmt.Sprint(random.IntN(3)), Allow: random.IntN(2) == 0}
		replace, victim, label := random.IntN(3) == 0, random.IntN(universe), fmt.Sprint("label ", step)
		maps.DeleteFunc(want, func(l listing, _ string) bool { return l.number == victim || replace && l.origin == origin })
		numbers := make([]int, random.IntN(400))
		for i := range numbers {
			numbers[i] = random.IntN(universe)
			want[listing{origin, numbers[i]}] = label
		}
		sources := must(store.Edit(path, store.Change{
			Add:    batchOf(origin, label, numbers...),
			Drop:   func(o store.Origin) bool { return replace && o == origin },
			Remove: func(_ store.Origin, d digest.Digest) bool { return d == numbered(victim) },
		}))
		db, got, counted := must(store.Open(path)), map[listing]string{}, 0
		for n := range universe {
			for _, entry := range find(db, n) {
				got[listing{entry.Origin, n}] = entry.Label
			}
		}
		for _, source := range sources {
			counted += source.Total()
		}
		if err := db.Close(); err != nil || !maps.Equal(got, want) || counted != len(want) {
			t.Fatalf("step %d: %d found and %d counted, want %d; %v", step, len(got), counted, len(want), err)
		}
	}
}

func TestFailedSourceLeavesNothingInALargeBatch(t *testing.T) {
	const count = 70_000 // several chunks, and more labels than are shared
	batch := &store.Batch{}
	fill := func(first int, outcome error) error {
		return batch.AddSource(store.Origin{Name: fmt.Sprint(first)}, func(add store.AddFunc) error {
			for n := first; n < first+count; n++ {
				must(0, add(numbered(n), fmt.Sprint(n)))
			}
			return outcome
		})
	}
	if fill(count, os.ErrClosed) == nil || fill(0, nil) != nil {
		t.Fatal("AddSource does not return what fill does")
	}
	db := must(batch.InMemory())
	for n := range count {
		if kept, lost := find(db, n), find(db, count+n); len(kept) != 1 || kept[0].Label != fmt.Sprint(n) || len(lost) != 0 {
			t.Fatalf("%d: found %v and %v", n, kept, lost)
		}
	}
}

func TestConcurrentWritersLoseNothingAndDisturbNoReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "db")
	must(store.Edit(path, store.Change{Add: batchOf(store.Origin{Name: "first"}, "", 100)}))
	before := must(store.Open(path))
	defer before.Close()
	var writers sync.WaitGroup
	for n := range 8 {
		writers.Go(func() { must(store.Edit(path, store.Change{Add: batchOf(store.Origin{Name: "more"}, "", n)})) })
	}
	writers.Wait()
	after := must(store.Open(path))
	defer after.Close()
	if got := after.Sources()[1].Total(); got != 8 || len(find(before, 100)) != 1 || len(find(before, 0)) != 0 {
		t.Errorf("%d of 8 edits arrived; the earlier reader sees %v and %v", got, find(before, 100), find(before, 0))
	}
}

func TestEditKeepsLinksAndPermissions(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "db"), filepath.Join(t.TempDir(), "link")
	must(store.Edit(path, store.Change{}))
	if mode := must(os.Stat(path)).Mode(); mode&0o007 != 0 {
		t.Errorf("a new database has mode %v", mode)
	}
	must(0, errors.Join(os.Chmod(path, 0o660), os.Symlink(path, link)))
	must(store.Edit(link, store.Change{Add: batchOf(store.Origin{}, "", 1)}))
	db := must(store.Open(path))
	defer db.Close()
	if mode := must(os.Stat(path)).Mode(); mode != 0o660 || len(find(db, 1)) != 1 || len(must(os.ReadDir(filepath.Dir(path)))) != 1 {
		t.Errorf("mode %v, entries %v", mode, find(db, 1))
	}
}

func TestAnyDamageIsAnError(t *testing.T) {
	whole, path := must(os.ReadFile("../testdata/version1.db")), filepath.Join(t.TempDir(), "db")
	open := func(content []byte) error {
		must(0, os.WriteFile(path, content, 0o600))
		_, err := store.Open(path)
		return err
	}
	for i := range whole {
		changed := append([]byte{}, whole...)
		changed[i] ^= 0x10
		if open(changed) == nil || open(whole[:i]) == nil {
			t.Fatalf("a change or a cut at byte %d went unnoticed", i)
		}
	}
	if _, err := store.Edit(path, store.Change{}); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("editing a damaged database: %v", err)
	}
	whole[len(store.Magic)] = 2
	if err := open(whole); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a newer database: %v", err)
	}
}
