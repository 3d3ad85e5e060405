package pipeline

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"weir/rules/suppress"
	"weir/rules/verdict"
	"weir/sensor/eve"
	"weir/sensor/store"
	"weir/sensor/tally"
	"weir/sensor/usage"
)

// The oddities of watching hosts.
const (
	// WindowShed is a window that came while the detectors were still busy with earlier ones.
	WindowShed = "behaviour.shed"
	// UsageUnwritten is a failure to write the state or the usage log.
	UsageUnwritten = "behaviour.write_failed"
)

const (
	// downloadReach is how long after a flagged download a host's anomaly is linked to it.
	downloadReach = 6 * time.Hour
	// A state is saved after every window, or a large one after a window for each savedPerWindow bytes.
	savedPerWindow = 8 << 20
	// windowsQueued lets a live run get over the window in which many hosts' models are fitted.
	windowsQueued = 2
)

// hostWatch has the windows of home hosts judged. The merger meters them and writes the alerts.
// In a replay it also waits for the detectors, and in a live run a goroutine of its own does.
type hostWatch struct {
	*stages
	meter  *usage.Meter
	isHome func(netip.Addr) bool
	// marks counts the workers that have finished the window.
	marks     int
	downloads *simplelru.LRU[netip.Addr, verdict.Download]
	// windows leads to that goroutine, and judged back from it.
	windows chan *usage.Window
	judged  chan judgedWindow

	// The rest belongs to whoever waits for the detectors.
	memory *usage.Memory
	warn   func(line string)
	// statePath is empty if nothing is kept. untilSave counts down windows.
	statePath string
	claim     *os.File
	untilSave int64
	unsaved   bool
	// failing is set from a failure to write that has been told of until a window is saved.
	failing bool
}

type judgedWindow struct {
	// outcomes has those with alerts.
	outcomes    []*usage.Outcome
	problems    map[string]uint64
	falseAlarms int
}

// watchHosts makes the stages meter hosts, if any detector wants them. statePath may be empty.
func (s *stages) watchHosts(statePath string, warn func(line string)) error {
	if len(s.judges.Inspector.Watchers()) == 0 {
		return nil
	}
	c := s.config.Detectors.Behaviour
	h := &hostWatch{stages: s, isHome: s.config.HomeNet.Matcher(), memory: usage.NewMemory(c.MaxHosts), warn: warn, statePath: statePath}
	h.meter = usage.NewMeter(c.Window, h.isHome, h.memory)
	h.downloads, _ = simplelru.NewLRU[netip.Addr, verdict.Download](c.MaxHosts, nil)
	s.merger.hosts, s.feeder.windows = h, new(usage.NewClock(c.Window))
	for _, w := range s.workers {
		w.meters = true
	}
	if statePath == "" {
		return nil
	}
	s.feeder.judgesLast = s.live == nil
	if err := h.memory.Load(statePath, warn); err != nil {
		return err
	}
	// Any other failure is told of when the state cannot be saved.
	var err error
	if h.claim, err = store.Claim(statePath); errors.Is(err, store.ErrClaimed) {
		h.statePath = ""
		warn(fmt.Sprintf("%v, so what this run learns of hosts is not kept; give each a state file of its own", err))
	}
	return nil
}

func (l *Live) statePath() string {
	return cmp.Or(l.Config.Detectors.Behaviour.State, filepath.Join(l.Config.LogDir, usage.StateName))
}

// take is given the lines that carry a record or a mark.
func (h *hostWatch) take(record *usage.Record, endsWindow bool) {
	if !endsWindow {
		h.meter.Add(record)
		return
	}
	if h.marks++; h.marks%len(h.workers) != 0 {
		return
	}
	window := h.meter.Cut(record.Start)
	if h.live == nil {
		h.write(h.judge(context.Background(), h.judges, window))
		return
	}
	select {
	case h.windows <- window:
	default:
		h.merger.tally.Oddity(WindowShed, 1)
	}
}

