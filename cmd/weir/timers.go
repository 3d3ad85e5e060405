package main

import (
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is also in timers_cgo.go.
const timerSlack = time.Millisecond

// relaxTimers lets timers fire a millisecond late, in this process and in its detectors.
// Each Go process has a thread that polls every 20 µs while work comes in bursts, which took
// a seventh of a replay's processor time. That thread starts before main, and without
// privileges can only inherit the setting. So unless timers_cgo.go was in time, the program
// replaces itself once. If the kernel declines, only speed is lost.
func relaxTimers() {
	relaxed := func() bool {
		slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		return time.Duration(slack) >= timerSlack
	}
	const tried = "WEIR_TIMERS_RELAXED"
	self, err := os.Executable()
	if err != nil || relaxed() || os.Getenv(tried) != "" {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0) == nil {
		_ = unix.Exec(self, os.Args, append(os.Environ(), tried+"=1"))
	}
}
