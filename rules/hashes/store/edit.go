package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const fileMode = 0o640

// Edit applies change to the database at path, which it creates if need be, and returns the sources
// as they then stand. It waits for other writers. Readers see the old file or the new one, whole,
// and a damaged file is refused rather than rewritten under a fresh checksum.
func Edit(path string, change Change) ([]Source, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	// The file is replaced by each edit, so the lock is on its folder, which stays.
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX); err != nil {
		return nil, fmt.Errorf("lock %s: %w", folder.Name(), err)
	}
	old, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer old.Close()
	if err := old.Verify(); err != nil {
		return nil, err
	}
	sources, err := replace(path, old, change)
	if err != nil {
		return nil, err
	}
	return sources, folder.Sync()
}

func replace(path string, old *DB, change Change) ([]Source, error) {
	// With a fixed name, what a killed writer left behind is cleared by the next one.
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".draft")
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, err
	}
	sources, err := write(file, old, change)
	if err == nil {
		err = errors.Join(inheritAccess(file, path), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(draft))
	}
	return sources, os.Rename(draft, path)
}

// inheritAccess keeps the database readable by the sensor's user when another user edits it.
func inheritAccess(file *os.File, path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// Only root may give a file away, but a member of its group may keep that.
	if owner := info.Sys().(*syscall.Stat_t); file.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = file.Chown(-1, int(owner.Gid))
	}
	return file.Chmod(info.Mode().Perm())
}
