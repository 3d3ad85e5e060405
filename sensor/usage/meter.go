// Package usage sums up what each home host does in a window of time, has detectors judge that,
// and keeps what they have learnt of each host.
package usage

import (
	"maps"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"weir/detectors/plugin"
	"weir/reassembly/packet"
)

const (
	// maxPeers is how many peers of a host a window lists.
	maxPeers = 32
	// slots is how finely a window tells when connections began.
	slots = 300
)

// Record is what one flow did within one window. Arrays have the client first.
type Record struct {
	Ends           [2]netip.Addr
	Bytes, Packets [2]uint64
	// Start is when the flow began, in nanoseconds since 1970.
	Start int64
	// Port is the server's, or 0.
	Port     uint16
	Protocol uint8
	// Opened is set in the first record of a flow whose beginning was seen.
	Opened bool
	// Failed is set if the flow has been refused, or not answered.
	Failed bool
}

// Handshake returns a TCP flow's Opened and Failed, from the flags that each side has sent.
func Handshake(client, server uint8) (opened, failed bool) {
	opened = (client|server)&packet.SYN != 0
	// On a link that shows one direction only, the client's acknowledgements tell of the answer.
	return opened, opened && server&packet.SYN == 0 && client&packet.ACK == 0
}

// Clock cuts time into windows, the first of which begins with the first time that it is told.
type Clock struct {
	// Start and End are those of the present window, in nanoseconds since 1970.
	Start, End int64
	length     int64
}

// NewClock returns a Clock for windows of a length.
func NewClock(length time.Duration) Clock { return Clock{length: int64(length) / slots * slots} }

// Running reports whether there is a present window.
func (c *Clock) Running() bool { return c.End != c.Start }

// MoveTo makes the window that holds a time the present one.
func (c *Clock) MoveTo(time int64) {
	if c.Running() && time >= c.Start {
		c.Start = time - (time-c.Start)%c.length
	} else {
		c.Start = time - time%(c.length/slots)
	}
	c.End = c.Start + c.length
}

// Meter sums up records by host. It is not safe for concurrent use.
type Meter struct {
	length time.Duration
	isHome func(netip.Addr) bool
	memory *Memory
	open   *Window
}

// Window is what the hosts did between two calls of [Meter.Cut].
type Window struct {
	// Start is in nanoseconds since 1970.
	Start  int64
	length time.Duration
	hosts  map[netip.Addr]*sum
	// refused counts the records of hosts that there was no room for.
	refused uint64
}

// NewMeter returns a Meter with room for all hosts in memory, and for as many others as that could hold.
func NewMeter(length time.Duration, isHome func(netip.Addr) bool, memory *Memory) *Meter {
	m := &Meter{length: length, isHome: isHome, memory: memory}
	m.Cut(0)
	return m
}

// Cut returns the window that began at a [Clock]'s Start, and begins the next.
func (m *Meter) Cut(start int64) (ended *Window) {
	ended, m.open = m.open, &Window{length: m.length, hosts: map[netip.Addr]*sum{}}
	if ended != nil {
		ended.Start = start
	}
	return ended
}

// Add counts a record for each of its ends that is at home and took part. So an address that is
// only probed is no host, and a host is not blamed for the connections that it refuses.
func (m *Meter) Add(r *Record) {
	for side, address := range r.Ends {
		if r.Packets[side] == 0 || side == 1 && r.Failed || !m.isHome(address) {
			continue
		}
		s := m.open.hosts[address]
		if s == nil {
			if len(m.open.hosts) >= m.memory.limit && !m.memory.knows(address) {
				m.open.refused++
				continue
			}
			s = &sum{}
			m.open.hosts[address] = s
		}
		s.add(r, side, int64(m.length)/slots)
	}
}

// traffic is some of a host's flows.
type traffic struct {
	sent, received      uint64
	connections, failed uint32
}

// sum is one host's window.
type sum struct {
	traffic
	packetsSent, packetsReceived, dns uint64
	peers                             []peer
	// reached is nil as long as peers has room, and so tells the same. Most hosts never need it.
	reached *reach
}

// reach is where a host has opened flows to.
type reach struct{ addresses, ports sketch }

func (r *reach) add(key *peerKey) {
	r.addresses.add(xxh3.Hash(key.address[:]))
	r.ports.add(xxh3.HashSeed(nil, uint64(key.port)))
}

func (s *sum) reach() *reach {
	if s.reached == nil {
		s.reached = &reach{}
		for i := range s.peers {
			if s.peers[i].connections > 0 {
				s.reached.add(&s.peers[i].peerKey)
			}
		}
	}
	return s.reached
}

