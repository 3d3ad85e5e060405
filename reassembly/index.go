package reassembly

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"math/rand/v2"

	"weir/reassembly/packet"
	"weir/reassembly/prefetch"
)

const (
	leastSlots = 1 << 10
	// A smaller index is kept sparse, so that most searches end at their first slot.
	sparseSlots = 1 << 17
)

// index finds sessions by key. It probes linearly, and takes a fifth of the memory of a map, which
// would hold each key a second time.
type index struct {
	// hashes is 0 where a slot is free. It spares a search, and a resize, the other sessions' memory.
	hashes   []uint32
	sessions []*session
	size     int
	// secret keeps traffic from choosing keys that collide.
	secret [6]uint64
}

func newIndex() index {
	var x index
	for i := range x.secret {
		x.secret[i] = rand.Uint64()
	}
	x.resize(leastSlots)
	return x
}

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

func (x *index) hash(k *packet.Key) uint32 {
	le, secret := binary.LittleEndian, &x.secret
	first := fold(le.Uint64(k.Addr[0][:8])^secret[0], le.Uint64(k.Addr[0][8:])^secret[1])
	second := fold(le.Uint64(k.Addr[1][:8])^secret[2], le.Uint64(k.Addr[1][8:])^secret[3])
	ports := uint64(k.Port[0]) | uint64(k.Port[1])<<16 | uint64(k.VLAN[0])<<32 | uint64(k.VLAN[1])<<48
	return uint32(fold(first^second^uint64(k.Proto)^secret[4], ports^secret[5])) | 1<<31
}

func (x *index) mask() uint32 { return uint32(len(x.hashes) - 1) }

func (x *index) find(key *packet.Key) *session {
	hash, mask := x.hash(key), x.mask()
	for i := hash & mask; x.hashes[i] != 0; i = (i + 1) & mask {
		if x.hashes[i] == hash && x.sessions[i].Key.Is(key) {
			return x.sessions[i]
		}
	}
	return nil
}

// anticipate begins to fetch the slot of a hash.
func (x *index) anticipate(hash uint32) {
	prefetch.Pair(&x.hashes[hash&x.mask()], &x.sessions[hash&x.mask()])
}

// guess returns what is most likely a hash's session, without waiting for its memory. It may return nil.
func (x *index) guess(hash uint32) *session {
	mask := x.mask()
	i := hash & mask
	for x.hashes[i] != 0 && x.hashes[i] != hash {
		i = (i + 1) & mask
	}
	return x.sessions[i]
}

func (x *index) insert(s *session) {
	if x.size++; x.size > len(x.hashes)/4*3 || x.size > len(x.hashes)/4 && len(x.hashes) < sparseSlots {
		x.resize(2 * len(x.hashes))
	}
	x.place(x.hash(&s.Key), s)
}

func (x *index) place(hash uint32, s *session) {
	i := hash & x.mask()
	for x.hashes[i] != 0 {
		i = (i + 1) & x.mask()
	}
	x.hashes[i], x.sessions[i] = hash, s
}

func (x *index) delete(s *session) {
	mask := x.mask()
	hole := x.hash(&s.Key) & mask
	for x.sessions[hole] != s {
		hole = (hole + 1) & mask
	}
	// What was placed past the hole moves up, so that no search ends early.
	for i := (hole + 1) & mask; x.hashes[i] != 0; i = (i + 1) & mask {
		if (i-x.hashes[i])&mask >= (i-hole)&mask {
			x.hashes[hole], x.sessions[hole], hole = x.hashes[i], x.sessions[i], i
		}
	}
	x.hashes[hole], x.sessions[hole] = 0, nil
	if x.size--; x.size < len(x.hashes)/32 && len(x.hashes) > leastSlots {
		x.resize(max(len(x.hashes)/4, leastSlots))
	}
}

func (x *index) resize(slots int) {
	hashes, sessions := x.hashes, x.sessions
	x.hashes, x.sessions = make([]uint32, slots), make([]*session, slots)
	for i, hash := range hashes {
		if hash != 0 {
			x.place(hash, sessions[i])
		}
	}
}

// all yields the sessions in an order that differs from run to run. None may be added or deleted meanwhile.
func (x *index) all() iter.Seq[*session] {
	return func(yield func(*session) bool) {
		for _, s := range x.sessions {
			if s != nil && !yield(s) {
				return
			}
		}
	}
}
