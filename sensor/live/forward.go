package live

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
)

const (
	framesPerSend = 64
	sendQueue     = 64 << 20
)

// sender is the socket that forwarders share. It is not the ring's, whose reader every finished send would wake.
type sender struct {
	socket  int
	indexes []int

	failed    atomic.Uint64
	lastError atomic.Uintptr
}

func openSender(indexes []int) (*sender, error) {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = errors.Join(unix.SetsockoptInt(socket, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1), unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, sendQueue))
	if err != nil {
		unix.Close(socket)
		return nil, err
	}
	return &sender{socket: socket, indexes: indexes}, nil
}

func (s *sender) Close() error { return unix.Close(s.socket) }

// reason ends a sentence on why sending last failed.
func (s *sender) reason() string {
	switch errno := unix.Errno(s.lastError.Load()); errno {
	case 0:
		return ""
	case unix.EMSGSIZE:
		return ", for exceeding the outgoing interface's MTU"
	default:
		return ": " + errno.Error()
	}
}

// message is struct mmsghdr.
type message struct {
	unix.Msghdr
	sent uint32
}

// parcel is what a message points to.
type parcel struct {
	offload offload
	to      unix.RawSockaddrLinklayer
	parts   [2]unix.Iovec
}

// Forwarder implements pipeline.Forwarder. It belongs to one goroutine.
type Forwarder struct {
	sender   *sender
	messages [framesPerSend]message
	parcels  [framesPerSend]parcel
	queued   int
}

// NewForwarder may be called only inline.
func (w *Wire) NewForwarder() *Forwarder { return &Forwarder{sender: w.sender} }

// Forward sends a frame out of the other port, by the next Flush. Its data is lent until then.
func (f *Forwarder) Forward(frame *packet.Frame) {
	if segments := splitTunnelled(frame.Data, frame.Offload); segments != nil {
		for _, segment := range segments {
			f.queue(segment, offload{}, frame.Port^1)
		}
		return
	}
	f.queue(frame.Data, frame.Offload, frame.Port^1)
}

// Reset implements pipeline.Forwarder. It does nothing for a segment inside a tunnel.
func (f *Forwarder) Reset(frame *packet.Frame, p *packet.Packet) {
	if onward, back := resets(frame.Data, p); onward != nil {
		f.queue(onward, offload{}, frame.Port^1)
		f.queue(back, offload{}, frame.Port)
	}
}

func (f *Forwarder) queue(data []byte, o offload, port uint8) {
	m, p := &f.messages[f.queued], &f.parcels[f.queued]
	p.offload = o
	p.to = unix.RawSockaddrLinklayer{Family: unix.AF_PACKET, Protocol: native.Uint16(data[addressesSize:]), Ifindex: int32(f.sender.indexes[port])}
	p.parts[0].Base, p.parts[1].Base = &p.offload[0], &data[0]
	p.parts[0].SetLen(offloadSize)
	p.parts[1].SetLen(len(data))
	m.Name, m.Namelen, m.Iov = (*byte)(unsafe.Pointer(&p.to)), unix.SizeofSockaddrLinklayer, &p.parts[0]
	m.SetIovlen(len(p.parts))
	if f.queued++; f.queued == framesPerSend {
		f.Flush()
	}
}

// Flush sends what is queued. It never waits, and counts the frames that cannot be sent.
func (f *Forwarder) Flush() {
	for next := 0; next < f.queued; {
		sent, _, errno := unix.Syscall6(unix.SYS_SENDMMSG, uintptr(f.sender.socket), uintptr(unsafe.Pointer(&f.messages[next])), uintptr(f.queued-next), 0, 0, 0)
		if errno != 0 {
			f.sender.lastError.Store(uintptr(errno))
			f.sender.failed.Add(1)
			sent = 1
		}
		next += int(sent)
	}
	f.queued = 0
}
