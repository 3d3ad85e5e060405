// Package bpf holds weir's eBPF programs (weir.c) and the memory that they share with the sensor.
// Only loading needs privileges.
package bpf

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

//go:generate sh -c "go run github.com/cilium/ebpf/cmd/bpf2go -type end weir weir.c -- -Wall -Werror -I/usr/include/$(gcc -dumpmachine)"

// MaxLinks is how many interfaces one sensor can capture on.
const MaxLinks = len(weirControl{}.Links)

// CreditShift says what a frame costs the inline ring: see Cost.
const CreditShift = 11

// Cost returns the credits that the kernel spends on taking a frame of some length.
func Cost(length uint32) uint64 { return 1 + uint64(length>>CreditShift) }

// Options say which programs to load.
type Options struct {
	Inline, FailClosed, SplitByVLAN bool
}

// Programs are loaded programs. Their methods are safe for concurrent use, until Close.
type Programs struct {
	// Flows are those that the kernel keeps from the sensor.
	Flows Flows

	collection *ebpf.Collection
	socket     *ebpf.Program
	control    *weirControl
	mappings   [][]byte
}

// Load puts the programs in the kernel, attached to nothing. Without the privileges for that,
// the error is os.ErrPermission.
func Load(o Options) (*Programs, error) {
	// Before Linux 5.11, maps count as locked memory. If the limit stays too low, loading says so.
	_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
	spec, err := loadWeir()
	if err != nil {
		return nil, err
	}
	// A passive sensor may lack the privileges for tc's program.
	socket, unused := weirProgTap, []string{weirProgTake, weirProgRelay}
	if o.Inline {
		socket, unused = weirProgTake, []string{weirProgTap}
	}
	for _, name := range unused {
		delete(spec.Programs, name)
	}
	p := &Programs{}
	if p.collection, err = ebpf.NewCollection(spec); err != nil {
		return nil, err
	}
	p.socket = p.collection.Programs[socket]
	controls, controlErr := share[weirControl](p, weirMapControls)
	buckets, bucketErr := share[weirBucket](p, weirMapBuckets)
	flows, flowErr := share[weirFlow](p, weirMapFlows)
	if err := errors.Join(controlErr, bucketErr, flowErr); err != nil {
		p.Close()
		return nil, err
	}
	p.control, p.Flows.buckets, p.Flows.flows = &controls[0], buckets, flows
	if p.control.CreditShift = CreditShift; o.FailClosed {
		p.control.FailClosed = 1
	}
	if o.SplitByVLAN {
		p.control.SplitByVlan = 1
	}
	return p, nil
}

// share maps an array into memory.
func share[T any](p *Programs, name string) ([]T, error) {
	array := p.collection.Maps[name]
	memory, err := unix.Mmap(array.FD(), 0, int(array.MaxEntries()*array.ValueSize()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", name, err)
	}
	p.mappings = append(p.mappings, memory)
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), array.MaxEntries()), nil
}

// Close lets go of the programs. Those that are attached stay so.
func (p *Programs) Close() {
	for _, memory := range p.mappings {
		_ = unix.Munmap(memory)
	}
	p.collection.Close()
}

// SocketFilter returns the descriptor of the program for the sensor's packet socket.
func (p *Programs) SocketFilter() int { return p.socket.FD() }

// Relay returns the descriptor of the program for tc's ingress on both inline links.
func (p *Programs) Relay() int { return p.collection.Programs[weirProgRelay].FD() }

// SetLinks names the interfaces, at most MaxLinks, by their indexes.
func (p *Programs) SetLinks(indexes []int) {
	for port, index := range indexes {
		atomic.StoreUint32(&p.control.Links[port], uint32(index))
	}
}

// StayAlive lets the kernel hand inline frames to the sensor for a while longer.
func (p *Programs) StayAlive(while time.Duration) {
	atomic.StoreUint64(&p.control.AliveUntil, uint64(monotonic()+while.Nanoseconds()))
}

// SetCredit says how much the kernel may spend on inline frames, since the start.
func (p *Programs) SetCredit(total uint64) { atomic.StoreUint64(&p.control.Credit, total) }

// Spent returns the Cost of all frames that the kernel has taken for the sensor.
func (p *Programs) Spent() uint64 { return atomic.LoadUint64(&p.control.Spent) }

// Untaken counts the inline frames that came while the sensor was not alive, or out of credit.
func (p *Programs) Untaken() (stalled, overflowed uint64) {
	return atomic.LoadUint64(&p.control.Stalled), atomic.LoadUint64(&p.control.Overflowed)
}

// monotonic reads the programs' clock.
func monotonic() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return now.Nano()
}
