// Package disk walks folders and replaces files, for detectors and every layer above them.
package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Replace has fill write a new file, and puts that in the place of path. A reader, also after a
// crash, finds the old content or the new, whole; after a nil result, the new. The umask applies to mode.
//
// It clears away what a killed writer left. So of two that write one path at once, the earlier may
// fail: those that must not, hold a [Lock].
func Replace(path string, mode os.FileMode, fill func(*os.File) error) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	drafts := "." + filepath.Base(path) + ".draft"
	names, _ := folder.Readdirnames(0) // leftovers cost only room
	for _, name := range names {
		if strings.HasPrefix(name, drafts) {
			os.Remove(filepath.Join(folder.Name(), name))
		}
	}
	draft, err := os.OpenFile(filepath.Join(folder.Name(), drafts+rand.Text()[:8]), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = fill(draft); err == nil {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		os.Remove(draft.Name())
		return err
	}
	return SyncFolder(folder.Name())
}

// WriteFile is [Replace] for content that is in memory.
func WriteFile(path string, content []byte, mode os.FileMode) error {
	return Replace(path, mode, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}

// SyncFolder makes the names in a folder outlast a crash, on the file systems that can.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Sync(); !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// Lock makes the folder of path if need be, and waits until no other process holds it. Closing the
// result releases it. The lock is on the folder because the file is replaced by each change.
func Lock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX); err != nil {
		folder.Close()
		return nil, fmt.Errorf("lock %s: %w", folder.Name(), err)
	}
	return folder, nil
}
