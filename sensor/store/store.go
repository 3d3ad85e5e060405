package store

import (
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"time"

	"weir/reassembly/subject"
)

// Store is a file store in version 2 of Suricata's layout. It is safe for concurrent use.
type Store struct{ root string }

// New returns the store at root, which is made when it is first needed.
func New(root string) *Store { return &Store{root} }

// Prepare makes the store's folders.
func (s *Store) Prepare() error { return os.MkdirAll(filepath.Join(s.root, "tmp"), 0o750) }

// Put stores a file's kept content under its hash. A repeat only refreshes the file's time.
func (s *Store) Put(file *subject.File) error {
	name := hex.EncodeToString(file.SHA256[:])
	path := filepath.Join(s.root, name[:2], name)
	if now := time.Now(); os.Chtimes(path, now, now) == nil {
		return nil
	}
	if err := s.Prepare(); err != nil {
		return err
	}
	if err := Disk(s.root).Room(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Join(s.root, "tmp"), "file.*")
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
