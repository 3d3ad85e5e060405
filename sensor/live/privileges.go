package live

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// explainDenial adds the cure to an error that comes from a lack of privileges.
func explainDenial(action string, err error, inline bool) error {
	// The verifier's refusals are EACCES, which privileges do not cure.
	if !errors.Is(err, unix.EPERM) {
		return fmt.Errorf("cannot %s: %w", action, err)
	}
	needed, held := "cap_net_raw,cap_bpf", holds(unix.CAP_NET_RAW) && (holds(unix.CAP_BPF) || holds(unix.CAP_SYS_ADMIN))
	if inline {
		needed, held = needed+",cap_net_admin", held && holds(unix.CAP_NET_ADMIN)
	}
	// Until 5.11, eBPF maps count against the limit on locked memory.
	if release, _ := os.ReadFile("/proc/sys/kernel/osrelease"); strings.HasPrefix(string(release), "5.10.") {
		needed, held = needed+",cap_sys_resource", held && holds(unix.CAP_SYS_RESOURCE)
	}
	if held {
		return fmt.Errorf("not permitted to %s, though weir has %s: a container or a security policy forbids it", action, needed)
	}
	program, _ := os.Executable()
	if strings.ContainsAny(program, " \t'\"\\$`&|;<>()*?[]{}!#~") {
		program = "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	}
	return fmt.Errorf("not permitted to %s; run weir as root, or allow it with: sudo setcap %s+ep %s", action, needed, program)
}

type capabilities [2]unix.CapUserData

func capabilityHeader() *unix.CapUserHeader {
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
}

func ownCapabilities() (c capabilities) {
	_ = unix.Capget(capabilityHeader(), &c[0]) // which fails only on a bad header
	return c
}

func holds(capability int) bool {
	return ownCapabilities()[capability/32].Effective&(1<<(capability%32)) != 0
}

// Account is a user to run as.
type Account struct {
	UID, GID int
	Home     string
}

// FindAccount looks up a user by name.
func FindAccount(name string) (*Account, error) {
	found, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(found.Uid)
	gid, gidErr := strconv.Atoi(found.Gid)
	return &Account{uid, gid, found.HomeDir}, errors.Join(uidErr, gidErr)
}

// DropPrivileges leaves every thread with no capabilities and no way to gain any, and becomes
// account unless that is nil. It must be called before any detector starts.
//
// Under sudo, what weir must read or write later may belong to another user. It then keeps
// CAP_DAC_OVERRIDE, and returns the first path that needs it.
func DropPrivileges(account *Account, read, write []string) (keptFor string, err error) {
	if account != nil && account.UID != os.Getuid() {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(account.GID), syscall.Setuid(account.UID)); err != nil {
			return "", fmt.Errorf("only root can run weir as another user: %w", err)
		}
	}
	var kept capabilities
	if holds(unix.CAP_DAC_OVERRIDE) {
		if keptFor, err = firstDenied(read, write); err != nil {
			return "", err
		}
	}
	if keptFor != "" {
		kept[0].Permitted, kept[0].Effective = 1<<unix.CAP_DAC_OVERRIDE, 1<<unix.CAP_DAC_OVERRIDE
	}
	// Go cannot make a call on the threads of a program that uses cgo; psx can.
	_, _, errno := psx.Syscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0)
	if errno == 0 {
		_, _, errno = psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(capabilityHeader())), uintptr(unsafe.Pointer(&kept)), 0)
	}
	if errno != 0 {
		return "", fmt.Errorf("drop privileges: %w", errno)
	}
	return keptFor, nil
}

// firstDenied tries the paths as if the process had no capabilities.
func firstDenied(read, write []string) (denied string, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	held := ownCapabilities()
	none := held
	none[0].Effective, none[1].Effective = 0, 0
	if err := unix.Capset(capabilityHeader(), &none[0]); err != nil {
		return "", err
	}
	try := func(paths []string, mode uint32) {
		for _, path := range paths {
			if denied == "" && errors.Is(unix.Faccessat2(unix.AT_FDCWD, path, mode, unix.AT_EACCESS), unix.EACCES) {
				denied = path
			}
		}
	}
	try(write, unix.W_OK)
	try(read, unix.R_OK)
	return denied, unix.Capset(capabilityHeader(), &held[0])
}
