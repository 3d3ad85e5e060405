package store_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/rules/hashes/digest"
	"weir/rules/hashes/store"
)

func TestAFileThatIsEmptiedWhileOpenCrashesNothing(t *testing.T) {
	// Long labels make a database that is large enough to be mapped.
	for _, size := range []int{10, 130_000} {
		path, batch := filepath.Join(t.TempDir(), "db"), &store.Batch{}
		must(0, batch.AddSource(store.Origin{Name: "list"}, func(add store.AddFunc) error {
			for n := range size {
				d := numbered(n*int(digest.Algorithms) + int(digest.SHA256))
				must(0, add(d, strings.Repeat(d.String(), 4)))
			}
			return nil
		}))
		must(store.Edit(path, store.Change{Add: batch}))
		db := must(store.Open(path))
		must(0, os.Truncate(path, 0))
		if found := len(find(db, int(digest.SHA256))) == 1; found != (size == 10) {
			t.Errorf("%d hashes: found is %v", size, found)
		}
		must(0, db.Close())
	}
}
