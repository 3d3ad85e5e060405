package bpf

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const ways = len(weirBucket{}.Hashes)

// Key names a TCP connection. Its arrays are indexed by side, in any order that the caller keeps to.
type Key struct {
	// Addr holds an IPv4 address in its last four bytes, after zeros.
	Addr [2][16]byte
	Port [2]uint16
	// VLAN is zero unless Options.SplitByVLAN is set.
	VLAN    uint16
	Version uint8
}

// Counts is what the kernel has kept from the sensor of one connection, by the side that sent it.
type Counts struct {
	Packets, Bytes [2]uint64
	// Last is the time of the last packet, in nanoseconds since 1970, or 0.
	Last int64
}

// Flows is the table of bypassed connections. Their SYN, FIN and RST segments still reach the
// sensor, and after a SYN all others do too. It is safe for concurrent use.
type Flows struct {
	// mutex guards against other goroutines. The kernel looks at a flow only while its hash is in the bucket.
	mutex   sync.Mutex
	buckets []weirBucket
	flows   []weirFlow
}

// place is where in the table a key belongs.
type place struct {
	ends   [2]weirEnd
	hash   uint32
	hashes []uint32
	flows  []weirFlow
}

func (f *Flows) place(key *Key) (p place) {
	var sum uint32
	for side := range p.ends {
		end := &p.ends[side]
		end.Rest = uint32(key.Version)<<28 | uint32(key.VLAN)<<16 | uint32(key.Port[side])
		for i := range end.Address {
			end.Address[i] = binary.NativeEndian.Uint32(key.Addr[side][4*i:])
		}
		sum += hash(end)
	}
	index := int(sum % uint32(len(f.buckets)))
	p.hash, p.hashes, p.flows = sum|1, f.buckets[index].Hashes[:], f.flows[index*ways:][:ways]
	return p
}

// hash must agree with its twin in weir.c.
func hash(end *weirEnd) uint32 {
	h := end.Rest
	for _, word := range end.Address {
		h = (h ^ h>>15 ^ word) * 0x9e3779b1
	}
	return h ^ h>>15
}

// way returns the key's place in its bucket, or -1.
func (p *place) way() int {
	if way := slices.Index(p.hashes, p.hash); way >= 0 && p.flows[way].Ends == p.ends {
		return way
	}
	return -1
}

// Add begins a bypass, and reports whether there was room.
func (f *Flows) Add(key *Key) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	p := f.place(key)
	way := slices.Index(p.hashes, 0)
	// The kernel tries only the first flow with a hash.
	if way < 0 || slices.Contains(p.hashes, p.hash) {
		return false
	}
	p.flows[way] = weirFlow{Ends: p.ends, Open: 1}
	atomic.StoreUint32(&p.hashes[way], p.hash)
	return true
}

// Counts returns what has been bypassed since Add.
func (f *Flows) Counts(key *Key) Counts { return f.read(key, false) }

// Remove ends a bypass, and returns its last Counts.
func (f *Flows) Remove(key *Key) Counts { return f.read(key, true) }

func (f *Flows) read(key *Key, remove bool) (c Counts) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	p := f.place(key)
	way := p.way()
	if way < 0 {
		return c
	}
	if remove {
		atomic.StoreUint32(&p.hashes[way], 0)
	}
	flow := &p.flows[way]
	for side := range c.Packets {
		c.Packets[side], c.Bytes[side] = atomic.LoadUint64(&flow.Packets[side]), atomic.LoadUint64(&flow.Bytes[side])
	}
	if last := atomic.LoadUint64(&flow.Last); last != 0 {
		c.Last = time.Now().UnixNano() - monotonic() + int64(last)
	}
	return c
}
