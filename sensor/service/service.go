// Package service ties the commands that an administrator types to the installed system service.
package service

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// What the units in deploy/systemd use.
const (
	ConfigPath = "/etc/weir/weir.yaml"
	DataFolder = "/var/lib/weir"
	userName   = "weir"
)

// Service is the account that the units run under.
type Service struct{ uid, gid int }

// Installed returns nil unless this copy of the program was installed with its units. So a build in
// a checkout, and its tests, leave a service on the same machine alone.
var Installed = sync.OnceValue(func() *Service {
	program, err := os.Executable()
	if err != nil {
		program = "/usr/bin/weir" // a chroot without /proc, where an image is being prepared
	}
	if _, err := os.Stat(filepath.Join(filepath.Dir(program), "../lib/systemd/system/weir.service")); err != nil {
		return nil
	}
	account, err := user.Lookup(userName)
	if err != nil {
		return nil
	}
	uid, _ := strconv.Atoi(account.Uid) // numbers on every Unix
	gid, _ := strconv.Atoi(account.Gid)
	return &Service{uid, gid}
})

// Managed reports whether this process is root's or the service's own. It is false for nil.
func (s *Service) Managed() bool {
	return s != nil && (os.Geteuid() == 0 || os.Geteuid() == s.uid)
}

// JoinGroup lets root's detectors, which start without capabilities, read the service's models.
func (s *Service) JoinGroup() {
	if groups, err := os.Getgroups(); err == nil && os.Geteuid() == 0 && !slices.Contains(groups, s.gid) {
		_ = syscall.Setgroups(append(groups, s.gid)) // if it fails, a detector will say what it cannot read
	}
}

// Owns reports whether path or any folder above it is the service's. It need not exist.
func (s *Service) Owns(path string) bool {
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == s.uid {
			return true
		}
	}
	return false
}

// Become makes root the service's user for good, but for still reading any file. So what it
// writes is the service's, and no link that the service has planted leads it to write elsewhere.
func (s *Service) Become() error {
	syscall.Umask(0o027)
	if os.Geteuid() != 0 {
		return nil
	}
	header, held := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new([2]unix.CapUserData)
	err := unix.Capget(header, &held[0])
	reading := held[0].Permitted & (1 << unix.CAP_DAC_READ_SEARCH)
	if reading == 0 {
		reading = held[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE) // all that most containers grant
	}
	*held = [2]unix.CapUserData{{Permitted: reading, Effective: reading}}
	// Go cannot make a call on the threads of a program that uses cgo; psx can.
	_, _, errno := psx.Syscall3(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1, 0)
	if err = errors.Join(err, syscall.Setgid(s.gid), syscall.Setuid(s.uid)); errno == 0 {
		_, _, errno = psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(held)), 0)
	}
	if errno != 0 {
		err = errno
	}
	if err != nil {
		return fmt.Errorf("become the user %s: %w", userName, err)
	}
	return nil
}