// judgeAside starts the goroutine of a live run. stop cuts short what it is doing, and writes what it has found.
func (h *hostWatch) judgeAside() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	h.windows, h.judged = make(chan *usage.Window, windowsQueued), make(chan judgedWindow)
	go func() {
		defer close(h.judged)
		for window := range h.windows {
			judges := h.live.borrow()
			judged := h.judge(ctx, judges, window)
			judges.users.Done()
			if h.untilSave--; h.untilSave <= 0 {
				h.save(judged.problems)
			}
			h.judged <- judged
		}
	}()
	return func() {
		close(h.windows)
		const grace = time.Second
		defer time.AfterFunc(grace, cancel).Stop()
		for judged := range h.judged {
			h.write(judged)
		}
		cancel()
	}
}

// borrow returns the judges in charge, which stay open until their users are told Done.
func (l *Live) borrow() *Judges {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.latest.users.Add(1)
	return l.latest
}

func (h *hostWatch) judge(ctx context.Context, judges *Judges, window *usage.Window) (judged judgedWindow) {
	var log eve.Encoder
	var logErr error
	flush := func() {
		if len(log.Text) > 0 {
			logErr, log.Text = cmp.Or(logErr, usage.AppendLog(filepath.Join(h.config.LogDir, "usage.json"), log.Text)), log.Text[:0]
		}
	}
	judged.problems = h.memory.Judge(ctx, judges.Inspector.Watchers(), window, func(o *usage.Outcome) {
		if log.Usage(o); len(log.Text) >= roundText {
			flush()
		}
		var suppressed int
		if o.Alerts, suppressed = judges.Inspector.Suppressions().Sift(&suppress.Subject{Source: o.Host}, o.Alerts); len(o.Alerts) > 0 {
			judged.outcomes = append(judged.outcomes, new(*o))
		}
		judged.falseAlarms, h.unsaved = judged.falseAlarms+suppressed, true
	})
	flush()
	h.failed(logErr, judged.problems)
	return judged
}

func (h *hostWatch) save(problems map[string]uint64) {
	if h.statePath != "" && h.unsaved {
		size, err := h.memory.Save(h.statePath)
		h.untilSave, h.unsaved = 1+size/savedPerWindow, err != nil
		h.failing = h.failing && (err != nil || problems[UsageUnwritten] > 0)
		h.failed(err, problems)
	}
}

func (h *hostWatch) failed(err error, problems map[string]uint64) {
	if err == nil {
		return
	}
	if problems[UsageUnwritten]++; !h.failing {
		h.failing = true
		h.warn(fmt.Sprintf("what was seen or learnt of hosts could not be written: %v", err))
	}
}

// finish saves the state, when no window is being judged any more.
func (h *hostWatch) finish(report *Report) {
	problems := map[string]uint64{}
	h.save(problems)
	h.claim.Close()
	for name, n := range problems {
		report.Oddity(name, n)
	}
	report.Hosts, report.LearntHosts = h.memory.Count()
}

func (h *hostWatch) write(judged judgedWindow) {
	m := h.merger
	for name, n := range judged.problems {
		m.tally.Oddity(name, n)
	}
	m.tally.Counts[tally.FalseAlarms] += uint64(judged.falseAlarms)
	for _, o := range judged.outcomes {
		for i := range o.Alerts {
			alert, peer := &o.Alerts[i], o.Alerts[i].MainPeer()
			if download, ok := h.downloads.Peek(o.Host); ok {
				if since := time.Unix(0, o.End()).Sub(download.Time); 0 <= since && since <= downloadReach {
					alert.LinkDownload(download)
				}
			}
			sighting := &Sighting{Alert: alert, Time: o.End(), Source: netip.AddrPortFrom(o.Host, 0), Destination: netip.AddrPortFrom(peer.Address, peer.Port)}
			if m.admit(sighting) && h.config.Logs("alert") {
				var line eve.Encoder
				line.HostAlert(o, alert)
				m.events.Append(line.Text)
			}
		}
	}
}

// noteFile remembers an alert on a file that went to a home host.
func (h *hostWatch) noteFile(s *Sighting) {
	if receiver := s.Destination.Addr(); h.isHome(receiver) {
		h.downloads.Add(receiver, verdict.Download{Time: time.Unix(0, s.Time), FlowID: s.FlowID, SID: s.SID, SHA256: hex.EncodeToString(s.file[:])})
	}
}
