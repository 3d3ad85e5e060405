package behaviour

import (
	"math"
	"math/bits"
	"net/netip"
	"time"

	"github.com/zeebo/xxh3"

	"weir/detectors/plugin"
)

const (
	filterWords, probes = 48, 3
	// A filter with this many bits set holds about 350 hashes, and takes 3% of others for known.
	filterFull = filterWords * 64 * 3 / 10
)

// knownPeers is two Bloom filters. When the newer is full the older is forgotten.
type knownPeers struct{ Newer, Older [filterWords]uint64 }

func place(hash uint64, probe int) (word int, bit uint64) {
	hash >>= 16 * probe
	return int(hash / 64 % filterWords), 1 << (hash % 64)
}

func (k *knownPeers) has(hash uint64) bool {
	inNewer, inOlder := true, true
	for probe := range probes {
		word, bit := place(hash, probe)
		inNewer, inOlder = inNewer && k.Newer[word]&bit != 0, inOlder && k.Older[word]&bit != 0
	}
	return inNewer || inOlder
}

// learn takes in the peers that a host reached in a window.
func (k *knownPeers) learn(w *plugin.HostWindow) {
	set := 0
	for _, word := range k.Newer {
		set += bits.OnesCount64(word)
	}
	if set >= filterFull {
		*k = knownPeers{Older: k.Newer}
	}
	for _, peer := range w.MainPeers {
		if peer.Connections > 0 {
			k.add(xxh3.Hash(peer.Address))
			k.add(serviceOf(peer))
		}
	}
}

func (k *knownPeers) add(hash uint64) {
	for probe := range probes {
		word, bit := place(hash, probe)
		k.Newer[word] |= bit
	}
}

// serviceOf hashes a peer's port and network. Large services move between the addresses of one
// network, and a program that polls them would be a new beacon after each move.
func serviceOf(peer *plugin.Peer) uint64 {
	network := peer.Address
	if address, _ := netip.AddrFromSlice(network); address.Is4() && !address.IsPrivate() {
		network = network[:2]
	} else if address.Is6() && !address.IsPrivate() {
		network = network[:4]
	}
	return xxh3.HashSeed(network, 1+uint64(peer.Port))
}

func (k *knownPeers) isNew(peer *plugin.Peer) bool {
	return peer.Connections > 0 && !k.has(xxh3.Hash(peer.Address))
}

// countNew estimates how many of a window's peers are new, from those that are listed.
func (k *knownPeers) countNew(w *plugin.HostWindow) float64 {
	listed, unknown := map[string]bool{}, 0
	for _, peer := range w.MainPeers {
		if peer.Connections > 0 && !listed[string(peer.Address)] {
			if listed[string(peer.Address)] = true; k.isNew(peer) {
				unknown++
			}
		}
	}
	return math.Round(float64(w.Peers) * float64(unknown) / float64(max(len(listed), 1)))
}

const (
	// A rhythm counts once it has kept this many gaps in a row within jitter of their mean.
	steadyGaps = 5
	jitter     = 0.3
	// timePort is NTP's, whose clients poll servers that they draw from a pool.
	timePort = 123
	// Times are known to a 300th of a window. Gaps of fewer of those steps all look alike.
	stepsPerWindow, minGapSteps = 300, 4
)

// rhythm follows the connections to a peer whose service was new when they began. Times are in milliseconds,
// and Last wraps around.
type rhythm struct {
	Peer, Last, Gap uint32
	// Beats counts the steady gaps, plus one. It is 0 for a free place.
	Beats uint8
	// Counts is set by a beat that finds it steady, and older than one and a half windows.
	Counts bool
}

// rhythms keeps those that have gone on longest.
type rhythms [24]rhythm

func rhythmKey(peer *plugin.Peer) uint32 {
	return uint32(xxh3.HashSeed(peer.Address, uint64(peer.Port)))
}

func (rs *rhythms) of(peer *plugin.Peer) *rhythm {
	key := rhythmKey(peer)
	for i := range rs {
		if rs[i].Beats > 0 && rs[i].Peer == key {
			return &rs[i]
		}
	}
	return nil
}

// follow takes in a window, and returns how many rhythms are steady at its end.
func (rs *rhythms) follow(w *plugin.HostWindow, known *knownPeers) (steady float64) {
	begin, length := uint32(w.Start/int64(time.Millisecond)), w.Seconds*1000
	for _, peer := range w.MainPeers {
		r, starts := rs.of(peer), peer.Starts
		if r == nil && len(starts) > 0 && peer.Port != timePort && !known.has(serviceOf(peer)) {
			r = rs.weakest(begin + length)
			*r, starts = rhythm{Peer: rhythmKey(peer), Last: begin + starts[0], Beats: 1}, starts[1:]
		}
		for i := 0; r != nil && i < len(starts); i++ {
			r.beat(begin+starts[i], length)
		}
	}
	for i := range rs {
		if r := &rs[i]; (begin+length-r.Last)/2 > r.Gap {
			r.Beats, r.Counts = min(r.Beats, 1), false
		} else if r.Counts {
			steady++
		}
	}
	return steady
}

func (rs *rhythms) weakest(now uint32) *rhythm {
	weakest := &rs[0]
	for i := range rs {
		if r := &rs[i]; r.Beats < weakest.Beats || r.Beats == weakest.Beats && now-r.Last > now-weakest.Last {
			weakest = r
		}
	}
	return weakest
}

func (r *rhythm) steady() bool { return r != nil && r.Counts }

func (r *rhythm) beat(at, window uint32) {
	gap, usual, step := float64(at-r.Last), float64(r.Gap), float64(window/stepsPerWindow)
	switch r.Last = at; {
	case gap < minGapSteps*step:
		// One visit may take several connections.
		if usual < 4*gap {
			r.Beats = 1
		}
	case r.Beats > 1 && math.Abs(gap-usual) <= jitter*usual+step:
		r.Gap, r.Beats = uint32(usual+(gap-usual)/float64(min(r.Beats, 8))), min(r.Beats, math.MaxUint8-1)+1
	default:
		r.Gap, r.Beats = uint32(gap), 2
	}
	r.Counts = r.Beats > steadyGaps && r.age() >= time.Duration(window)*time.Millisecond*3/2
}

func (r *rhythm) age() time.Duration {
	return time.Duration(r.Beats-1) * time.Duration(r.Gap) * time.Millisecond
}

// accept forgets the rhythms that count. Their services are known, so they are not followed again.
func (rs *rhythms) accept() {
	for i := range rs {
		if rs[i].Counts {
			rs[i] = rhythm{}
		}
	}
}
