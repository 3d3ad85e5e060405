// Package live captures frames from network interfaces and, inline, sends them on.
//
// All interfaces share one packet socket and so one ring, which keeps a flow's frames in order
// wherever they come in. Passive capture uses a ring of blocks (blocks.go), which is cheapest, and
// inline a ring of single frames (slots.go), which is promptest. The programs of package bpf decide
// which frames enter the ring, and forward those that an inline sensor does not take (relay.go).
package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	classic "golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"weir/bpf"
	"weir/reassembly/packet"
)

// framesPerRead bounds a batch, so that it stays in the processor's cache.
const framesPerRead = 1024

// Options say what to capture, and how.
type Options struct {
	// Interfaces holds names, or "any". Inline there are two.
	Interfaces []string
	// Filter is a tcpdump expression. Inline there is none.
	Filter                           string
	Promiscuous, Bypass, SplitByVLAN bool
	RingSize                         int

	Inline, FailClosed bool
	// StallTimeout is how long an inline sensor may make no progress before the kernel forwards in its place.
	StallTimeout time.Duration

	// Warn gets lines for the user, from several goroutines.
	Warn func(line string)
}

// ring is memory that the kernel fills with frames. One goroutine calls its methods.
type ring interface {
	ready() bool
	read(frames []packet.Frame) (_ []packet.Frame, release func())
	backlog() float64
}

// Wire is an open capture. It implements pipeline.Wire.
type Wire struct {
	options Options
	links   *links
	// programs is nil where eBPF is not allowed.
	programs *bpf.Programs
	sender   *sender

	file    *os.File
	socket  int
	poller  syscall.RawConn
	memory  []byte
	ring    ring
	isReady func(uintptr) bool
	// emptied counts the reads that found the ring empty.
	emptied atomic.Uint64

	stopWatching func()
	watchers     sync.WaitGroup
	held         []io.Closer

	// mutex guards counts, and stopped with the socket's filter.
	mutex   sync.Mutex
	counts  Counts
	stopped bool
}

// Open does all that needs privileges, but captures nothing until Start. Inline, it leaves the
// kernel in charge of the two links, even after Close: see Detach.
func Open(o Options) (_ *Wire, err error) {
	w := &Wire{options: o, stopWatching: func() {}}
	if w.links, err = findLinks(o.Interfaces); err != nil {
		return nil, err
	}
	// With protocol 0, the socket gets nothing until it is bound.
	if w.socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0); err != nil {
		return nil, explainDenial("open a packet socket", err, o.Inline)
	}
	w.file = os.NewFile(uintptr(w.socket), "packet socket")
	w.isReady = func(uintptr) bool { return w.ring.ready() }
	open := w.openPassive
	if o.Inline {
		open = w.openInline
	}
	if w.poller, err = w.file.SyscallConn(); err == nil {
		err = open()
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Wire) openPassive() error {
	if err := w.links.compile(w.options.Filter); err != nil {
		return err
	}
	if w.options.Bypass {
		if err := w.loadTap(); err != nil {
			w.options.Warn(fmt.Sprintf("capturing without eBPF, so encrypted flows cost more: %v", explainDenial("load eBPF", err, false)))
		}
	}
	if w.programs == nil {
		if err := w.attachClassic(w.links.classicFilter()); err != nil {
			return fmt.Errorf("the kernel refuses the filter: %w", err)
		}
	}
	return w.openBlocks()
}

func (w *Wire) loadTap() error {
	programs, err := bpf.Load(bpf.Options{SplitByVLAN: w.options.SplitByVLAN})
	if err != nil {
		return err
	}
	for port, link := range w.links.all {
		if link.filter != nil && err == nil {
			err = programs.SetFilter(port, link.filter)
		}
	}
	if err == nil {
		err = w.attach(programs)
	}
	if err != nil {
		programs.Close()
	}
	return err
}

func (w *Wire) attach(programs *bpf.Programs) error {
	programs.SetLinks(w.links.indexes())
	if err := unix.SetsockoptInt(w.socket, unix.SOL_SOCKET, unix.SO_ATTACH_BPF, programs.SocketFilter()); err != nil {
		return err
	}
	w.programs = programs
	return nil
}

