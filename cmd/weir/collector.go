package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"weir/sensor/config"
	"weir/sensor/pipeline"
)

// paceCollector sets how much garbage may gather. buffers is what the run holds beside the pipeline.
// GOGC and a lower GOMEMLIMIT in the environment still apply.
func paceCollector(c *config.Config, buffers int64) {
	// The program's own pages are part of the process, and not of Go's limit.
	const program, queues = 44 << 20, 96 << 20
	// signatures is room for a set of the size of ET Open, which a small budget would not leave.
	const signatures = 64 << 20
	if len(c.Rules.Files) > 0 {
		buffers += signatures
	}
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), pipeline.HeapLimit(c)+buffers-program))
	if os.Getenv("GOGC") == "" {
		go repace(int64(c.Memory)/8*5 + queues + buffers)
	}
}

// repace follows each collection. It polls, since a cleanup would wait for the sweeper, which may be late.
func repace(roomy int64) {
	const interval, mostPercent = 25 * time.Millisecond, 150
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	for paced := int64(0); ; time.Sleep(interval) {
		metrics.Read(samples)
		if live := max(int64(samples[0].Value.Uint64()), 1); live != paced {
			// The percentage outlasts this heap by a moment, so a small one must not make it large.
			debug.SetGCPercent(int(min(100*garbageRoom(live, int64(samples[1].Value.Uint64()), roomy)/live, mostPercent)))
			paced = live
		}
	}
}

// garbageRoom returns how far a live heap may grow before the next collection.
//
// A collection costs as much as it scans, so that much room keeps its cost per byte allocated the same,
// and buffers, which have no pointers, earn none. The heap stays at roomy bytes for as long as it can.
// Past that the room widens again, so that a flood does not keep the collector running.
func garbageRoom(live, scanned, roomy int64) int64 {
	const least = 32 << 20
	return max(min(scanned, max(roomy-live, live-roomy)), live/12, least)
}
