package lab

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// RawLink opens an interface of the calling thread's namespace. Each write sends a frame.
func RawLink(name string) (*os.File, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, err
	}
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(socket), name)
	if err := unix.Bind(socket, &unix.SockaddrLinklayer{Ifindex: link.Index}); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
