package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"weir/detectors/disk"
)

const fileMode = 0o640

// Edit applies change to the database at path, which it creates if need be, and returns the sources
// as they then stand. It waits for other writers. Readers see the old file or the new one, whole,
// and a damaged file is refused rather than rewritten under a fresh checksum.
func Edit(path string, change Change) ([]Source, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	lock, err := disk.Lock(path)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	old, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer old.Close()
	if err := old.Verify(); err != nil {
		return nil, err
	}
	var sources []Source
	err = disk.Replace(path, fileMode, func(file *os.File) (err error) {
		if sources, err = write(file, old, change); err != nil {
			return err
		}
		return inheritAccess(file, path)
	})
	if err != nil {
		return nil, err
	}
	return sources, nil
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