type peer struct {
	peerKey
	traffic
	// starts has a bit for each slot of time, counted around from 1970.
	starts [(slots + 31) / 32]uint32
}

type peerKey struct {
	address  [16]byte
	port     uint16
	protocol uint8
}

func (s *sum) add(r *Record, side int, slot int64) {
	key := peerKey{r.Ends[1-side].As16(), r.Port, r.Protocol}
	more := traffic{sent: r.Bytes[side], received: r.Bytes[1-side]}
	if side == 0 && r.Opened {
		// Nobody expects an answer to a message to all.
		toAll := r.Ends[1].IsMulticast() || r.Ends[1] == netip.AddrFrom4([4]byte{255, 255, 255, 255})
		if more.connections = 1; r.Failed && !toAll {
			more.failed = 1
		}
		if r.Port == 53 || r.Port == 853 {
			s.dns++
		}
	}
	if len(s.peers) == maxPeers {
		if reached := s.reach(); more.connections > 0 {
			reached.add(&key)
		}
	}
	s.traffic.add(more)
	s.packetsSent, s.packetsReceived = s.packetsSent+r.Packets[side], s.packetsReceived+r.Packets[1-side]
	if p := s.peer(key, more); p != nil {
		if p.add(more); more.connections > 0 {
			at := uint64(r.Start/slot) % slots
			p.starts[at/32] |= 1 << (at % 32)
		}
	}
}

func (t *traffic) add(more traffic) {
	*t = traffic{t.sent + more.sent, t.received + more.received, t.connections + more.connections, t.failed + more.failed}
}

// weight ranks peers. Coming back counts for much, or a beacon would lose its place to any web page.
func (t *traffic) weight() uint64 {
	const perReturn = 1 << 20
	return t.sent + t.received + uint64(max(t.connections, 1)-1)*perReturn
}

// peer finds or makes a peer's entry. If the list is full, the slightest gives way to one that brings more.
func (s *sum) peer(key peerKey, brings traffic) *peer {
	var slightest *peer
	for i := range s.peers {
		p := &s.peers[i]
		if p.peerKey == key {
			return p
		}
		if slightest == nil || p.weight() < slightest.weight() {
			slightest = p
		}
	}
	switch {
	case len(s.peers) < maxPeers:
		s.peers = append(s.peers, peer{peerKey: key})
		return &s.peers[len(s.peers)-1]
	case slightest.weight() < brings.weight():
		*slightest = peer{peerKey: key}
		return slightest
	}
	return nil
}

// sketch estimates how many distinct hashes it was given, up to some thousands, by the bits that they left unset.
type sketch [8]uint64

func (s *sketch) add(hash uint64) { s[hash/64%uint64(len(s))] |= 1 << (hash % 64) }

func (s *sketch) count() uint64 {
	size, unset := float64(64*len(s)), 0
	for _, word := range s {
		unset += bits.OnesCount64(^word)
	}
	return uint64(math.Round(size * math.Log(size/float64(max(unset, 1)))))
}

func (w *Window) addresses() []netip.Addr {
	return slices.SortedFunc(maps.Keys(w.hosts), netip.Addr.Compare)
}

// subject returns a host's window as detectors get it.
func (w *Window) subject(address netip.Addr) *plugin.HostWindow {
	s, slot := w.hosts[address], int64(w.length)/slots
	subject := &plugin.HostWindow{
		Address: address.AsSlice(), Start: w.Start, Seconds: uint32(w.length / time.Second),
		BytesSent: s.sent, BytesReceived: s.received, PacketsSent: s.packetsSent, PacketsReceived: s.packetsReceived,
		Connections: uint64(s.connections), Failed: uint64(s.failed), Dns: s.dns, Peers: s.reach().addresses.count(), Ports: s.reach().ports.count(),
	}
	for i := range s.peers {
		p := &s.peers[i]
		listed := &plugin.Peer{
			Address: netip.AddrFrom16(p.address).Unmap().AsSlice(), Port: uint32(p.port), Protocol: uint32(p.protocol),
			BytesSent: p.sent, BytesReceived: p.received, Connections: uint64(p.connections), Failed: uint64(p.failed),
		}
		first := uint64(w.Start/slot) % slots
		for word, set := range p.starts {
			for ; set != 0; set &= set - 1 {
				offset := (uint64(32*word+bits.TrailingZeros32(set)) + slots - first) % slots
				listed.Starts = append(listed.Starts, uint32(int64(offset)*slot/int64(time.Millisecond)))
			}
		}
		slices.Sort(listed.Starts)
		subject.MainPeers = append(subject.MainPeers, listed)
	}
	return subject
}
