package eve

import (
	"strings"
	"time"

	"weir/detectors/host"
	"weir/reassembly/flow"
	"weir/reassembly/oddity"
	"weir/sensor/tally"
)

type members = map[string]any

func (e *Encoder) closingTime(t *tally.Tally) {
	when := t.Last
	if t.Counts[tally.Packets] == 0 && !t.Live {
		when = time.Now().UnixNano()
	}
	e.time(`{"timestamp":`, when)
}

// Stats appends a stats event, with the counts since the start. In a replay its clock is that of the packets.
func (e *Encoder) Stats(t *tally.Tally) {
	c := &t.Counts
	var invalid uint64
	for name, n := range t.Oddities {
		if strings.HasPrefix(name, "packet.malformed_") {
			invalid += n
		}
	}
	stats := members{
		"uptime": int64(t.Elapsed().Seconds()),
		"decoder": members{
			"pkts": c[tally.Packets], "bytes": c[tally.Bytes], "invalid": invalid,
			"ipv4": c[tally.IPv4Packets], "ipv6": c[tally.IPv6Packets], "tcp": c[tally.TCPPackets], "udp": c[tally.UDPPackets],
		},
		"flow": members{
			"total": c[tally.Flows] + c[tally.ActiveFlows], "active": c[tally.ActiveFlows], "memuse": c[tally.FlowMemory],
			"tcp": c[tally.TCPFlows], "udp": c[tally.UDPFlows], "memcap": t.Oddities[string(oddity.FlowEvicted)],
		},
		"tcp": members{
			"sessions": c[tally.TCPFlows], "midstream_pickups": c[tally.MidstreamFlows],
			// One budget holds flows and their streams, and flow.memuse has all of it.
			"memuse": 0, "reassembly_memuse": 0,
			"reassembly_gap": t.Oddities[string(oddity.Gap)], "overlap_diff_data": t.Oddities[string(oddity.OverlapConflict)],
		},
		"app_layer": members{"flow": flowsByApp(t), "tx": members{"http": c[tally.Transactions]}},
		"detect":    members{"alert": c[tally.Alerts], "alerts_suppressed": c[tally.SuppressedAlerts] + c[tally.ThresholdAlerts] + c[tally.FalseAlarms]},
	}
	if t.Live {
		stats["capture"] = members{"kernel_packets": c[tally.KernelPackets], "kernel_drops": c[tally.KernelDrops]}
		stats["flow_bypassed"] = members{"closed": c[tally.BypassedFlows], "pkts": c[tally.BypassedPackets], "bytes": c[tally.BypassedBytes]}
	}
	if t.Inline {
		stats["ips"] = members{"accepted": c[tally.Forwarded], "blocked": c[tally.Dropped]}
	}
	e.closingTime(t)
	e.value(`,"event_type":"stats","stats":`, stats)
	e.end()
}

func flowsByApp(t *tally.Tally) members {
	flows := members{"dns_udp": t.AppFlows[flow.DNS] - t.Counts[tally.DNSOverTCP], "dns_tcp": t.Counts[tally.DNSOverTCP]}
	for app := range flow.App(flow.Apps) {
		if app != flow.Unknown && app != flow.DNS {
			flows[app.String()] = t.AppFlows[app]
		}
	}
	return flows
}

// HealthInterval appends a line for health.json with what has changed between two tallies.
// Totals hide a burst of drops.
func (e *Encoder) HealthInterval(before, now *tally.Tally) {
	change := func(counter tally.Counter) uint64 { return now.Counts[counter] - before.Counts[counter] }
	oddities := members{}
	for name, n := range now.Oddities {
		if n > before.Oddities[name] {
			oddities[name] = n - before.Oddities[name]
		}
	}
	e.closingTime(now)
	e.value(`,"event_type":"health_interval","interval":`, members{
		"seconds":        (now.Elapsed() - before.Elapsed()).Round(time.Millisecond).Seconds(),
		"kernel_packets": change(tally.KernelPackets), "kernel_drops": change(tally.KernelDrops),
		"drop_rate": float64(change(tally.KernelDrops)) / float64(max(change(tally.KernelPackets), 1)),
		"pkts":      change(tally.Packets), "bytes": change(tally.Bytes), "flows": change(tally.Flows), "alerts": change(tally.Alerts),
	})
	e.value(`,"counts":`, oddities)
	e.end()
}

// Health appends a line for health.json on something odd in a flow.
func (e *Encoder) Health(o Origin, name string, a About) {
	e.envelope(o, "health")
	e.word(`,"name":`, name)
	if e.txID(a); a.File != nil {
		e.text(`,"filename":`, a.File.Name)
		e.hex(`,"sha256":`, a.File.SHA256[:])
	}
	e.end()
}

// HealthTotals appends a line for health.json with the counts since the start.
func (e *Encoder) HealthTotals(t *tally.Tally, detectors []*host.Detector) {
	c, counters := &t.Counts, members{}
	for _, detector := range detectors {
		s := detector.Stats()
		counters[detector.Description().Name] = members{
			"model": detector.Description().Model, "batches": s.Batches, "subjects": s.Subjects,
			"failures": s.Failures, "restarts": s.Restarts, "busy_ms": s.Busy.Milliseconds(),
		}
	}
	oddities := members{}
	for name, n := range t.Oddities {
		oddities[name] = n
	}
	e.closingTime(t)
	e.value(`,"event_type":"health_totals","counts":`, oddities)
	if t.Live {
		e.time(`,"started":`, t.First)
	}
	e.value(`,"packets":`, members{"seen": c[tally.Packets], "dropped": c[tally.KernelDrops]})
	e.value(`,"alerts_suppressed":`, members{"repeats": c[tally.SuppressedAlerts], "thresholds": c[tally.ThresholdAlerts], "false_alarms": c[tally.FalseAlarms]})
	payload := members{"other": t.AppBytes[flow.Unknown]}
	for app := flow.HTTP; app < flow.Apps; app++ {
		payload[app.String()] = t.AppBytes[app]
	}
	e.value(`,"payload_bytes":`, payload)
	e.value(`,"tls_bytes":`, members{"encrypted": c[tally.EncryptedBytes], "decrypted": c[tally.DecryptedBytes]})
	e.value(`,"flows":`, members{"midstream": c[tally.MidstreamFlows], "one_sided": c[tally.OneSidedFlows]})
	e.value(`,"detectors":`, counters)
	e.end()
}
