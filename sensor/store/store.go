package store

import (
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"weir/reassembly/subject"
)

// Store is a file store in version 2 of Suricata's layout. It is safe for concurrent use.
type Store struct{ root string }

// New returns the store at root, which is made when it is first needed.
func New(root string) *Store { return &Store{root} }

// Prepare makes the store's folders, and removes the partial files that killed sensors have left.
func (s *Store) Prepare() error {
	const abandoned = time.Hour // a newer one may be another sensor's
	partials, _ := os.ReadDir(s.drafts())
	for _, partial := range partials {
		if info, err := partial.Info(); err == nil && strings.HasPrefix(info.Name(), draftPrefix) && time.Since(info.ModTime()) > abandoned {
			_ = os.Remove(filepath.Join(s.drafts(), info.Name()))
		}
	}
	return os.MkdirAll(s.drafts(), 0o750)
}

const draftPrefix = "file."

func (s *Store) drafts() string { return filepath.Join(s.root, "tmp") }

// Put stores a file's kept content under its hash. A repeat only refreshes the file's time.
func (s *Store) Put(file *subject.File) error {
	name := hex.EncodeToString(file.SHA256[:])
	path := filepath.Join(s.root, name[:2], name)
	// Files are not synced, so a power cut may have left one short.
	if info, err := os.Stat(path); err == nil && info.Size() == file.Size && os.Chtimes(path, time.Now(), time.Now()) == nil {
		return nil
	}
	if err := os.MkdirAll(s.drafts(), 0o750); err != nil {
		return err
	}
	if err := Disk(s.root).Room(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	partial, err := os.CreateTemp(s.drafts(), draftPrefix)
	if err != nil {
		return err
	}
	if err = write(partial, file); err == nil {
		err = os.Rename(partial.Name(), path)
	}
	if err != nil {
		os.Remove(partial.Name())
	}
	return err
}

func write(to *os.File, file *subject.File) error {
	defer to.Close()
	if _, err := io.Copy(to, file.Reader()); err != nil {
		return err
	}
	if err := to.Chmod(0o640); err != nil {
		return err
	}
	return to.Close()
}
