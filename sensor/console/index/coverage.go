package index

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"weir/sensor/summary"
)

// Coverage is what the sensor saw and what it could not see, over all of its runs.
type Coverage struct {
	// Known is false if the logs hold no counters yet.
	Known bool `json:"known"`
	// Totals has the members of the objects in health_totals, such as "tls_bytes.encrypted".
	Totals map[string]float64 `json:"totals"`
	// WorstDrops is the highest share of packets that was dropped in one interval, at WorstDropsAt.
	WorstDrops   float64  `json:"worst_drops"`
	WorstDropsAt float64  `json:"worst_drops_at"`
	Oddities     []Oddity `json:"oddities"`
}

// Oddity is a name from health.json, with its count.
type Oddity struct {
	Name      string  `json:"name"`
	Count     float64 `json:"count"`
	Meaning   string  `json:"meaning"`
	Inspected bool    `json:"inspected"`
}

const maxCounters = 1000

type totals map[string]float64

func (t totals) add(other totals) {
	for name, n := range other {
		if _, known := t[name]; known || len(t) < maxCounters {
			t[name] += n
		}
	}
}

// runs sums counters that start again with each run.
type runs struct{ ended, present totals }

func (r *runs) take(latest totals, sameRun bool) {
	if r.ended == nil {
		r.ended = totals{}
	}
	if !sameRun {
		r.ended.add(r.present)
	}
	r.present = latest
}

func (r *runs) sum() totals {
	sum := totals{}
	sum.add(r.ended)
	sum.add(r.present)
	return sum
}

// counters gathers health.json's totals and, for logs that have none, the stats events.
type counters struct {
	health, stats runs
	started       string
	uptime        float64

	worstDrops, worstDropsAt float64
}

func (c *counters) add(line []byte) {
	var e struct {
		Timestamp string `json:"timestamp"`
		Type      string `json:"event_type"`
		// Started is set in a run that writes its totals more than once.
		Started string `json:"started"`

		Counts, Packets, Flows totals
		Silenced               totals `json:"alerts_suppressed"`
		Payload                totals `json:"payload_bytes"`
		TLS                    totals `json:"tls_bytes"`

		Interval struct {
			DropRate float64 `json:"drop_rate"`
		}
		Stats struct {
			Uptime  float64
			Decoder struct{ Pkts float64 }
			Capture struct {
				Drops float64 `json:"kernel_drops"`
			}
		}
	}
	if json.Unmarshal(line, &e) != nil {
		return
	}
	switch e.Type {
	case "stats":
		s := &e.Stats
		c.stats.take(totals{"packets.seen": s.Decoder.Pkts, "packets.dropped": s.Capture.Drops}, s.Uptime >= c.uptime && s.Decoder.Pkts >= c.stats.present["packets.seen"])
		c.uptime = s.Uptime
	case "health_interval":
		if e.Interval.DropRate > c.worstDrops {
			c.worstDrops = e.Interval.DropRate
			c.worstDropsAt, _ = millisecondsOf(e.Timestamp)
		}
	default:
		flat := totals{}
		for object, members := range map[string]totals{
			"counts": e.Counts, "packets": e.Packets, "flows": e.Flows, "alerts_suppressed": e.Silenced, "payload_bytes": e.Payload, "tls_bytes": e.TLS,
		} {
			for name, n := range members {
				flat[object+"."+cut(name)] = min(max(n, 0), 1<<63)
			}
		}
		c.health.take(flat, e.Started != "" && e.Started == c.started)
		c.started = e.Started
	}
}

func (c *counters) coverage() Coverage {
	sum := c.health.sum()
	if sum["packets.seen"] == 0 {
		maps.Copy(sum, c.stats.sum())
	}
	coverage := Coverage{Known: len(sum) > 0, Totals: sum, WorstDrops: c.worstDrops, WorstDropsAt: c.worstDropsAt, Oddities: []Oddity{}}
	for key, n := range sum {
		if name, counted := strings.CutPrefix(key, "counts."); counted {
			meaning, inspected := summary.Meaning(name)
			coverage.Oddities = append(coverage.Oddities, Oddity{name, n, meaning, inspected})
			delete(sum, key)
		}
	}
	slices.SortFunc(coverage.Oddities, func(a, b Oddity) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	return coverage
}
