package pipeline_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"weir/reassembly"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

const (
	get   = "GET /file HTTP/1.1\r\nHost: a\r\n\r\n"
	probe = "GET /?q=" + marker + " HTTP/1.1\r\nHost: a\r\n\r\n"
)

// sameHosts returns a connection between one pair of hosts, which any worker may get.
func sameHosts(port uint16) *synth.Conn {
	c := synth.NewConn(1)
	c.Ends[synth.Client] = netip.AddrPortFrom(c.Ends[synth.Client].Addr(), 30000+port)
	return c
}

func TestLiveGivesTheEventsOfAReplay(t *testing.T) {
	s := newSensor(t, blockList(t))
	var frames [][]byte
	for n := range uint32(20) {
		frames = append(frames, synth.NewConn(n).Exchange(conversation()...)...)
	}
	s.replay(saveCapture(t, frames, 0))
	want := s.content("http", "fileinfo", "alert")
	w := s.listen(nil)
	for batch := range slices.Chunk(frames, len(frames)/20) {
		w.send(batch...)
	}
	w.stop()
	got := contentOf(t, []byte(w.events.String()), "http", "fileinfo", "alert")
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) || strings.Count(w.events.String(), `"alerted":true`) != 20 {
		t.Errorf("%d events against %d\n%s", len(got), len(want), &w.events)
	}
}

func TestAlertDoesNotWaitForTheResponseOrForAFile(t *testing.T) {
	w := newSensor(t).listen(nil)
	c := w.dial(1)
	c.say(synth.Client, get)
	w.send(slices.Concat(c.Send(synth.Server, []byte(sized("HTTP/1.1 200 OK", "MZ"+slowMarker))), c.Send(synth.Client, []byte(probe)))...)
	if w.awaitEvent(`"event_type":"alert","in_iface":"span0"`); strings.Contains(w.events.String(), "fileinfo") {
		t.Errorf("the file came first:\n%s", &w.events)
	}
	w.awaitEvent("fileinfo")
}

func TestStatsComeEachInterval(t *testing.T) {
	w := newSensor(t).listen(nil, func(l *pipeline.Live) { l.StatsInterval = 50 * time.Millisecond })
	w.dial(1)
	w.awaitEvent(`"flow":{"active":1,`)
	w.stop()
	if !strings.Contains(w.events.String(), `"capture":{"kernel_drops":1,"kernel_packets":9}`) || strings.Count(w.health.String(), `"kernel_drops":1`) != 1 {
		t.Errorf("%s%s", &w.events, &w.health)
	}
}

func TestOverloadShedsFilesThenFlowsAndStillFindsHashes(t *testing.T) {
	w := newSensor(t, blockList(t)).listen(nil)
	open := w.dial(1)
	w.backlog.Store(0.9)
	w.await("shedding", func() bool { return w.run.Snapshot().Shedding > 0 })
	time.Sleep(100 * time.Millisecond)
	w.send(sameHosts(2).Exchange(probe)...)
	for _, file := range []string{"MZ" + marker, listedFile} {
		open.say(synth.Client, get)
		open.say(synth.Server, sized("HTTP/1.1 200 OK", file))
	}
	open.say(synth.Client, probe)
	if r := w.stop(); r.Oddities["flow.shed"] != 7 || r.Oddities["shed.file"] != 1 || r.Counts[tally.Alerts] != 2 {
		t.Errorf("%v\n%s", r.Oddities, &w.events)
	}
}

func TestReloadTakesOverOpenFlowsWithNoGap(t *testing.T) {
	w, next := newSensor(t).listen(nil), newSensor(t, blockList(t)).judges
	c, reply, attacks := w.dial(1), sized("HTTP/1.1 200 OK", listedFile), uint64(0)
	c.say(synth.Client, get)
	c.say(synth.Server, reply[:len(reply)-5])
	for w.run.Reload(next); w.run.Current() != next || attacks < 5; attacks++ {
		w.send(synth.NewConn(9 + uint32(attacks)).Exchange(strings.Replace(probe, "q=", fmt.Sprint("q=", attacks), 1))...)
	}
	w.send()
	c.say(synth.Server, reply[len(reply)-5:])
	if r := w.stop(); r.Counts[tally.Alerts] != attacks+1 || len(r.Oddities) > 0 {
		t.Errorf("%d alerts for %d attacks and a file: %v", r.Counts[tally.Alerts], attacks, r.Oddities)
	}
}

// countingKernel has bypassed five packets of each flow that it was given.
type countingKernel struct{ flows sync.Map }

func (k *countingKernel) Add(p *packet.Packet) bool {
	k.flows.Store(p.Key, true)
	return true
}

func (*countingKernel) Counts(*packet.Key) reassembly.Bypassed {
	return reassembly.Bypassed{Packets: [2]uint64{2, 3}, Bytes: [2]uint64{200, 300}}
}

func (k *countingKernel) Remove(key *packet.Key) reassembly.Bypassed {
	k.flows.Delete(*key)
	return k.Counts(key)
}