func (w *Wire) setOption(name, value int) error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(w.socket, unix.SOL_PACKET, name, value))
}

// mapRing makes a ring of the given version. Each frame in it has room for a VLAN tag before it.
func (w *Wire) mapRing(version, blockSize, frameSize int, timeout time.Duration) (err error) {
	blocks := w.options.RingSize / blockSize
	if err := errors.Join(w.setOption(unix.PACKET_VERSION, version), w.setOption(unix.PACKET_RESERVE, tagSize)); err != nil {
		return err
	}
	err = unix.SetsockoptTpacketReq3(w.socket, unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq3{
		Block_size: uint32(blockSize), Block_nr: uint32(blocks), Retire_blk_tov: uint32(timeout.Milliseconds()),
		Frame_size: uint32(frameSize), Frame_nr: uint32(blocks * (blockSize / frameSize)),
	})
	if err == nil {
		w.memory, err = unix.Mmap(w.socket, 0, blocks*blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return fmt.Errorf("make a ring of %d MiB: %w", w.options.RingSize>>20, err)
	}
	return nil
}

// Start begins to capture. progress must advance while the sensor is sound; inline, the kernel
// takes over when it does not. fail is called if capture cannot go on.
func (w *Wire) Start(progress func() uint64, fail func(error)) error {
	if w.options.Inline {
		w.programs.StayAlive(w.options.StallTimeout)
	}
	if err := w.listen(); err != nil {
		return fmt.Errorf("start to capture: %w", err)
	}
	for _, link := range w.links.all {
		w.makePromiscuous(link)
	}
	ctx, cancel := context.WithCancel(context.Background())
	w.stopWatching = cancel
	w.watchers.Go(func() {
		if err := w.followLinks(ctx); err != nil {
			fail(err)
		}
	})
	w.watchers.Go(func() { w.reportLosses(ctx) })
	if w.options.Inline {
		w.watchers.Go(func() { w.beat(ctx, progress) })
	}
	return nil
}

// Read implements pipeline.Wire.
func (w *Wire) Read(frames []packet.Frame, wait time.Duration) (_ []packet.Frame, release func(), err error) {
	if !w.ring.ready() {
		w.emptied.Add(1)
		// Waiting in Go's poller, not in a system call, leaves this thread to the workers.
		if err = w.file.SetReadDeadline(time.Now().Add(wait)); err == nil {
			err = w.poller.Read(w.isReady)
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return frames, nil, err
		}
	}
	frames, release = w.ring.read(frames)
	return frames, release, nil
}

// Now implements pipeline.Wire.
func (*Wire) Now() int64 { return time.Now().UnixNano() }

// Backlog implements pipeline.Wire.
func (w *Wire) Backlog() float64 { return w.ring.backlog() }

// Names implements pipeline.Wire.
func (w *Wire) Names() []string { return w.links.names() }

// Drain stops the kernel from adding to the ring, and waits a few seconds at most for Read to
// empty it. Inline, the kernel is in charge from here on.
func (w *Wire) Drain() {
	const patience = 5 * time.Second
	w.mutex.Lock()
	w.stopped = true
	err := w.attachClassic([]classic.Instruction{reject})
	w.mutex.Unlock()
	if err != nil {
		return
	}
	time.Sleep(3 * blockTimeout) // for the last block to be handed over
	// The first count may come from a look at the ring that was made before now.
	for enough, start := w.emptied.Load()+2, time.Now(); w.emptied.Load() < enough && time.Since(start) < patience; {
		time.Sleep(time.Millisecond)
	}
}

// Close ends the capture. No frame may be in use, and no other method be running.
func (w *Wire) Close() {
	w.stopWatching()
	w.watchers.Wait()
	if w.memory != nil {
		_ = unix.Munmap(w.memory)
	}
	w.file.Close()
	if w.programs != nil {
		w.programs.Close()
	}
	for _, held := range w.held {
		held.Close()
	}
}
