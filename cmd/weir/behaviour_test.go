package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/reassembly/packet"
	"weir/reassembly/synth"
	"weir/sensor/store"
)

const onlyBehaviour = "detectors: {payload: {enabled: false}, files: {enabled: false}, behaviour: {learn: 2h}}"

func TestBehaviourScoresEachRowAfterThoseItLearns(t *testing.T) {
	t.Parallel()
	random, table := rand.New(rand.NewPCG(1, 1)), "host,cpu,battery\n"
	for row := range 300 {
		cpu := 10 + random.NormFloat64()
		if row >= 280 {
			cpu = 90
		}
		table += fmt.Sprintf("<phone>,%.2f,%.2f\n", cpu, random.Float64())
	}
	plot := filepath.Join(t.TempDir(), "plot.svg")
	result := runWeir(t, strings.NewReader(table), "behaviour", "-", "--learn", "200", "--json", "--plot", plot, "--host", "<phone>")
	next := 200
	for line := range strings.Lines(result.stdout) {
		var got map[string]any
		if err := json.Unmarshal([]byte(line), &got); err != nil || len(got) != 3 || got["row"] != float64(next) || got["score"] == nil || next != 280 && got["anomaly"] != (next > 280) {
			t.Fatalf("%s: %v", line, err)
		}
		next++
	}
	var picture struct {
		Dots []struct{} `xml:"g>circle"`
	}
	svg, _ := os.ReadFile(plot)
	if err := xml.Unmarshal(svg, &picture); err != nil || len(picture.Dots) < 19 || next != 300 || result.status != 0 {
		t.Errorf("%v, %d dots, %d rows, %+v", err, len(picture.Dots), next, result)
	}
	path := saveFile(t, "usage.csv", []byte(table))
	if said := runWeir(t, nil, "behaviour", path).stdout; !strings.Contains(said, "1 episode.") || !strings.Contains(said, "Rows 280 to 299") || !strings.Contains(said, "cpu: 90, where about 9.") {
		t.Error(said)
	}
	for flag, cause := range map[string]string{"--learn=300": "it has 300 rows", "--learn=6h": "number of rows", "--learn=-1": "neither", "--host=tablet": "no rows", "--model=x": "pca", "--plot=a.png": ".svg"} {
		if result := runWeir(t, nil, "behaviour", path, flag); result.status != 2 || !strings.Contains(result.stderr, cause) {
			t.Errorf("%s: %+v", flag, result)
		}
	}
}

// hostCapture has 10.0.0.1 fetch a page a minute, from one time to another. With scans, it then tries a hundred ports.
func hostCapture(t *testing.T, from, to time.Duration, scans bool) string {
	t.Helper()
	var capture bytes.Buffer
	w := synth.NewWriter(&capture)
	connect := func(n int) *synth.Conn {
		c := synth.NewConn(uint32(250 * n))
		c.Ends[synth.Client] = netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, 1}), uint16(1024+n))
		return c
	}
	start := w.Now
	for at := from; at < to; at += time.Minute {
		w.Now = start.Add(at)
		w.Add(connect(int(at/time.Minute)).Exchange("GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n")...)
	}
	for port := 0; scans && port < 100; port++ {
		c := connect(1000)
		c.Ends[synth.Server] = netip.AddrPortFrom(c.Ends[synth.Server].Addr(), uint16(1+port))
		w.Add(c.Segment(synth.Client, packet.SYN, nil))
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return saveFile(t, "host.pcap", capture.Bytes())
}

func TestAReplayAndItsFlowLogRaiseTheSameAlertOnAHost(t *testing.T) {
	t.Parallel()
	logs, settings := t.TempDir(), saveFile(t, "weir.yaml", []byte(onlyBehaviour))
	result := runWeir(t, nil, "replay", hostCapture(t, 0, 3*time.Hour, true), "-c", settings, "-l", logs)
	const reason = "connections refused or not answered: 100 in 5 minutes, where next to none was expected"
	for _, words := range []string{"1 home host, of which 0 still being learnt", "1 × WEIR Host tries far more", "10.0.0.1, since 01:08:20", reason, "peer 198.18.0.1 port 1:"} {
		if !strings.Contains(result.stdout, words) {
			t.Errorf("no %q in %+v", words, result)
		}
	}
	alerts := eventsIn(t, logs, "alert")
	if len(alerts) != 1 || alerts[0]["src_ip"] != "10.0.0.1" || alerts[0]["dest_ip"] != "198.18.0.1" || alerts[0].at("alert.context.findings.episode.measures.observed") != 100.0 {
		t.Fatal(alerts)
	}
	if _, err := os.Stat(filepath.Join(logs, "behaviour.state")); err == nil {
		t.Error("a replay left a state that a live sensor would take for its own")
	}
	var again event
	result = runWeir(t, nil, "behaviour", filepath.Join(logs, "eve.json"), "--learn", "24", "--json")
	if err := json.Unmarshal([]byte(result.stdout), &again); err != nil || fmt.Sprint(again) != fmt.Sprint(alerts[0]) {
		t.Errorf("%v: %+v\n%v", err, result, alerts[0])
	}
	for flag, says := range map[string]string{"--learn=24h": "no window was judged", "--home-net=192.168.0.0/16": "--home-net 10.0.0.1"} {
		if result := runWeir(t, nil, "behaviour", filepath.Join(logs, "eve.json"), flag); !strings.Contains(result.stderr, says) {
			t.Errorf("%s: %+v", flag, result)
		}
	}
}

func TestReplaysShareAStateOnlyIfAskedAndSuppressionsApply(t *testing.T) {
	t.Parallel()
	settings, state := saveFile(t, "weir.yaml", []byte(onlyBehaviour)), "--behaviour-state="+filepath.Join(t.TempDir(), "state")
	replay := func(capture string, flags ...string) string {
		return runWeir(t, nil, append([]string{"replay", capture, "-c", settings, "-l", t.TempDir()}, flags...)...).stdout
	}
	replay(hostCapture(t, 0, 3*time.Hour, false), state)
	later := hostCapture(t, 3*time.Hour, 3*time.Hour+time.Minute, true)
	if said := replay(later); !strings.Contains(said, "No alerts.") {
		t.Error(said)
	}
	thresholds := saveFile(t, "threshold.config", []byte("suppress gen_id 1, sig_id 1990202, track by_src, ip 10.0.0.1\n"))
	if said := replay(later, state, "--thresholds", thresholds); !strings.Contains(said, "No alerts.") || !strings.Contains(said, "kept out 1 more") {
		t.Error(said)
	}
}

func TestAStateThatIsInUseIsNotWritten(t *testing.T) {
	t.Parallel()
	state := filepath.Join(t.TempDir(), "state")
	claim, err := store.Claim(state)
	if err != nil {
		t.Fatal(err)
	}
	defer claim.Close()
	run := runWeir(t, nil, "replay", hostCapture(t, 0, time.Minute, false), "-c", saveFile(t, "weir.yaml", []byte(onlyBehaviour)), "-l", t.TempDir(), "--behaviour-state", state)
	if _, err := os.Stat(state); err == nil || !strings.Contains(run.stderr, "in use by another weir") {
		t.Errorf("%v, %q", err, run.stderr)
	}
}
