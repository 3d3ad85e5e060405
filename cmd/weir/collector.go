package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"weir/sensor/config"
	"weir/sensor/pipeline"
)

// Between collections the heap grows by these percentages of what is in use.
const (
	mostGarbage  = 150
	leastGarbage = 8
)

// paceCollector trades a little memory for fewer collections, but not once flows have filled most of their
// budget. buffers is what the run holds beside the pipeline. GOGC and a lower GOMEMLIMIT in the
// environment still apply.
func paceCollector(c *config.Config, buffers int64) {
	// The program's own pages are part of the process, and not of Go's limit.
	const program, queues = 32 << 20, 96 << 20
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), pipeline.HeapLimit(c)+buffers-program))
	if os.Getenv("GOGC") == "" {
		repace(int64(c.Memory)/8*5 + queues + buffers)
	}
}

// repace keeps the heap at roomy bytes for as long as it can. Once what is in use has outgrown that, the
// room widens again, so that a flood does not keep the collector running. It runs after each collection.
func repace(roomy int64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	inUse := max(int64(samples[0].Value.Uint64()), 1)
	percent := 100 * max(roomy-inUse, inUse-roomy) / inUse
	debug.SetGCPercent(int(min(max(percent, leastGarbage), mostGarbage)))
	runtime.AddCleanup(new(*byte), repace, roomy)
}
