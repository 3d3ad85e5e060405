package index

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/segmentio/encoding/json"
)

const (
	// maxWindows is a week of five-minute windows.
	maxWindows = 2016
	buckets    = 96
)

// Host is what a host's page shows beside its alerts.
type Host struct {
	// Usage holds the host's latest lines of usage.json.
	Usage []json.RawMessage `json:"usage"`

	// The rest comes from flow events: the bytes of those that ended in each Step milliseconds from Start.
	Flows    int       `json:"flows"`
	Start    float64   `json:"start"`
	Step     float64   `json:"step"`
	Sent     []float64 `json:"sent"`
	Received []float64 `json:"received"`
}

// Hosts visits each address with its page, until visit returns false.
func (x *Index) Hosts(addresses []string, visit func(address string, host *Host) bool) {
	x.lock.RLock()
	defer x.lock.RUnlock()
	whole := x.span()
	if whole.first > whole.last {
		whole = span{}
	}
	step := 1000 * math.Ceil((whole.last-whole.first+1)/buckets/1000)
	count := int((whole.last-whole.first)/step) + 1
	hosts := map[uint64]*Host{}
	for _, address := range addresses {
		hosts[hostKey(canonical(address))] = &Host{Start: whole.first, Step: step, Sent: make([]float64, count), Received: make([]float64, count)}
	}
	for _, p := range x.pages {
		for _, t := range p.transfers {
			bucket := int((t.time - whole.first) / step)
			hosts[t.client].count(bucket, t.sent, t.received)
			hosts[t.server].count(bucket, t.received, t.sent)
		}
	}
	windows := x.find(slices.Collect(maps.Keys(hosts)))
	for _, address := range addresses {
		key := hostKey(canonical(address))
		host := *hosts[key]
		host.Usage = []json.RawMessage{}
		for _, at := range windows[key][max(0, len(windows[key])-maxWindows):] {
			if line := at.page.line(at.place); len(line) <= maxRelatedSize && json.Valid(line) {
				host.Usage = append(host.Usage, line)
			}
		}
		if !visit(address, &host) {
			return
		}
	}
}

func (h *Host) count(bucket int, sent, received float32) {
	if h != nil {
		h.Flows++
		h.Sent[bucket] += float64(sent)
		h.Received[bucket] += float64(received)
	}
}

// Notable returns up to limit addresses: those in the most alerts, and then those that are watched.
// A host whose behaviour is watched and that is in any alert comes first.
func (x *Index) Notable(limit int) []string {
	x.lock.RLock()
	defer x.lock.RUnlock()
	t := &x.table
	alerts := make([]int, len(t.words.values))
	for i := range t.rows {
		alerts[t.rows[i].words[columnSource]]++
		alerts[t.rows[i].words[columnDestination]]++
	}
	weights := map[string]int{}
	for host := range x.statuses {
		weights[host] = 0
	}
	for word, n := range alerts {
		if host := t.words.values[word]; n > 0 && host != "" {
			if _, watched := weights[host]; watched {
				n += 2 * len(t.rows)
			}
			weights[host] = n
		}
	}
	type weighed struct {
		host   string
		weight int
	}
	ranked := make([]weighed, 0, len(weights))
	for host, weight := range weights {
		ranked = append(ranked, weighed{host, weight})
	}
	slices.SortFunc(ranked, func(a, b weighed) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.host, b.host)) })
	var hosts []string
	for _, r := range ranked[:min(len(ranked), limit)] {
		hosts = append(hosts, r.host)
	}
	return hosts
}
