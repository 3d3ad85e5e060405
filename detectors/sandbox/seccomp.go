//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// allowed is what the Go runtime, the C library's threads and gRPC need to go on with open descriptors.
// Nothing here takes a path, makes a socket or reaches another process.
var allowed = []uint32{
	unix.SYS_FUTEX, unix.SYS_READ, unix.SYS_WRITE, unix.SYS_EPOLL_PWAIT, unix.SYS_NANOSLEEP, unix.SYS_SCHED_YIELD,
	unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_LSEEK, unix.SYS_FSTAT, unix.SYS_CLOSE, unix.SYS_EPOLL_CTL,
	unix.SYS_RECVMSG, unix.SYS_ACCEPT4, unix.SYS_SHUTDOWN,
	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK,
	unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGACTION, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
	unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_GETTIMEOFDAY, unix.SYS_GETRANDOM,
	unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_SCHED_GETAFFINITY, unix.SYS_GETCPU, unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST,
	unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
}

// Offsets in struct seccomp_data. An argument's is that of its low half.
const numberAt, architectureAt, firstArgumentAt, secondArgumentAt = 0, 4, 16, 24

const (
	equals  = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	hasBits = unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K
)

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// when runs then if the loaded word passes a test, and otherwise skips it.
func when(test uint16, value uint32, then ...unix.SockFilter) []unix.SockFilter {
	return append([]unix.SockFilter{{Code: test, K: value, Jf: uint8(len(then))}}, then...)
}

func program() []unix.SockFilter {
	allow, refuse := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM))
	architecture := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		architecture = unix.AUDIT_ARCH_AARCH64
	}
	filter := []unix.SockFilter{load(architectureAt), {Code: equals, K: architecture, Jt: 1}, refuse, load(numberAt)}
	for _, call := range allowed {
		filter = append(filter, when(equals, call, allow)...)
	}
	for _, only := range []struct {
		call, argument uint32
		test           uint16
		value          uint32
	}{
		{unix.SYS_CLONE, firstArgumentAt, hasBits, unix.CLONE_THREAD},
		{unix.SYS_TGKILL, firstArgumentAt, equals, uint32(os.Getpid())},
		// Other commands can aim a signal at any process.
		{unix.SYS_FCNTL, secondArgumentAt, equals, unix.F_GETFL},
	} {
		check := append([]unix.SockFilter{load(only.argument)}, when(only.test, only.value, allow)...)
		filter = append(filter, when(equals, only.call, append(check, refuse)...)...)
	}
	// A filter cannot read the flags of clone3. On this answer the C library uses clone instead.
	filter = append(filter, when(equals, unix.SYS_CLONE3, answer(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)))...)
	return append(filter, refuse)
}

func filterSystemCalls() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := program()
	header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&header)))
	switch {
	case errno != 0:
		return errno
	case thread != 0:
		return fmt.Errorf("thread %d has another filter", thread)
	}
	return nil
}
