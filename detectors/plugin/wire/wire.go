// Package wire holds what the sensor and the Go SDK must agree on beside detector.proto.
// A detector written with package plugin does not need it.
package wire

import (
	"context"
	"fmt"
	"net"
	"os"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Handshake names version 1 of the protocol.
var Handshake = goplugin.HandshakeConfig{
	ProtocolVersion:  1,
	MagicCookieKey:   "WEIR_PLUGIN",
	MagicCookieValue: "detector",
}

const (
	// FileSocket is the detector's descriptor of a SOCK_SEQPACKET socket. The detector writes a
	// File.handle to it, and reads the same bytes back with the file's descriptor attached.
	FileSocket = 3
	// Tripwire is the detector's descriptor that has the kernel kill it when the sensor dies.
	Tripwire = 4
	// HandleSize is the length of a message on FileSocket: one little-endian number.
	HandleSize = 8

	// Window is gRPC's flow-control window. A fixed one spares the pings that would size it,
	// and this one lets a batch through without a pause.
	Window = 4 << 20
	// Buffer is the size of gRPC's read and write buffers: a usual batch takes one system call.
	Buffer = 256 << 10
)

// Plugins returns the go-plugin set of a detector. The sensor passes a nil register: it only calls.
func Plugins(register func(*grpc.Server)) goplugin.PluginSet {
	return goplugin.PluginSet{"detector": service{register: register}}
}

type service struct {
	goplugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (s service) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (service) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

// Socket turns one end of the file socket into a connection, and closes file.
func Socket(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, fmt.Errorf("%s is not a Unix socket", file.Name())
	}
	return socket, nil
}
