// Package metrics shows a live sensor's state to Prometheus.
package metrics

import (
	"errors"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"weir/sensor/fleet"
	"weir/sensor/live"
	"weir/sensor/output"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

// State is a sensor at one moment.
type State struct {
	*pipeline.Snapshot
	Capture live.Counts
	// LinksUp is by interface, and Outputs by "events" or "health".
	LinksUp map[string]bool
	Outputs map[string]output.Counts
	// Advancing is set if the pipeline has lately made progress, and CanBypass if the kernel can bypass flows.
	Advancing, CanBypass   bool
	Reloads, FailedReloads uint64
	// Fleet is nil without NATS.
	Fleet *fleet.Counts
}

// Serve answers /metrics until the listener is closed. state is called for each request, but never after Serve has returned.
func Serve(listener net.Listener, state func() *State) error {
	registry, own := prometheus.NewRegistry(), &collector{state: state}
	defer own.end()
	liveHeap := collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile("^/gc/heap/live:bytes$")})
	registry.MustRegister(own, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collectors.NewGoCollector(collectors.WithGoCollectorMemStatsMetricsDisabled(), liveHeap))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError}))
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	if err := server.Serve(listener); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return server.Close()
}

type collector struct {
	mutex sync.RWMutex
	state func() *State
}

func (c *collector) end() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.state = nil
}

// Describe names nothing, since labels and metrics depend on the run.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	if c.state != nil {
		sink(metrics).all(c.state())
	}
}

func (out sink) all(s *State) {
	out.capture(s)
	out.traffic(s)
	out.queues(s)
	out.detectors(s)
	out.fleet(s.Fleet)
	healthy := s.Advancing
	for name, up := range s.LinksUp {
		out.gauge("link_up", "Whether the interface is up and has a carrier.", truth(up), "interface", name)
		healthy = healthy && up
	}
	for name, log := range s.Outputs {
		out.counter("output_written_bytes", "Bytes that a log's destination has taken.", log.WrittenBytes, "log", name)
		out.counter("output_dropped_lines", "Lines lost because a log's destination failed or stalled.", log.DroppedLines, "log", name)
		out.gauge("output_queued_bytes", "Bytes that wait for a log's destination.", float64(log.QueuedBytes), "log", name)
		healthy = healthy && !log.Failing
	}
	for _, d := range s.Detectors {
		healthy = healthy && d.Up()
	}
	out.counter("reloads", "Reloads of lists, rules and models.", s.Reloads, "result", "ok")
	out.counter("reloads", "Reloads of lists, rules and models.", s.FailedReloads, "result", "failed")
	out.gauge("healthy", "Whether the pipeline advances and sheds nothing, links and detectors are up, and logs are written.", truth(healthy && s.Shedding == 0))
}

func (out sink) capture(s *State) {
	const missed = "Packets that the sensor never saw."
	out.counter("capture_packets", "Packets that entered the ring.", s.Capture.Captured)
	out.counter("capture_drops", missed, s.Capture.Dropped+s.Capture.Overflowed, "reason", "ring_full")
	out.gauge("bypass_available", "Whether the kernel can bypass flows.", truth(s.CanBypass))
	out.counter("bypassed_flows", "Ended flows that the kernel had kept from the sensor.", s.Counts[tally.BypassedFlows])
	out.counter("bypassed_packets", "The packets of those flows that the sensor was spared.", s.Counts[tally.BypassedPackets])
	out.counter("bypassed_bytes", "The bytes of those packets.", s.Counts[tally.BypassedBytes])
	if !s.Inline {
		return
	}
	out.counter("capture_drops", missed, s.Capture.Stalled, "reason", "stalled")
	out.counter("inline_forwarded_packets", "Packets that the sensor passed.", s.Counts[tally.Forwarded])
	out.counter("inline_unsent_packets", "Packets that the sensor passed but could not send.", s.Capture.Unsent)
	out.counter("inline_dropped_packets", "Packets that the sensor stopped.", s.Counts[tally.Dropped])
	out.counter("inline_held_packets", "Packets that waited before they were passed or stopped.", s.Counts[tally.Held])
	out.counter("inline_blocked_flows", "Flows that were blocked.", s.Counts[tally.BlockedFlows])
}

func (out sink) traffic(s *State) {
	out.counter("packets", "Packets read.", s.Counts[tally.Packets])
	out.counter("bytes", "Bytes read.", s.Counts[tally.Bytes])
	out.counter("flows", "Flows that have ended.", s.Counts[tally.Flows])
	out.counter("http_transactions", "HTTP transactions.", s.Counts[tally.Transactions])
	out.counter("files", "Files rebuilt.", s.Counts[tally.Files])
	out.counter("alerts", "Alerts written.", s.Counts[tally.Alerts])
	out.counter("alerts_suppressed", "Alerts counted but not written.", s.Counts[tally.SuppressedAlerts]+s.Counts[tally.ThresholdAlerts]+s.Counts[tally.FalseAlarms])
	for name, n := range s.Oddities {
		out.counter("oddities", "What was malformed, shed or not inspected, by its name in health.json.", n, "name", name)
	}
}

func (out sink) queues(s *State) {
	out.gauge("ring_fill_ratio", "How full the kernel's ring is.", s.Backlog)
	out.gauge("queued_blocks", "Batches of packets that are with the workers.", float64(s.Queued))
	out.gauge("queued_rounds", "Batches of subjects that are with the detectors.", float64(s.Counts[tally.WaitingRounds]))
	out.gauge("active_flows", "Flows in the table.", float64(s.Counts[tally.ActiveFlows]))
	out.gauge("flow_memory_bytes", "The part of the memory budget in use.", float64(s.Counts[tally.FlowMemory]))
	out.gauge("shedding_level", "0 sheds nothing, 1 the transformer, 2 file models too, 3 every detector.", float64(s.Shedding))
}

func (out sink) detectors(s *State) {
	for _, d := range s.Detectors {
		name, stats := d.Description().Name, d.Stats()
		out.gauge("detector_up", "Whether the detector's process runs.", truth(d.Up()), "detector", name)
		out.counter("detector_subjects", "Subjects given to a detector.", stats.Subjects, "detector", name)
		out.counter("detector_failures", "Subjects that it did not judge.", stats.Failures, "detector", name)
		out.counter("detector_restarts", "Times that it was started again.", stats.Restarts, "detector", name)
		latency := describe("detector_latency_seconds", "The duration of calls to a detector.", "detector", name)
		out <- prometheus.MustNewConstSummary(latency, stats.Batches, stats.Busy.Seconds(), nil)
	}
}

// sink takes metrics. label is nothing, or a name and its value.
type sink chan<- prometheus.Metric

func (out sink) counter(name, help string, value uint64, label ...string) {
	out <- prometheus.MustNewConstMetric(describe(name+"_total", help, label...), prometheus.CounterValue, float64(value))
}

func (out sink) gauge(name, help string, value float64, label ...string) {
	out <- prometheus.MustNewConstMetric(describe(name, help, label...), prometheus.GaugeValue, value)
}

func describe(name, help string, label ...string) *prometheus.Desc {
	var labels prometheus.Labels
	if len(label) > 0 {
		labels = prometheus.Labels{label[0]: strings.ToValidUTF8(label[1], "?")}
	}
	return prometheus.NewDesc("weir_"+name, help, nil, labels)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
