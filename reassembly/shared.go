package reassembly

import (
	"net/netip"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"weir/reassembly/app"
	"weir/reassembly/carve"
	"weir/reassembly/flow"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/ranges"
	"weir/reassembly/subject"
)

const (
	maxExpectations = 1 << 14
	// expectationLife outlasts the time that FTP servers wait for a data connection.
	expectationLife = int64(10 * time.Minute)
	// rangeShare is the part of the memory that downloads in pieces may take.
	rangeShare = 16
)

// Shared is the state that spans flows, and so engines. It changes only within Observer.InOrder.
type Shared struct {
	budget       *budget
	ranges       *ranges.Table
	expectations *lru.Cache[listener, expectation]
	// expecting spares most networks any look at the expectations.
	expecting atomic.Bool
}

type listener struct {
	transport uint8
	known     netip.AddrPort
}

type expectation struct {
	app.Expectation
	since int64
}

// NewShared returns the state for a number of engines, whose flows may take memory bytes.
func NewShared(memory, engines int) *Shared {
	s := &Shared{budget: newBudget(memory-memory/rangeShare, engines), ranges: ranges.NewTable(memory / rangeShare)}
	s.expectations, _ = lru.New[listener, expectation](maxExpectations)
	return s
}

// Close drops the downloads that are still in pieces. It returns how many were never joined.
func (s *Shared) Close() (unjoined uint64) {
	s.ranges.Close()
	return s.ranges.Unjoined
}

func (s *session) InOrder(change func()) { s.engine.observer.InOrder(&s.Flow, change) }

func (s *session) Expect(e app.Expectation) {
	s.InOrder(func() {
		s.engine.shared.expecting.Store(true)
		s.engine.shared.expectations.Add(listener{e.Transport, e.Known}, expectation{e, s.engine.now})
	})
}

func (s *session) listener(side packet.Side) listener {
	return listener{s.Key.Proto, netip.AddrPortFrom(s.Key.IP(side), s.Key.Port[side])}
}

// mayBeExpected reports whether a flow's first data could be that of a related flow. Finding out
// makes the engines wait for each other, so a client that opens in a known protocol is spared,
// unless an announcement is there already.
func (s *session) mayBeExpected(from packet.Side, data []byte, protocol *app.Protocol) bool {
	const firstUnprivileged, ftpData = 1024, 20
	shared, server := s.engine.shared, s.Client.Peer()
	switch {
	case shared.expecting.Load() && (shared.expectations.Contains(s.listener(0)) || shared.expectations.Contains(s.listener(1))):
		return true
	case s.Key.Proto == packet.UDP:
		const firstAnswer, lastAnswer = 3, 6 // TFTP's DATA, ACK, ERROR and OACK
		return protocol == nil && len(data) >= 2 && data[0] == 0 && firstAnswer <= data[1] && data[1] <= lastAnswer
	case s.Key.Port[0] == ftpData || s.Key.Port[1] == ftpData:
		return true
	case s.Key.Port[server] < firstUnprivileged:
		return false
	case from == server:
		return true
	case protocol != nil:
		return protocol.App == flow.TLS
	}
	return !http1.BeginsRequest(data)
}

// meetExpectation begins the stream that another flow announced, and reports whether one did.
func (l *layer) meetExpectation() bool {
	l.InOrder(func() {
		expectations := l.engine.shared.expectations
		for side := range packet.Side(2) {
			e, ok := expectations.Peek(l.listener(side))
			if ok && !l.known && l.engine.now-e.since < expectationLife && (!e.Peer.IsValid() || e.Peer == l.Key.IP(side.Peer())) {
				expectations.Remove(l.listener(side))
				l.name(e.App)
				l.stream, l.known = e.Open(side, l), true
			}
		}
	})
	return l.known
}

// Preceding implements http1.Hooks.
func (s *session) Preceding(tx *http1.Transaction, piece *http1.Piece) (start *carve.Writer) {
	s.InOrder(func() {
		start = s.engine.shared.ranges.Preceding(ranges.ResourceOf(tx, s.Key.IP(tx.Client), piece.Size), piece)
	})
	return start
}

// Piece implements http1.Hooks.
func (s *session) Piece(tx *http1.Transaction, piece *http1.Piece) {
	var whole *subject.File
	var err error
	server, e := tx.Client.Peer(), s.engine
	s.InOrder(func() {
		resource := ranges.ResourceOf(tx, s.Key.IP(tx.Client), piece.Size)
		whole, err = e.shared.ranges.Add(resource, string(tx.FileName(server)), piece, e.http.Carver, e.now)
	})
	if err != nil {
		s.Oddity(oddity.SpoolFailed)
	}
	if whole != nil {
		s.File(tx, server, whole)
	}
}
