package store_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"weir/reassembly/subject"
	"weir/sensor/store"
)

func TestWhatACrashLeftIsPutRight(t *testing.T) {
	root, content := t.TempDir(), []byte("content")
	s, file := store.New(root), &subject.File{Content: content, Size: int64(len(content)), SHA256: sha256.Sum256(content)}
	stored := filepath.Join(root, fmt.Sprintf("%x/%x", file.SHA256[:1], file.SHA256))
	old, recent, yesterday := filepath.Join(root, "tmp/file.1"), filepath.Join(root, "tmp/file.2"), time.Now().AddDate(0, 0, -1)
	err := errors.Join(
		s.Put(file), os.Truncate(stored, 0), os.WriteFile(old, nil, 0o600), os.WriteFile(recent, nil, 0o600), os.Chtimes(old, yesterday, yesterday),
		s.Prepare(), s.Put(file))
	got, _ := os.ReadFile(stored)
	if left, _ := filepath.Glob(filepath.Join(root, "tmp/*")); err != nil || string(got) != "content" || len(left) != 1 || left[0] != recent {
		t.Errorf("%v, %q, %v", err, got, left)
	}
}
