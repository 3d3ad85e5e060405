package live

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
)

const (
	// blockSize also bounds a frame, and offloaded ones reach it.
	blockSize = 512 << 10
	// blockTimeout is how long the kernel keeps a block that is not full. It adds to an alert's delay.
	blockTimeout = 20 * time.Millisecond
	// blocksPerRead keeps the reads that are outstanding from holding much of the ring.
	blocksPerRead = 4

	blockHeaderAt = 8
)

// blockRing is a TPACKET_V3 ring. Its positions count blocks since the start.
type blockRing struct {
	memory []byte
	size   uint64
	links  *links

	// released ≤ next ≤ filled.
	released     atomic.Uint64
	next, filled uint64
	// left counts the unread frames of block next, once it is begun, and offset is the first one's.
	left   uint32
	offset int
	// fetched is how far the block has been prefetched, and end where its frames end.
	fetched, end int
}

func (w *Wire) openBlocks() error {
	if err := w.mapRing(unix.TPACKET_V3, blockSize, blockSize, blockTimeout); err != nil {
		return err
	}
	w.ring = &blockRing{memory: w.memory, size: uint64(len(w.memory) / blockSize), links: w.links}
	return nil
}

func (r *blockRing) start(block uint64) int { return int(block%r.size) * blockSize }

func (r *blockRing) header(block uint64) *unix.TpacketHdrV1 {
	return view[unix.TpacketHdrV1](r.memory, r.start(block)+blockHeaderAt)
}

func (r *blockRing) ready() bool {
	for r.filled < r.released.Load()+r.size && ours(&r.header(r.filled).Block_status) {
		r.filled++
	}
	return r.next < r.filled
}

func (r *blockRing) backlog() float64 {
	r.ready()
	return float64(r.filled-r.released.Load()) / float64(r.size)
}

func (r *blockRing) read(frames []packet.Frame) ([]packet.Frame, func()) {
	first, limit := r.next, len(frames)+framesPerRead
	for len(frames) < limit && r.next < first+blocksPerRead && r.ready() {
		if r.left == 0 {
			header := r.header(r.next)
			r.left, r.offset = header.Num_pkts, r.start(r.next)+int(header.Offset_to_first_pkt)
			r.fetched, r.end = r.offset, r.start(r.next)+int(header.Blk_len)
		}
		for ; r.left > 0 && len(frames) < limit; r.left-- {
			frames = append(frames, packet.Frame{})
			r.take(&frames[len(frames)-1])
		}
		if r.left == 0 {
			r.next++
		}
	}
	end := r.next
	if end == first {
		return frames, nil
	}
	return frames, func() {
		for block := first; block < end; block++ {
			atomic.StoreUint32(&r.header(block).Block_status, unix.TP_STATUS_KERNEL)
		}
		r.released.Store(end)
	}
}

// fetchAhead has the next frames brought into the cache. Each header says where the next one is, so they would else come one by one.
func (r *blockRing) fetchAhead() {
	const reach, step = 8 << 10, 1 << 10
	for r.fetched = max(r.fetched, r.offset); r.fetched < min(r.offset+reach, r.end); r.fetched += step {
		prefetch.Slice(r.memory[r.fetched:min(r.fetched+step, r.end)])
	}
}

func (r *blockRing) take(frame *packet.Frame) {
	r.fetchAhead()
	header := view[unix.Tpacket3Hdr](r.memory, r.offset)
	source := view[unix.RawSockaddrLinklayer](r.memory, r.offset+unix.SizeofTpacket3Hdr)
	start := r.offset + int(header.Mac)
	end := start + int(header.Snaplen)
	frame.Data, frame.Link, frame.Length = r.memory[start:end:end], packet.LinkEthernet, header.Len
	frame.Time, frame.Port = int64(header.Sec)*1e9+int64(header.Nsec), r.links.port(source.Ifindex)
	if !isEthernet(source.Hatype) {
		skip := min(uint32(header.Net-header.Mac), header.Snaplen)
		frame.Data, frame.Link, frame.Length = frame.Data[skip:], packet.LinkRaw, frame.Length-skip
	} else if header.Status&unix.TP_STATUS_VLAN_VALID != 0 {
		restoreTag(frame, r.memory, start, header.Status, header.Hv1.Vlan_tpid, uint16(header.Hv1.Vlan_tci))
	}
	r.offset += int(header.Next_offset)
}
