// Package sandbox takes from a detector's process all that it does not need once its model is loaded.
//
// A detector parses hostile input, so it must be assumed to fall into hostile hands. It is left
// with its memory, its threads and the descriptors that it has or is sent.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"
)

// nobody is the user and group that root becomes.
const nobody = 65534

// Enter confines the whole process for good. It may then take memory more bytes than it has now.
//
// Each layer is tried whatever became of the others, and the error names those that failed.
// A kernel without Landlock is no failure: the system call filter keeps the same doors shut.
func Enter(memory uint64) error {
	layers := []struct {
		without string
		apply   func() error
	}{
		{"its memory is not limited", func() error { return limitMemory(memory) }},
		{"it may dump core", func() error { return unix.Setrlimit(unix.RLIMIT_CORE, new(unix.Rlimit)) }},
		{"it stays root", leaveRoot},
		{"Landlock is not in force", func() error { return landlock.V5.BestEffort().Restrict() }},
		{"its system calls are not filtered", filterSystemCalls},
	}
	var failures error
	for _, layer := range layers {
		if err := layer.apply(); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", layer.without, err))
		}
	}
	return failures
}

// limitMemory bounds writable private memory, which leaves out the files that are mapped for reading.
func limitMemory(more uint64) error {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	match := regexp.MustCompile(`VmData:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return errors.New("the kernel does not say how much it has")
	}
	kilobytes, err := strconv.ParseUint(string(match[1]), 10, 64)
	if err != nil {
		return err
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, kilobytes<<10+more)
	limit.Max = limit.Cur
	// Garbage must be collected well before it reaches the limit.
	debug.SetMemoryLimit(int64(more / 2))
	return unix.Setrlimit(unix.RLIMIT_DATA, &limit)
}

// leaveRoot also ends the capabilities that it takes. Package syscall applies it to every thread.
func leaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	// A live sensor has given up the right to change users, and has no capabilities to pass on.
	if err := syscall.Setgroups(nil); errors.Is(err, unix.EPERM) {
		return nil
	} else if err != nil {
		return err
	}
	if err := syscall.Setresgid(nobody, nobody, nobody); err != nil {
		return err
	}
	return syscall.Setresuid(nobody, nobody, nobody)
}
