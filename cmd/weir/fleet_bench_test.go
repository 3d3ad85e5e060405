package main

import (
	"flag"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"weir/reassembly/synth"
	"weir/sensor/fleet/natstest"
)

var (
	programs    = flag.String("programs", "", "a folder of benign files for BenchmarkFleet/files")
	emberBundle = flag.String("ember", "", "the folder of an EMBER model for it")
)

// BenchmarkFleet replays a capture alone, and then with one worker, and reports the processor time
// of each side for each subject. What a process takes to start is measured too, and left out.
func BenchmarkFleet(b *testing.B) {
	b.Run("files", func(b *testing.B) {
		const most = 400 << 20
		var paths []string
		var total int64
		natstest.Must(b, filepath.Walk(*programs, func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() {
				paths, total = append(paths, path), total+info.Size()
			}
			return err
		}))
		measureFleet(b, `Files judged by workers: (\d+)`, func(exchange func(target string, body []byte)) {
			for i := 0; i < len(paths); i += int(total/most) + 1 {
				content, err := os.ReadFile(paths[i])
				natstest.Must(b, err)
				exchange("/file", content)
			}
		})
	})
	b.Run("values", func(b *testing.B) {
		measureFleet(b, `values judged by workers: (\d+)`, func(exchange func(target string, body []byte)) {
			for n := range 10_000 {
				exchange("/?id="+url.QueryEscape(fmt.Sprint(n, "' UNION SELECT name, password FROM users--")), nil)
			}
		})
	})
}

// fleetCost is the processor time that one replay took.
type fleetCost struct {
	alone, sensor, worker, server, wall time.Duration
	summary                             string
	// carried counts the bytes that the server received for jobs, and stored those of the verdicts.
	carried, stored uint64
}

func measureFleet(b *testing.B, judged string, traffic func(exchange func(target string, body []byte))) {
	path := filepath.Join(b.TempDir(), "capture.pcap")
	capture, err := os.Create(path)
	natstest.Must(b, err)
	defer capture.Close()
	writer, connections := synth.NewWriter(capture), uint32(0)
	exchange := func(target string, body []byte) {
		connections++
		writer.Add(synth.NewConn(connections).Exchange("GET "+target+" HTTP/1.1\r\n\r\n", served(string(body)))...)
	}
	exchange("/", nil)
	natstest.Must(b, writer.Flush())
	idle := replayInFleet(b, path)
	traffic(exchange)
	natstest.Must(b, writer.Flush())

	for b.Loop() {
		cost := replayInFleet(b, path)
		match := regexp.MustCompile(judged).FindStringSubmatch(cost.summary)
		if match == nil || match[1] == "0" {
			b.Fatalf("the worker judged nothing; values need ONNX Runtime beside this program, or in WEIR_ONNXRUNTIME\n%s", cost.summary)
		}
		count, _ := strconv.ParseFloat(match[1], 64)
		for name, spent := range map[string]time.Duration{
			"alone": cost.alone - idle.alone, "sensor": cost.sensor - idle.sensor, "worker": cost.worker - idle.worker,
			"server": cost.server - idle.server, "wall": cost.wall - idle.wall,
		} {
			b.ReportMetric(float64(spent.Microseconds())/count, name+"-µs/subject")
		}
		b.ReportMetric(count, "subjects")
		b.ReportMetric(float64(cost.carried)/count, "carried-B/subject")
		b.ReportMetric(float64(cost.stored)/count, "stored-B/subject")
	}
}

func replayInFleet(b *testing.B, capture string) (cost fleetCost) {
	settings := saveFile(b, "weir.yaml", fmt.Appendf(nil, "detectors: {codebert: {runtime: %q}, files: {ember: {bundle: %q}}}", os.Getenv("WEIR_ONNXRUNTIME"), *emberBundle))
	finish := func(p *background) time.Duration {
		natstest.Must(b, p.Wait())
		return p.ProcessState.UserTime() + p.ProcessState.SystemTime()
	}
	alone, _ := startWeir(b, "replay", capture, "-c", settings, "-l", b.TempDir())
	cost.alone = finish(alone)

	server := natstest.Start(b)
	defer server.Stop()
	worker, _ := startWeir(b, "worker", "--nats", server.URL, "-c", settings, "-l", b.TempDir())
	worker.Await(b, "ready")
	before, start := natstest.ProcessorTime(b), time.Now()
	sensor, _ := startWeir(b, "replay", capture, "--nats", server.URL, "-c", settings, "-l", b.TempDir())
	cost.sensor = finish(sensor)
	cost.server, cost.wall, cost.summary = natstest.ProcessorTime(b)-before, time.Since(start), sensor.said()
	natstest.Must(b, worker.Process.Signal(syscall.SIGTERM))
	cost.worker = finish(worker)

	session := server.Dial()
	verdicts, err := session.Verdicts.Status(session)
	natstest.Must(b, err)
	cost.carried, cost.stored = server.Received()-session.Events.CachedInfo().State.Bytes, verdicts.Bytes()
	return cost
}
