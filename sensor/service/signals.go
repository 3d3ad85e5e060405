package service

import (
	"fmt"
	"net"
	"os"
	"syscall"
)

// PIDFile is where the sensor's units have it write its process ID.
const PIDFile = "/run/weir/weir.pid"

// Reload asks the sensor that holds pidFile to reload, and reports whether one runs.
func Reload(pidFile string) bool {
	file, err := os.OpenFile(pidFile, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	// A sensor keeps the file locked. After a crash, the number in it may be a stranger's.
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return false
	}
	var pid int
	_, err = fmt.Fscan(file, &pid)
	return err == nil && pid > 0 && syscall.Kill(pid, syscall.SIGUSR2) == nil
}

// NotifyReady ends systemd's wait for a unit of Type=notify. Elsewhere it does nothing.
func NotifyReady() {
	if socket, err := net.Dial("unixgram", os.Getenv("NOTIFY_SOCKET")); err == nil {
		_, _ = socket.Write([]byte("READY=1"))
		socket.Close()
	}
}
