package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"golang.org/x/sys/unix"
)

// relaxTimers lets timers fire a millisecond late, in this process and in its detectors.
// Each Go process has a thread that polls every 20 µs while work comes in bursts, which took
// a seventh of a replay's processor time. That thread starts before main, and without
// privileges can only inherit the setting, so the program replaces itself once. If the kernel
// declines, only speed is lost.
func relaxTimers() {
	const done = "WEIR_TIMERS_RELAXED"
	self, err := os.Executable()
	if err != nil || os.Getenv(done) != "" {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0) == nil {
		_ = unix.Exec(self, os.Args, append(os.Environ(), done+"=1"))
	}
}

// startProfile writes a processor profile to path until stop is called.
func startProfile(path string) (stop func(), err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		file.Close()
	}, pprof.StartCPUProfile(file)
}
