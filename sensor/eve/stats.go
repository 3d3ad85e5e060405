package eve

import (
	"strings"
	"time"

	"weir/detectors/host"
	"weir/reassembly/oddity"
	"weir/sensor/tally"
)

type members = map[string]any

func (e *Encoder) closingTime(t *tally.Tally) {
	when := t.Last
	if t.Counts[tally.Packets] == 0 {
		when = time.Now().UnixNano()
	}
	e.time(`{"timestamp":`, when)
}

// Stats appends the stats event that ends a run. Its clock is that of the packets.
func (e *Encoder) Stats(t *tally.Tally) {
	c := &t.Counts
	var invalid uint64
	for name, n := range t.Oddities {
		if strings.HasPrefix(name, "packet.malformed_") {
			invalid += n
		}
	}
	e.closingTime(t)
	e.value(`,"event_type":"stats","stats":`, members{
		"uptime": (t.Last - t.First) / 1e9,
		"decoder": members{
			"pkts": c[tally.Packets], "bytes": c[tally.Bytes], "invalid": invalid,
			"ipv4": c[tally.IPv4Packets], "ipv6": c[tally.IPv6Packets], "tcp": c[tally.TCPPackets], "udp": c[tally.UDPPackets],
		},
		"flow": members{
			"total": c[tally.Flows], "active": 0, "tcp": c[tally.TCPFlows], "udp": c[tally.UDPFlows], "memcap": t.Oddities[string(oddity.FlowEvicted)],
		},
		"tcp": members{
			"sessions": c[tally.TCPFlows], "midstream_pickups": c[tally.MidstreamFlows],
			"reassembly_gap": t.Oddities[string(oddity.Gap)], "overlap_diff_data": t.Oddities[string(oddity.OverlapConflict)],
		},
		"app_layer": members{"flow": members{"http": c[tally.HTTPFlows], "tls": c[tally.TLSFlows]}, "tx": members{"http": c[tally.Transactions]}},
		"detect":    members{"alert": c[tally.Alerts], "alerts_suppressed": c[tally.SuppressedAlerts]},
	})
	e.end()
}

// Health appends a line for health.json on something odd in a flow.
func (e *Encoder) Health(o Origin, name string, txID int64, file File) {
	e.envelope(o, "health")
	if e.word(`,"name":`, name); txID >= 0 {
		e.number(`,"tx_id":`, txID)
	}
	if file.File != nil {
		e.text(`,"filename":`, file.Name)
		e.hex(`,"sha256":`, file.SHA256[:])
	}
	e.end()
}

// HealthTotals appends the line for health.json that ends a run.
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
	e.value(`,"payload_bytes":`, members{"http": c[tally.HTTPBytes], "http2": c[tally.HTTP2Bytes], "tls": c[tally.TLSBytes], "other": c[tally.OtherBytes]})
	e.value(`,"flows":`, members{"midstream": c[tally.MidstreamFlows], "one_sided": c[tally.OneSidedFlows]})
	e.value(`,"detectors":`, counters)
	e.end()
}