func TestOnlyFlowsWithNothingToInspectAreBypassed(t *testing.T) {
	kernel, bulk := &countingKernel{}, strings.Repeat("x", 30_000)
	w := newSensor(t).listen(nil, func(l *pipeline.Live) { l.Bypass = kernel })
	ssh := sameHosts(1).Exchange("SSH-2.0-a\r\n", "SSH-2.0-b\r\n", bulk)
	w.send(slices.Concat(ssh, sameHosts(2).Exchange(get, sized("HTTP/1.1 200 OK", bulk)))...)
	if r := w.stop(); r.Counts[tally.BypassedFlows] != 1 || r.Counts[tally.BypassedBytes] != 500 || strings.Count(w.events.String(), `"bypass":"capture"`) != 1 {
		t.Errorf("%s", &w.events)
	}
	for key := range kernel.flows.Range {
		t.Errorf("%v is still bypassed", key)
	}
}

func TestABypassGoesOnAfterAReloadWithRules(t *testing.T) {
	s, kernel := newSensor(t), &countingKernel{}
	s.config.Rules.Files = []string{filepath.Join(t.TempDir(), "a.rules")}
	if err := os.WriteFile(s.config.Rules.Files[0], []byte(`alert http any any -> any any (http.uri; content:"/x"; sid:1;)`), 0o600); err != nil {
		t.Fatal(err)
	}
	open := func() *pipeline.Judges {
		judges, err := pipeline.OpenJudges(t.Context(), s.config, func(line string) { t.Error(line) })
		if err != nil {
			t.Fatal(err)
		}
		return judges
	}
	w, next := s.listen(nil, func(l *pipeline.Live) { l.Bypass, l.Judges = kernel, open() }), open()
	c, bulk := w.dial(1), make([]byte, 30_000)
	c.say(synth.Client, "SSH-2.0-a\r\n")
	c.say(synth.Server, "SSH-2.0-b\r\n")
	talk := func() {
		w.send(slices.Concat(c.Send(synth.Client, bulk), c.Send(synth.Server, bulk), c.Send(synth.Client, bulk))...)
	}
	talk()
	w.run.Reload(next)
	w.await("reload", func() bool { return w.run.Current() == next })
	talk()
	if r := w.stop(); r.Counts[tally.BypassedFlows] != 1 || r.Counts[tally.BypassedPackets] != 10 {
		t.Errorf("%d packets in\n%s", r.Counts[tally.BypassedPackets], &w.events)
	}
}

func TestRangesOnDifferentWorkersGiveTheSameLog(t *testing.T) {
	s := newSensor(t, blockList(t))
	var frames [][]byte
	for i := range 10 * len(listedFile) {
		at := (i * 7) % len(listedFile)
		frames = append(frames, sameHosts(uint16(i)).Exchange(get, part(listedFile, at, at+1))...)
	}
	var want string
	for _, workers := range []int{1, 2, 8} {
		s.config.Workers = workers
		report := s.replay(saveCapture(t, frames, time.Millisecond))
		got := strings.Join(s.content("http", "fileinfo", "alert"), "\n")
		if workers == 1 {
			want = got
		}
		if got != want || report.Counts[tally.Alerts] != 10 {
			t.Errorf("%d workers: %d alerts", workers, report.Counts[tally.Alerts])
		}
	}
}

func part(content string, start, end int) string {
	return sized(fmt.Sprintf("HTTP/1.1 206 Part\r\nContent-Range: bytes %d-%d/%d", start, end-1, len(content)), content[start:end])
}

func TestSettingTheClockEndsNoFlowAndHoldsUpNothing(t *testing.T) {
	s, said := newSensor(t, blockList(t)), &memoryLog{}
	s.config.Flows.Timeouts.Closed = 100 * time.Millisecond
	w := s.listen(nil, func(l *pipeline.Live) { l.Warn = func(line string) { said.Append([]byte(line)) } })
	const year = 365 * 24 * time.Hour
	for i, jump := range []time.Duration{year, -2 * year} {
		port, reply := uint16(3*i), sized("HTTP/1.1 200 OK", listedFile)
		download, unanswered := w.dial(port), w.dial(port+1)
		download.say(synth.Client, get)
		download.say(synth.Server, reply[:len(reply)-5])
		unanswered.say(synth.Client, probe)
		w.clockSet.Add(int64(jump))
		w.send(sameHosts(port + 2).Exchange()...)
		w.await("time-out", func() bool { return strings.Count(w.events.String(), `"reason":"timeout"`) == i+1 })
		download.say(synth.Server, reply[len(reply)-5:])
		w.await("alerts", func() bool { return strings.Count(w.events.String(), `"event_type":"alert"`) == 2*(i+1) })
	}
	if r := w.stop(); r.Elapsed() < 0 || r.Elapsed() > time.Minute || strings.Count(said.String(), "the clock was set") != 2 {
		t.Errorf("%v: %s", r.Elapsed(), said)
	}
}
