//go:build netns

package main

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"weir/sensor/live/lab"
)

// openRelayEnd opens an interface of the client for reading and writing frames with their offloads.
func (b *testbed) openRelayEnd(name string) (end *os.File) {
	var err error
	b.Client.Do(func() {
		var link *net.Interface
		if link, err = net.InterfaceByName(name); err != nil {
			return
		}
		var socket int
		if socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0); err != nil {
			return
		}
		const everyProtocol = unix.ETH_P_ALL << 8 // in network order
		end, err = os.NewFile(uintptr(socket), name), errors.Join(
			unix.SetsockoptInt(socket, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1),
			unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 8<<20),
			unix.Bind(socket, &unix.SockaddrLinklayer{Ifindex: link.Index, Protocol: everyProtocol}))
	})
	succeed(b.t, err)
	b.t.Cleanup(func() { end.Close() })
	return end
}

// spoilLink makes the client's cable lose, repeat and delay frames. Not every kernel has netem.
func (b *testbed) spoilLink() {
	succeed(b.t, b.Server.Run("ip link set eth0 gso_max_segs 1"))
	succeed(b.t, b.Client.Run("ip address flush dev eth0", "ip link add name near up gso_max_segs 1 type veth peer name far", "ip link set far up",
		"ip address add "+lab.ClientIP+"/24 dev near"))
	for _, name := range []string{"eth0", "far"} {
		succeed(b.t, b.Client.Run("ip link set "+name+" arp off"))
	}
	ends := [2]*os.File{b.openRelayEnd("eth0"), b.openRelayEnd("far")}
	for side, in := range ends {
		go func() {
			out, random, buffer := ends[side^1], rand.New(rand.NewPCG(uint64(side), 0)), make([]byte, 1<<17)
			for size, err := in.Read(buffer); err == nil; size, err = in.Read(buffer) {
				frame := bytes.Clone(buffer[:size])
				send := func() { _, _ = out.Write(frame) }
				switch fate := random.IntN(100); {
				case fate < 2:
				case fate < 4:
					send()
					fallthrough
				case fate < 14:
					time.AfterFunc(time.Millisecond, send)
				default:
					send()
				}
			}
		}()
	}
}

func TestInlineHoldsUpOnALossyLink(t *testing.T) {
	b := newTestbed(t, lab.Inline)
	listed, benign := b.publish("listed", 200_000), b.publish("benign", 200_000)
	s := b.sensor(hashesOnly, "inline", "left", "right", "--hashes", saveFile(t, "hashes.txt", hashList(listed)))
	b.spoilLink()
	for _, way := range []string{"/", "/chunked/", "/closed/", "/packed/"} {
		b.fetch(benign, "--compressed", site+way+"benign")
		// A reset may be lost too, and then only the time limit ends curl.
		if got, err := b.curl("--compressed", "--max-time", "2", site+way+"listed"); err == nil || bytes.Equal(got, listed) {
			t.Errorf("%s: curl got %d bytes: %v", way, len(got), err)
		}
	}
	for range 2 {
		b.fetch(nil, site+"/put/copy", "--upload-file", filepath.Join(b.www, "benign"))
	}
	s.finish()
	files, _ := os.ReadFile(filepath.Join(s.logs, "eve.json"))
	if whole := strings.Count(string(files), string(bytes.TrimSpace(hashList(benign)))); whole != 6 {
		t.Errorf("%d of 6 benign files were rebuilt", whole)
	}
}
