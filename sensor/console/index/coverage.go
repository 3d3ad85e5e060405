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

const maxCounters, maxRuns = 1000, 10_000

type totals map[string]float64

func (t totals) add(other totals) {
	for name, n := range other {
		if _, known := t[name]; known || len(t) < maxCounters {
			t[name] += n
		}
	}
}

// runs sums counters that start again with each run. Several runs may write at a time.
type runs struct {
	ended totals
	// latest holds the counts so far of each run that may go on.
	latest map[string]totals
}

// take replaces the counts of a run, after ending it if these are of another under the same name.
func (r *runs) take(run string, counts totals, restarted bool) {
	if r.ended == nil {
		r.ended, r.latest = totals{}, map[string]totals{}
	}
	if _, known := r.latest[run]; !known && len(r.latest) == maxRuns {
		r.ended = r.sum()
		clear(r.latest)
	}
	if restarted {
		r.ended.add(r.latest[run])
	}
	r.latest[run] = counts
}

func (r *runs) sum() totals {
	sum := totals{}
	sum.add(r.ended)
	for _, counts := range r.latest {
		sum.add(counts)
	}
	return sum
}

// counters gathers health.json's totals and, for logs that have none, the stats events.
type counters struct {
	health, stats runs

	worstDrops, worstDropsAt float64
}

func (c *counters) add(line []byte) {
	var e struct {
		Timestamp string `json:"timestamp"`
		Type      string `json:"event_type"`
		Sensor    string `json:"host"`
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
		s, before := &e.Stats, c.stats.latest[e.Sensor]
		counts := totals{"packets.seen": bounded(s.Decoder.Pkts), "packets.dropped": bounded(s.Capture.Drops), "uptime": bounded(s.Uptime)}
		c.stats.take(e.Sensor, counts, s.Uptime < before["uptime"] || s.Decoder.Pkts < before["packets.seen"])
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
				flat[object+"."+cut(name)] = bounded(n)
			}
		}
		c.health.take(e.Sensor+e.Started, flat, e.Started == "")
	}
}

// bounded keeps sums finite.
func bounded(count float64) float64 { return min(max(count, 0), 1<<63) }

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
