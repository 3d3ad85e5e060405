package live

import (
	"errors"
	"sync/atomic"

	pool "github.com/libp2p/go-buffer-pool"
	"golang.org/x/sys/unix"

	"weir/bpf"
	"weir/reassembly/packet"
)

// slotSize holds an ordinary frame. The kernel queues a larger one on the socket, and marks its slot.
const slotSize = 1 << bpf.CreditShift

// slotRing is a TPACKET_V2 ring, which hands over each frame at once. The kernel must know whether
// a frame will fit before it decides not to forward it, so it spends credit that the ring grants.
type slotRing struct {
	memory   []byte
	size     uint64
	socket   int
	links    *links
	programs *bpf.Programs

	// next counts the slots that were read, and released those given back.
	next     uint64
	released atomic.Uint64
	// These are credits: of the frames read, of those released, and of those that the kernel took but dropped.
	paid     uint64
	repaid   atomic.Uint64
	vanished uint64
	// cut counts the large frames that the socket had no room for.
	cut *atomic.Uint64
}

func (w *Wire) openSlots() error {
	err := errors.Join(
		w.setOption(unix.PACKET_VNET_HDR, 1), w.setOption(unix.PACKET_COPY_THRESH, 1), w.setOption(unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptInt(w.socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, min(2*w.options.RingSize, 1<<30-1)),
	)
	if err != nil {
		return explainDenial("size the socket's queue", err, true)
	}
	if err := w.mapRing(unix.TPACKET_V2, 64*slotSize, slotSize, 0); err != nil {
		return err
	}
	r := &slotRing{memory: w.memory, size: uint64(len(w.memory) / slotSize), socket: w.socket, links: w.links, programs: w.programs, cut: &w.sender.failed}
	r.grant()
	w.ring = r
	return nil
}

// capacity leaves a margin, because processors check and spend credit at the same time.
func (r *slotRing) capacity() uint64 { return r.size - r.size/8 }

func (r *slotRing) start(slot uint64) int { return int(slot%r.size) * slotSize }

func (r *slotRing) header(slot uint64) *unix.Tpacket2Hdr {
	return view[unix.Tpacket2Hdr](r.memory, r.start(slot))
}

func (r *slotRing) ready() bool {
	return r.next < r.released.Load()+r.size && ours(&r.header(r.next).Status)
}

func (r *slotRing) backlog() float64 {
	owed := int64(r.programs.Spent() - r.repaid.Load() - r.vanished)
	return min(max(float64(owed)/float64(r.capacity()), 0), 1)
}

func (r *slotRing) grant() {
	if spent := r.programs.Spent(); !r.ready() {
		r.vanished = spent - r.paid
	}
	r.programs.SetCredit(r.repaid.Load() + r.vanished + r.capacity())
}

func (r *slotRing) read(frames []packet.Frame) ([]packet.Frame, func()) {
	defer r.grant()
	var buffers [][]byte
	first, limit := r.next, r.paid+min(framesPerRead, r.size/16)
	for ; r.paid < limit && r.ready(); r.next++ {
		header, at := r.header(r.next), r.start(r.next)
		r.paid += bpf.Cost(header.Len)
		memory, start := r.memory, at+int(header.Mac)
		if header.Snaplen < header.Len {
			if memory, start = r.receive(header), offloadSize; memory == nil {
				r.cut.Add(1)
				continue
			}
			buffers = append(buffers, memory)
		}
		end := start + int(header.Len)
		frames = append(frames, packet.Frame{
			Data: memory[start:end:end], Link: packet.LinkEthernet, Length: header.Len, Time: int64(header.Sec)*1e9 + int64(header.Nsec),
			Port:    r.links.port(view[unix.RawSockaddrLinklayer](r.memory, at+unix.SizeofTpacket2Hdr).Ifindex),
			Offload: [offloadSize]byte(memory[start-offloadSize:]),
		})
		if frame := &frames[len(frames)-1]; header.Status&unix.TP_STATUS_VLAN_VALID != 0 {
			restoreTag(frame, memory, start, header.Status, header.Vlan_tpid, header.Vlan_tci)
			(*offload)(&frame.Offload).shift(tagSize)
		}
	}
	if r.next == first {
		return frames, nil
	}
	return frames, r.releaser(first, buffers)
}

// receive takes a large frame, after its offload header, from the socket's queue. It returns nil if it is not there.
func (r *slotRing) receive(header *unix.Tpacket2Hdr) []byte {
	if header.Status&unix.TP_STATUS_COPY == 0 {
		return nil
	}
	buffer := pool.Get(offloadSize + int(header.Len))
	if n, _ := unix.Read(r.socket, buffer); n != len(buffer) {
		pool.Put(buffer)
		return nil
	}
	return buffer
}

func (r *slotRing) releaser(first uint64, buffers [][]byte) func() {
	end, paid := r.next, r.paid
	return func() {
		for _, buffer := range buffers {
			pool.Put(buffer)
		}
		for slot := first; slot < end; slot++ {
			atomic.StoreUint32(&r.header(slot).Status, unix.TP_STATUS_KERNEL)
		}
		r.released.Store(end)
		r.repaid.Store(paid)
	}
}
