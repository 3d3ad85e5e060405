package store

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"weir/rules/hashes/digest"
)

func TestAFileThatIsEmptiedWhileOpenCrashesNothing(t *testing.T) {
	path, batch, sum := filepath.Join(t.TempDir(), "db"), &Batch{}, sha256.Sum256([]byte("listed"))
	err := batch.AddSource(Origin{Name: "list"}, func(add AddFunc) error { return add(digest.New(digest.SHA256, sum[:]), "") })
	_, editErr := Edit(path, Change{Add: batch})
	small, openErr := Open(path)
	file, fileErr := os.Open(path)
	if err := errors.Join(err, editErr, openErr, fileErr); err != nil {
		t.Fatal(err)
	}
	defer small.Close()
	defer file.Close()
	// The same file, mapped as a large one is.
	large := &DB{}
	if large.mapping, err = load(file, verifiedOnOpen+1); err != nil {
		t.Fatal(err)
	}
	defer large.Close()
	if err := errors.Join(large.parse(large.mapping[:len(small.mapping)]), os.Truncate(path, 0)); err != nil {
		t.Fatal(err)
	}
	if len(small.Find(nil, digest.SHA256, sum[:])) != 1 || len(large.Find(nil, digest.SHA256, sum[:])) != 0 {
		t.Error("a small database must keep its hashes, and a large one has none left")
	}
}
