package usage_test

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"os"
	"time"

	"weir/detectors/behaviour"
	"weir/detectors/host"
	"weir/detectors/plugin"
	"weir/reassembly/packet"
	"weir/sensor/usage"
)

const (
	window = 5 * time.Minute
	// learnWindows is the learning period of these tests.
	learnWindows = 48
)

var (
	desk     = netip.MustParseAddr("10.0.0.7")
	stranger = netip.MustParseAddr("203.0.113.9")
)

// inProcess is the real detector, without a process of its own.
type inProcess struct{ *behaviour.Detector }

func (inProcess) Description() *plugin.Description { return behaviour.Description() }

func (d inProcess) Judge(_ context.Context, batch *plugin.Batch, _ []*os.File) (result host.Result) {
	for i, window := range batch.Hosts {
		report, finding := d.Watch(window)
		if report.Index, result.Hosts = uint32(i), append(result.Hosts, report); finding != nil {
			finding.Index, result.Findings = uint32(i), append(result.Findings, finding)
		}
	}
	return result
}

// site is a home network, a window at a time.
type site struct {
	*rand.Rand
	memory   *usage.Memory
	meter    *usage.Meter
	detector usage.Detector
	now      time.Time
	problems map[string]uint64
	// outcomes are those of the latest window, and alerted all with an alert.
	outcomes, alerted []usage.Outcome
}

func newSite(limit int) *site {
	s := &site{Rand: rand.New(rand.NewPCG(5, 6)), detector: inProcess{behaviour.New(learnWindows * window)}, now: time.Unix(1_700_000_000, 0), problems: map[string]uint64{}}
	s.use(usage.NewMemory(limit))
	return s
}

func (s *site) use(memory *usage.Memory) {
	s.memory, s.meter = memory, usage.NewMeter(window, netip.Addr.IsPrivate, memory)
}

// learntSite has a desk that has been browsing for the learning period and an hour.
func learntSite(limit int) *site {
	s := newSite(limit)
	s.pass(learnWindows+12, nil)
	return s
}

func (s *site) connect(from, to netip.Addr, port uint16, at time.Duration, sent uint64) {
	s.meter.Add(&usage.Record{
		Ends: [2]netip.Addr{from, to}, Port: port, Protocol: packet.TCP, Start: s.now.Add(at).UnixNano(), Opened: true,
		Bytes: [2]uint64{sent, 20_000}, Packets: [2]uint64{10 + sent/1500, 20},
	})
}

func (s *site) knock(from, to netip.Addr, port uint16) {
	s.meter.Add(&usage.Record{
		Ends: [2]netip.Addr{from, to}, Port: port, Protocol: packet.TCP, Start: s.now.UnixNano(), Opened: true, Failed: true,
		Bytes: [2]uint64{60, 54}, Packets: [2]uint64{1, 1},
	})
}

// pass lets the desk browse for some windows, in each of which also is called first.
func (s *site) pass(windows int, also func()) {
	for range windows {
		if also != nil {
			also()
		}
		for range 5 + s.IntN(20) {
			s.connect(desk, netip.AddrFrom4([4]byte{198, 51, 100, byte(s.IntN(40))}), 443, time.Duration(s.Int64N(int64(window))), s.Uint64N(50_000))
		}
		s.cut()
	}
}

func (s *site) cut() {
	s.outcomes = nil
	problems := s.memory.Judge(context.Background(), []usage.Detector{s.detector}, s.meter.Cut(s.now.UnixNano()), func(o *usage.Outcome) {
		if s.outcomes = append(s.outcomes, *o); len(o.Alerts) > 0 {
			s.alerted = append(s.alerted, *o)
		}
	})
	for name, n := range problems {
		s.problems[name] += n
	}
	s.now = s.now.Add(window)
}

func (s *site) upload() { s.connect(desk, stranger, 443, time.Minute, 200e6) }

func (s *site) scan() {
	for i := range byte(200) {
		s.knock(desk, netip.AddrFrom4([4]byte{10, 0, 1, i}), 445)
	}
}

// beacon returns a function that calls the stranger about once in a period.
func (s *site) beacon(period time.Duration) func() {
	next := s.now
	return func() {
		for ; next.Before(s.now.Add(window)); next = next.Add(period*9/10 + time.Duration(s.Int64N(int64(period/5)))) {
			s.connect(desk, stranger, 443, next.Sub(s.now), 300)
		}
	}
}
