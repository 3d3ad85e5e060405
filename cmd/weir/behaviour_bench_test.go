package main

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"weir/reassembly/synth"
)

// BenchmarkTenThousandHosts gives what watching costs: the difference between two replays, in
// which each host calls eight peers a window. All hosts' models are fitted after two hours.
func BenchmarkTenThousandHosts(b *testing.B) {
	const hosts, peers, windows, window = 10_000, 8, 30, 5 * time.Minute
	traffic := func(out io.WriteCloser) {
		defer out.Close()
		w := synth.NewWriter(out)
		start := w.Now
		for i := range uint32(hosts * peers * windows) {
			c := synth.NewConn(i % hosts)
			c.Ends[synth.Server] = netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 18, 0, byte(i / hosts % 29)}), 443)
			w.Now = start.Add(time.Duration(i) * (window / hosts / peers))
			w.Add(c.Open()[:2]...)
		}
		_ = w.Flush() // the replay fails too
	}
	cost := func(enabled bool) (cpu time.Duration, peak int) {
		folder := b.TempDir()
		settings := filepath.Join(folder, "weir.yaml")
		text := "{events: [alert], flows: {timeouts: {new: 1s, established: 1s}}, detectors: {payload: {enabled: false}, files: {enabled: false}, behaviour: {enabled: %v, learn: 2h}}}"
		replay := exec.CommandContext(b.Context(), os.Args[0], "replay", "-", "-c", settings, "-l", folder, "--behaviour-state", filepath.Join(folder, "state"))
		in, err := replay.StdinPipe()
		if err != nil || os.WriteFile(settings, fmt.Appendf(nil, text, enabled), 0o600) != nil || replay.Start() != nil {
			b.Fatal("the replay did not start")
		}
		go traffic(in)
		ended := make(chan error)
		go func() { ended <- replay.Wait() }()
		for {
			select {
			case err := <-ended:
				if err != nil {
					b.Fatal(err)
				}
				return replay.ProcessState.UserTime() + replay.ProcessState.SystemTime(), peak
			case <-time.After(50 * time.Millisecond):
				peak = max(peak, peakMemory(strconv.Itoa(replay.Process.Pid)))
			}
		}
	}
	for b.Loop() {
		idleCPU, idlePeak := cost(false)
		cpu, peak := cost(true)
		b.ReportMetric(100*float64(cpu-idleCPU)/float64(windows*window), "%core")
		b.ReportMetric(float64(peak-idlePeak)/1e6, "added-MB")
		b.ReportMetric(float64(peak)/1e6, "total-MB")
	}
}

// peakMemory sums the most that a process, and each of its children, has had resident.
func peakMemory(pid string) (bytes int) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	if peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); peak != nil {
		bytes, _ = strconv.Atoi(string(peak[1]))
		bytes *= 1024
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			bytes += peakMemory(child)
		}
	}
	return bytes
}
