package study

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"weir/sensor/config"
	"weir/sensor/usage"
)

// maxSpread is how many windows of one flow are counted, so that a wild duration costs little.
const maxSpread = 2016

// watch has detectors judge the log as a sensor would have judged its traffic. visit also gets each window's label.
func (l *FlowLog) watch(ctx context.Context, c *config.Config, detectors []usage.Detector, visit func(*usage.Outcome, Label)) (*usage.Memory, map[string]uint64, error) {
	settings, problems := c.Detectors.Behaviour, map[string]uint64{}
	memory, clock := usage.NewMemory(settings.MaxHosts), usage.NewClock(settings.Window)
	meter := usage.NewMeter(settings.Window, c.HomeNet.Matcher(), memory)
	// Flows are logged as they end. Of the time before the first to end, a log shows only the long ones.
	begin := slices.MinFunc(l.flows, func(a, b *loggedFlow) int { return cmp.Compare(a.end(), b.end()) }).Start
	var open []*loggedFlow
	for next := 0; next < len(l.flows) || len(open) > 0; {
		if len(open) == 0 {
			clock.MoveTo(max(l.flows[next].Start, begin))
		} else {
			clock.MoveTo(clock.End)
		}
		for ; next < len(l.flows) && l.flows[next].Start < clock.End; next++ {
			open = append(open, l.flows[next])
		}
		labels := map[netip.Addr]Label{}
		for _, f := range open {
			meter.Add(f.between(clock.Start, clock.End))
			for _, end := range f.Ends {
				if known, ok := labels[end]; !ok || f.label > known {
					labels[end] = f.label
				}
			}
		}
		open = slices.DeleteFunc(open, func(f *loggedFlow) bool {
			return clock.End > min(f.end(), max(f.Start, begin)+int64(maxSpread*settings.Window))
		})
		for name, n := range memory.Judge(ctx, detectors, meter.Cut(clock.Start), func(o *usage.Outcome) { visit(o, labels[o.Host]) }) {
			problems[name] += n
		}
	}
	if known, _ := memory.Count(); known == 0 {
		return nil, nil, fmt.Errorf("no host in it is at home (%s): name yours, such as --home-net %s", c.HomeNet.String(), l.busiest())
	}
	return memory, problems, nil
}

func (f *loggedFlow) end() int64 { return f.Start + int64(f.duration) }

// between returns a flow's share of a window. A log does not say when its packets passed, so they are spread evenly.
func (f *loggedFlow) between(start, end int64) *usage.Record {
	record := f.Record
	record.Opened = f.Opened && f.Start >= start
	for side, packets := range f.Packets {
		by := func(at int64) float64 {
			return math.Ceil(float64(packets) * min(max(float64(at-f.Start)/float64(max(f.duration, time.Nanosecond)), 0), 1))
		}
		passed := by(end) - by(start)
		record.Packets[side], record.Bytes[side] = uint64(passed), uint64(math.Round(float64(f.Bytes[side])*passed/float64(max(packets, 1))))
	}
	return &record
}

func (l *FlowLog) busiest() netip.Addr {
	flows := map[netip.Addr]int{}
	for _, f := range l.flows {
		flows[f.Ends[0]]++
	}
	return slices.MaxFunc(slices.SortedFunc(maps.Keys(flows), netip.Addr.Compare), func(a, b netip.Addr) int { return flows[a] - flows[b] })
}

// Table returns the measures of each host's windows, as the first of detectors reports them.
func (l *FlowLog) Table(ctx context.Context, c *config.Config, detectors []usage.Detector) (*Table, error) {
	t := &Table{}
	_, problems, err := l.watch(ctx, c, detectors[:1], func(o *usage.Outcome, label Label) {
		row := Row{Series: o.Host.String(), Label: label}
		for _, measure := range o.Report.GetMeasures() {
			if row.Values = append(row.Values, measure.Observed); len(t.Rows) == 0 {
				t.Measures = append(t.Measures, measure.Name)
			}
		}
		t.Rows = append(t.Rows, row)
	})
	if err == nil && len(problems) > 0 {
		err = fmt.Errorf("not all windows were judged: %v", problems)
	}
	return t, err
}
