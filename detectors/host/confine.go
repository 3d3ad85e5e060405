package host

import (
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// startConfined starts cmd without privileges, and so that its process group is killed when the
// returned file is closed, as it is when the sensor dies. The calling thread loses its own
// privileges, so it must be locked and never be used again.
func startConfined(cmd *exec.Cmd, changesUser bool) (tripwire *os.File, err error) {
	if err := dropPrivileges(changesUser); err != nil {
		return nil, fmt.Errorf("drop privileges: %w", err)
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs)
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, err
	}
	if err := killOnHangUp(theirs, cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		ours.Close()
		return nil, fmt.Errorf("tie the process to the sensor: %w", err)
	}
	return ours, nil
}

// killOnHangUp has the kernel send SIGKILL to a process group when the other end of pipe closes.
// Pdeathsig alone is not enough: it misses the children of a wrapper script, and the kernel clears
// it on starting a program that has file capabilities, as weir may.
func killOnHangUp(pipe *os.File, group int) error {
	for _, setting := range [][2]int{
		{unix.F_SETOWN, -group},
		{unix.F_SETSIG, int(unix.SIGKILL)},
		{unix.F_SETFL, unix.O_ASYNC},
	} {
		if _, err := unix.FcntlInt(pipe.Fd(), setting[0], setting[1]); err != nil {
			return err
		}
	}
	return nil
}

// dropPrivileges leaves the programs that this thread starts with no capabilities, and no way to
// gain any: under no_new_privs, neither root nor file capabilities grant more than the thread has.
// A program that changes its user keeps what that takes, if the sensor is root and could still kill it.
func dropPrivileges(changesUser bool) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	// Under sudo, the program may lie in a home folder that root enters only by these two.
	// Once out of the bounding set, they serve to find the program but do not pass to it.
	for _, capability := range []uintptr{unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH} {
		if unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil {
			kept[0].Permitted |= held[0].Effective & (1 << capability)
		}
	}
	const change = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	if needed := uint32(change | 1<<unix.CAP_KILL); changesUser && os.Geteuid() == 0 && held[0].Effective&needed == needed {
		kept[0].Permitted |= change
	}
	kept[0].Effective = kept[0].Permitted
	return unix.Capset(&header, &kept[0])
}
