//go:build netns

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"weir/sensor/live/lab"
)

// comparableEvents returns events as sorted text, without what tells where and when they were captured.
func comparableEvents(t *testing.T, folder, eventType string) (lines []string) {
	for _, e := range eventsIn(t, folder, eventType) {
		for _, key := range []string{"timestamp", "flow_id", "in_iface", "pcap_cnt", "pcap_filename", "pkt_src"} {
			delete(e, key)
		}
		if eventType == "flow" {
			e = event{"port": e["src_port"], "packets": []any{e.at("flow.pkts_toserver"), e.at("flow.pkts_toclient")}, "bytes": []any{e.at("flow.bytes_toserver"), e.at("flow.bytes_toclient")}}
		}
		line, _ := json.Marshal(e)
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return lines
}

// serveTLS answers slowly enough for a bypass to begin.
func (b *testbed) serveTLS() (url string) {
	listener, err := b.Server.Listen(lab.ServerIP + ":443")
	succeed(b.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for range 50 {
			_, _ = w.Write(make([]byte, 40000))
			time.Sleep(20 * time.Millisecond)
		}
	})}}
	server.StartTLS()
	b.t.Cleanup(server.Close)
	return server.URL
}

func TestLiveGivesTheEventsOfAReplay(t *testing.T) {
	b := newTestbed(t, lab.Span)
	listed, large := b.publish("listed", 70000), b.publish("large", 3<<20)
	hashes, recording := saveFile(t, "hashes.txt", hashList(listed)), filepath.Join(t.TempDir(), "span.pcap")
	// Each direction comes on an interface of its own, as from a tap.
	succeed(t, errors.Join(b.Server.Connect("mirror1", b.Sensor, "span1"), b.Mirror("mirror0", "mirror1")))
	s := b.sensor("", "live", "-i", "span0,span1", "--hashes", hashes, "tcp")
	tcpdump, err := b.Server.Launch(exec.Command("tcpdump", "-i", "eth0", "-Z", "root", "-B", "65536", "--immediate-mode", "-U", "-w", recording, "tcp"), "listening")
	succeed(t, err)

	b.fetch(nil, "--insecure", b.serveTLS())
	b.fetch(nil, injectionURL)
	b.fetch(nil, site+"/page", "--data", "comment=<script>alert(document.cookie)</script>")
	b.fetch(large, "http://["+lab.ServerIPv6+"]/large")
	b.fetch(nil, site+"/put/copy", "--upload-file", filepath.Join(b.www, "listed"))
	for _, path := range []string{"/listed", "/chunked/listed", "/closed/listed"} {
		b.fetch(listed, site+path)
	}
	_, err = b.Client.Output("wrk", "-t1", "-c4", "-d1s", "-s", saveFile(t, "pace.lua", []byte("function delay() return 5 end")), site+"/page?q=spade")
	succeed(t, err)
	b.fetch(nil, site+"/last")
	b.until("tcpdump has it all", func() bool {
		recorded, _ := os.ReadFile(recording)
		return strings.Contains(string(recorded), "404 Not Found")
	})
	s.finish()
	tcpdump.Stop(os.Interrupt)

	replayed := t.TempDir()
	if result := runWeir(t, nil, "replay", recording, "--hashes", hashes, "-l", replayed); result.status != 0 || !strings.Contains(tcpdump.Said(), "\n0 packets dropped") {
		t.Fatalf("%+v, %s", result, tcpdump.Said())
	}
	for eventType, least := range map[string]int{"http": 20, "fileinfo": 20, "alert": 6, "tls": 1, "flow": 13} {
		live, replay := comparableEvents(t, s.logs, eventType), comparableEvents(t, replayed, eventType)
		for i := range min(len(live), len(replay)) {
			if live[i] != replay[i] {
				t.Fatalf("live:   %s\nreplay: %s", live[i], replay[i])
			}
		}
		if len(live) != len(replay) || len(live) < least {
			t.Errorf("%d %s events live and %d in the replay, want at least %d", len(live), eventType, len(replay), least)
		}
	}
	// The flows' counts agree although the kernel kept most of the TLS to itself.
	read := func(folder string) float64 {
		stats := eventsIn(t, folder, "stats")
		return stats[len(stats)-1].at("stats.decoder.bytes").(float64)
	}
	if spared := read(replayed) - read(s.logs); spared < 500e3 {
		t.Errorf("only %v bytes were bypassed", spared)
	}
}

