package store

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrClaimed is returned by [Claim] while another process has the claim.
var ErrClaimed = errors.New("is in use by another weir")

// Claim keeps other processes from claiming path, a file or a folder that need not exist, until
// the result is closed or the process ends. The lock is a file beside it, so path may be replaced.
func Claim(path string) (*os.File, error) {
	lock, err := os.OpenFile(path+".lock", os.O_RDONLY|os.O_CREATE, 0o640)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return lock, nil
	}
	if lock.Close(); errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrClaimed
	}
	return nil, fmt.Errorf("%s %w", path, err)
}
