package usage

import (
	"cmp"
	"context"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"weir/detectors/finding"
	"weir/detectors/host"
	"weir/detectors/plugin"
	"weir/rules/verdict"
)

// What was given up. These names are logged and never change.
const (
	// Refused counts the records and windows of hosts that there was no room for.
	Refused = "behaviour.no_room"
	// Forgotten counts the hosts that gave way to others.
	Forgotten = "behaviour.forgotten"
)

const (
	// batchSize keeps a call short even if the detector fits a model to every host in it.
	batchSize = 64
	// When there is no room, a host gives way if it has been silent for this many windows: one that
	// was seen in fewer than settledWindows, another that is still being learnt, and one that is learnt.
	passerbyStay, learningStay, learntStay = 1, 288, 30 * 288
	settledWindows                         = 3
)

// Detector is a running detector that wants hosts, such as a *host.Detector.
type Detector interface {
	Description() *plugin.Description
	Judge(ctx context.Context, batch *plugin.Batch, spooled []*os.File) host.Result
}

// Memory keeps the detectors' states for a bounded number of hosts. Its
// methods are for one goroutine, and a Meter may use it from another.
type Memory struct {
	limit int
	// serial counts the windows. It stands in for a clock, which might jump.
	serial int64
	shelf  shelf

	// mutex guards changes to the keys of hosts.
	mutex sync.Mutex
	hosts map[netip.Addr]*entry
}

// entry is a host as it is kept, and stored.
type entry struct {
	Address netip.Addr
	Learnt  bool
	// Windows counts those of the host, and Seen is the serial of the latest.
	Windows, Seen int64
	States        []state
}

type state struct {
	Detector string
	Bytes    []byte
}

// Outcome is what one detector made of a host's window.
type Outcome struct {
	Host     netip.Addr
	Detector string
	// Window's State is no longer valid.
	Window *plugin.HostWindow
	// Report may be nil.
	Report *plugin.HostReport
	Alerts []verdict.Alert
}

// End returns when the window ended, in nanoseconds since 1970.
func (o *Outcome) End() int64 { return o.Window.Start + int64(o.Window.Seconds)*int64(time.Second) }

// NewMemory returns an empty Memory with room for limit hosts.
func NewMemory(limit int) *Memory { return &Memory{limit: limit, hosts: map[netip.Addr]*entry{}} }

// Count returns how many hosts there are, and how many of them are learnt.
func (m *Memory) Count() (known, learnt int) {
	for _, e := range m.hosts {
		if e.Learnt {
			learnt++
		}
	}
	return len(m.hosts), learnt
}

func (m *Memory) knows(address netip.Addr) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.hosts[address] != nil
}

// Judge has detectors judge a window, and gives visit the outcomes in a fixed order. It
// returns what was given up or not judged, by stable name.
func (m *Memory) Judge(ctx context.Context, detectors []Detector, w *Window, visit func(*Outcome)) (problems map[string]uint64) {
	problems = map[string]uint64{}
	if w.refused > 0 {
		problems[Refused] = w.refused
	}
	for entries := range slices.Chunk(m.admit(w, problems), batchSize) {
		batch := &plugin.Batch{}
		for _, e := range entries {
			batch.Hosts = append(batch.Hosts, w.subject(e.Address))
			delete(w.hosts, e.Address)
		}
		for _, detector := range detectors {
			for i, e := range entries {
				batch.Hosts[i].State = e.state(detector.Description().Name).Bytes
			}
			result := detector.Judge(ctx, batch, nil)
			for _, failure := range result.Failed {
				problems[failure.Reason]++
			}
			for _, outcome := range m.settle(entries, batch, detector.Description(), result) {
				visit(&outcome)
			}
		}
	}
	return problems
}

func (e *entry) state(detector string) *state {
	at := slices.IndexFunc(e.States, func(s state) bool { return s.Detector == detector })
	if at < 0 {
		at, e.States = len(e.States), append(e.States, state{Detector: detector})
	}
	return &e.States[at]
}

// settle keeps the new states, and turns findings into alerts.
func (m *Memory) settle(entries []*entry, batch *plugin.Batch, d *plugin.Description, result host.Result) []Outcome {
	outcomes, findings := make([]Outcome, len(entries)), make([][]finding.Finding, len(entries))
	for _, f := range result.Findings {
		threat := d.Threats[slices.IndexFunc(d.Threats, func(t *plugin.Threat) bool { return t.Class == f.Class })]
		findings[f.Index] = append(findings[f.Index], finding.Finding{
			Detector: d.Name, Model: d.Model, Threat: threat, Score: f.Score, Threshold: f.Threshold,
			Alerts: f.Score >= f.Threshold && !f.EvidenceOnly, Reasons: f.Reasons, Episode: f.Episode,
		})
	}
	for i, e := range entries {
		outcomes[i] = Outcome{Host: e.Address, Detector: d.Name, Window: batch.Hosts[i], Alerts: verdict.Decide(findings[i], nil)}
	}
	for _, report := range result.Hosts {
		e := entries[report.Index]
		kept := e.state(d.Name)
		outcomes[report.Index].Report, kept.Bytes = report, m.shelf.replace(kept.Bytes, report.State)
		e.Learnt = e.Learnt || report.Status != plugin.HostStatus_HOST_STATUS_LEARNING
	}
	return outcomes
}

// admit returns the entries of a window's hosts, as far as there is room for them.
func (m *Memory) admit(w *Window, problems map[string]uint64) (entries []*entry) {
	m.serial++
	var newcomers []netip.Addr
	for _, address := range w.addresses() {
		if e := m.hosts[address]; e != nil {
			e.Windows, e.Seen, entries = e.Windows+1, m.serial, append(entries, e)
		} else {
			newcomers = append(newcomers, address)
		}
	}
	// A forged source is seldom answered, so those that were come first.
	slices.SortStableFunc(newcomers, func(a, b netip.Addr) int {
		return cmp.Compare(min(w.hosts[b].packetsReceived, 1), min(w.hosts[a].packetsReceived, 1))
	})
	leaving := m.dispensable(len(m.hosts) + len(newcomers) - m.limit)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, e := range leaving {
		for _, s := range e.States {
			m.shelf.replace(s.Bytes, nil)
		}
		delete(m.hosts, e.Address)
		problems[Forgotten]++
	}
	for _, address := range newcomers {
		if len(m.hosts) >= m.limit {
			problems[Refused]++
			continue
		}
		m.hosts[address] = &entry{Address: address, Windows: 1, Seen: m.serial}
		entries = append(entries, m.hosts[address])
	}
	return entries
}

// dispensable returns up to count hosts that may give way, first those that were seen least.
func (m *Memory) dispensable(count int) (entries []*entry) {
	if count <= 0 {
		return nil
	}
	for _, e := range m.hosts {
		stay := int64(learningStay)
		if e.Learnt {
			stay = learntStay
		} else if e.Windows < settledWindows {
			stay = passerbyStay
		}
		if m.serial-e.Seen >= stay {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Windows, b.Windows), cmp.Compare(a.Seen, b.Seen), a.Address.Compare(b.Address))
	})
	return entries[:min(count, len(entries))]
}