// threadsOf returns a file of /proc for each thread of a process.
func threadsOf(t *testing.T, pid int, file string) (texts []string) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/%s", pid, file))
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil {
			texts = append(texts, string(text))
		}
	}
	if len(texts) < 2 {
		t.Fatalf("process %d has %d threads", pid, len(texts))
	}
	return texts
}

func (s *sensorProcess) expectCapabilities(bits string) {
	s.bed.t.Helper()
	for _, status := range threadsOf(s.bed.t, s.Process.Pid, "status") {
		if !regexp.MustCompile(`CapPrm:\t0*` + bits + `\nCapEff:\t0*` + bits + `\n(?s:.*)NoNewPrivs:\t1`).MatchString(status) {
			s.bed.t.Fatalf("a thread has privileges:\n%s", status)
		}
	}
}

func TestLiveHeedsSignalsWithoutPrivileges(t *testing.T) {
	b := newTestbed(t, lab.Span)
	first, second := b.publish("first", 100), b.publish("second", 100)
	hashes, pidFile := saveFile(t, "hashes.txt", hashList(first)), filepath.Join(t.TempDir(), "weir.pid")
	const forestOnly = "detectors: {codebert: {enabled: false}, files: {enabled: false}}\nlive: {stats-interval: 1s}\n"
	s := b.sensor(forestOnly, "live", "-i", "span0", "--hashes", hashes, "--pidfile", pidFile)
	s.expectCapabilities("0")
	if text, _ := os.ReadFile(pidFile); string(text) != fmt.Sprintln(s.Process.Pid) {
		t.Errorf("the pid file holds %q", text)
	}

	// A request that is never answered, on a link that stays quiet.
	listener, err := b.Server.Listen(lab.ServerIP + ":8080")
	succeed(t, err)
	defer listener.Close()
	conn, err := b.Client.Dial(listener.Addr().String())
	succeed(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: quiet\r\n\r\n", strings.TrimPrefix(injectionURL, site))
	s.awaitLogged("WEIR SQL injection")
	s.awaitLogged(`"kernel_packets"`)

	detector, err := strconv.Atoi(strings.TrimSpace(strings.Join(threadsOf(t, s.Process.Pid, "children"), "")))
	succeed(t, errors.Join(err, os.Rename(filepath.Join(s.logs, "eve.json"), filepath.Join(s.logs, "eve.json.1"))))
	succeed(t, errors.Join(syscall.Kill(detector, syscall.SIGKILL), s.Process.Signal(syscall.SIGHUP)))
	s.awaitLogged(`"stats"`)
	b.fetch(nil, site+"/page?q=%3Cscript%3Ealert(document.cookie)%3C/script%3E")
	s.awaitLogged("WEIR Cross-site scripting")
	if s.metric(`detector_restarts_total{detector="payload"}`) != 1 || s.metric(`detector_latency_seconds_count{detector="payload"}`) == 0 || s.metric("healthy") != 1 {
		t.Error("the metrics do not show a healthy sensor with a restarted detector")
	}

	succeed(t, os.WriteFile(hashes, []byte("no hashes here\n"), 0o600))
	s.signal(syscall.SIGUSR2, "the reload failed")
	b.fetch(first, site+"/first?old", site+"/second?old", "-o", "-", "-o", os.DevNull)
	s.awaitLogged("/second?old")
	succeed(t, os.WriteFile(hashes, hashList(second), 0o600))
	s.signal(syscall.SIGUSR2, "reloaded")
	b.fetch(nil, site+"/first?new", site+"/second?new")
	s.signal(syscall.SIGTERM, "") // and again, as from timeout(1)
	time.Sleep(10 * time.Millisecond)
	s.finish()

	var urls []any
	for _, alert := range eventsIn(t, s.logs, "alert")[1:] {
		urls = append(urls, alert.at("http.url"))
	}
	if _, err := os.Stat(pidFile); err == nil || !slices.Equal(urls, []any{"/first?old", "/second?new"}) || !regexp.MustCompile(`(?s)your lists: 1\.\n.*4 alerts`).MatchString(s.Said()) {
		t.Errorf("alerts on %v; the pid file: %v", urls, err)
	}
}

func TestLiveOutlastsAStalledReader(t *testing.T) {
	b := newTestbed(t, lab.Span)
	reader, writer, err := os.Pipe()
	succeed(t, err)
	command, logs := b.command(hashesOnly+"output: {buffer: 1MiB}\n", "live", "-i", "span0", "--output", "stdout")
	command.Stdout = writer
	s := b.launch(command, logs)
	writer.Close()
	const requests = 300
	b.fetch(nil, fmt.Sprintf("%s/page?%s[1-%d]", site, strings.Repeat("x", 3000), requests))
	b.until("every request is read", func() bool { return s.metric("http_transactions_total") == requests })
	succeed(t, s.Await("being dropped"))
	if s.metric(`output_dropped_lines_total{log="events"}`) == 0 || s.metric(`capture_drops_total{reason="ring_full"}`) != 0 || s.metric("healthy") != 0 {
		t.Error("the metrics do not show that events, and no packets, were dropped")
	}

	decoded := make(chan error)
	go func() {
		var err error
		for events := json.NewDecoder(reader); err == nil && events.More(); {
			err = events.Decode(new(event))
		}
		decoded <- err
	}()
	succeed(t, s.Await("has caught up"))
	s.finish()
	succeed(t, errors.Join(<-decoded, s.Await("and were dropped: ")))
}

func TestPrivilegesAreAskedForAndGivenUp(t *testing.T) {
	const nobody = 65534
	b := newTestbed(t, lab.Inline)
	home, err := os.MkdirTemp("", "weir") //nolint:usetesting // another user must be able to enter it
	succeed(t, err)
	defer os.RemoveAll(home)
	program := filepath.Join(home, "weir")
	succeed(t, errors.Join(os.Chown(home, nobody, nobody), exec.Command("cp", weirProcess(t).Path, program).Run()))
	settings := filepath.Join(home, "weir.yaml")
	succeed(t, os.WriteFile(settings, []byte(hashesOnly), 0o644))
	as := func(user uint32, args ...string) (*exec.Cmd, string) {
		command, logs := weirProcess(t, args...), filepath.Join(home, fmt.Sprint("logs", time.Now().UnixNano()))
		command.Path, command.Dir, command.Args = program, home, append(command.Args, "-c", settings, "-l", logs)
		if user == nobody {
			command.Env = append(command.Env, "XDG_DATA_HOME="+filepath.Join(home, "data"))
		}
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		return command, logs
	}
	// follow runs the line that weir asks for.
	follow := func(said string) {
		t.Helper()
		line := regexp.MustCompile(`sudo (setcap .+)`).FindStringSubmatch(said)
		if line == nil {
			t.Fatal("no setcap line in: " + said)
		}
		succeed(t, b.Sensor.Run(line[1]))
	}
	works := func(s *sensorProcess, capabilities string, bypass float64) {
		t.Helper()
		if s.expectCapabilities(capabilities); s.metric("bypass_available") != bypass {
			t.Errorf("bypass_available is not %v", bypass)
		}
		s.finish()
	}

	for _, args := range [][]string{{"live", "-i", "left", "not vlan"}, {"inline", "left", "right"}} {
		command, _ := as(nobody, args...)
		refused, err := b.Sensor.Launch(command, "\n")
		if succeed(t, err); refused.Stop(nil) != 2 {
			t.Fatal(refused.Said())
		}
		follow(refused.Said())
		works(b.launch(as(nobody, args...)), "0", 1)
	}

	succeed(t, b.Sensor.Run("setcap cap_net_raw+ep "+program))
	s := b.launch(as(nobody, "live", "-i", "left"))
	b.fetch(nil, site+"/page")
	s.awaitLogged(`"url":"/page"`)
	// A kernel may let anyone load socket filters.
	if allowed, _ := os.ReadFile("/proc/sys/kernel/unprivileged_bpf_disabled"); string(allowed) != "0\n" {
		works(s, "0", 0)
		follow(regexp.MustCompile("without eBPF.*").FindString(s.Said()))
	}
	s.finish()

	works(b.launch(as(0, "live", "-i", "left")), "2", 1) // as under sudo in another's home
	s = b.launch(as(0, "live", "-i", "left", "--user", "nobody"))
	if status := threadsOf(t, s.Process.Pid, "status"); slices.ContainsFunc(status, func(s string) bool { return !strings.Contains(s, "Uid:\t65534\t65534\t65534") }) {
		t.Error("a thread is still root's")
	}
	works(s, "0", 1)
}
