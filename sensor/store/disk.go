// Package store keeps files on disk: large ones while they are judged, and those the user asks for.
package store

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Disk spools into a folder, and leaves room there for the logs.
type Disk string

// Create returns an empty file that vanishes when it is closed.
func (d Disk) Create() (*os.File, error) {
	file, err := os.CreateTemp(string(d), ".spool-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Room returns an error when less than 1 GiB is free, or a twentieth of a small file system.
func (d Disk) Room() error {
	var stat unix.Statfs_t
	if err := unix.Statfs(string(d), &stat); err != nil {
		return err
	}
	if unit := uint64(stat.Bsize); stat.Bavail*unit < min(1<<30, stat.Blocks*unit/20) {
		return fmt.Errorf("%s: %w", string(d), unix.ENOSPC)
	}
	return nil
}
