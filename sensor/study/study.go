package study

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"weir/detectors/behaviour"
	"weir/detectors/behaviour/series"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
	"weir/sensor/config"
	"weir/sensor/eve"
	"weir/sensor/summary"
	"weir/sensor/usage"
)

const (
	// calmRows normal rows end an episode.
	calmRows      = 12
	namedMeasures = 3
	plottedHosts  = 6
)

// Study prints what the models make of a file.
type Study struct {
	Out  io.Writer
	JSON bool
	// Host, if set, is the only series of a table, or host of a flow log, that is looked at.
	Host string
	// Warn gets lines for the user.
	Warn func(line string)
}

// episode is a stretch of anomalous rows.
type episode struct {
	first, last, peak int
	score             float64
	why               []string
}

// Table learns the first rows of a table, and scores the rest. model indexes [series.Scores].
func (s *Study) Table(t *Table, learn, model int) ([]Curve, error) {
	rows, err := t.values(s.Host)
	if err != nil {
		return nil, err
	}
	if learn = cmp.Or(learn, len(rows)/2); learn < series.MinRows || learn >= len(rows) {
		return nil, fmt.Errorf("it has %d rows, and %d are to be learnt: --learn must be at least %d, and leave some to score", len(rows), learn, series.MinRows)
	}
	if t.Filled > 0 {
		s.Warn(fmt.Sprintf("%s took the value above", english.Plural(t.Filled, "empty cell", "")))
	}
	m := series.Learn(rows[:learn])
	curve := Curve{
		Title: cmp.Or(s.Host, "Usage") + ": " + series.Names[model] + " score by row", Threshold: m.Thresholds[model], Logarithmic: true,
		Tick: func(row float64) string { return humanize.Comma(int64(row)) },
	}
	var episodes []*episode
	for row := learn; row < len(rows); row++ {
		score := m.Next(rows[row])[model]
		if curve.Points = append(curve.Points, Point{float64(row), score}); s.JSON {
			fmt.Fprintf(s.Out, `{"row":%d,"score":%.6g,"anomaly":%t}`+"\n", row, score, score > curve.Threshold)
		} else if score > curve.Threshold {
			if len(episodes) == 0 || row-episodes[len(episodes)-1].last > calmRows {
				episodes = append(episodes, &episode{first: row})
			}
			e := episodes[len(episodes)-1]
			if e.last = row; score > e.score {
				e.peak, e.score, e.why = row, score, explain(m, t.Measures, rows[row])
			}
		}
	}
	if !s.JSON {
		s.printTable(t, learn, m.Period(), &curve, episodes)
	}
	return []Curve{curve}, nil
}

// explain words the measures of the latest row that are furthest off.
func explain(m *series.Model, names []string, row []float64) (lines []string) {
	expected, off := m.Explain()
	figure := func(x float64) string {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 4, 64), 64)
		return humanize.Commaf(rounded)
	}
	for least := slices.Max(off) / 4; len(lines) < namedMeasures && slices.Max(off) > least; {
		j := slices.Index(off, slices.Max(off))
		off[j], lines = 0, append(lines, fmt.Sprintf("%s: %s, where about %s was expected", subject.Printable(names[j]), figure(row[j]), figure(expected[j])))
	}
	return lines
}

func (s *Study) printTable(t *Table, learn, period int, curve *Curve, episodes []*episode) {
	fmt.Fprintf(s.Out, "Measures: %s.\n", subject.Printable(strings.Join(t.Measures, ", ")))
	if len(t.Ignored) > 0 {
		fmt.Fprintf(s.Out, "Not used: %s.\n", subject.Printable(strings.Join(t.Ignored, ", ")))
	}
	if fmt.Fprintf(s.Out, "Learnt %d rows", learn); period > 1 {
		fmt.Fprintf(s.Out, ", which have a cycle of %d,", period)
	}
	fmt.Fprintf(s.Out, " and scored %d. The threshold is %.2f.\n\n%s.\n", len(curve.Points), curve.Threshold, english.Plural(len(episodes), "episode", ""))
	for _, e := range episodes {
		fmt.Fprintf(s.Out, "\n  Rows %d to %d, at worst %.2f in row %d\n    %s\n", e.first, e.last, e.score, e.peak, strings.Join(e.why, "\n    "))
	}
}

// FlowLog prints the alerts that a sensor with these detectors would have raised, in JSON as EVE
// events. With windows it prints the lines of the usage log in their place.
func (s *Study) FlowLog(ctx context.Context, log *FlowLog, c *config.Config, detectors []usage.Detector, windows bool) ([]Curve, error) {
	if s.Host != "" {
		if _, err := netip.ParseAddr(s.Host); err != nil {
			return nil, fmt.Errorf("--host %q is not an IP address", s.Host)
		}
		c.HomeNet = config.HomeNet{s.Host}
	}
	log.WarnOfUnread(s.Warn)
	curves, alerts := map[string]*Curve{}, 0
	memory, problems, err := log.watch(ctx, c, detectors, func(o *usage.Outcome, _ Label) {
		s.printOutcome(o, windows)
		if alerts += len(o.Alerts); o.Report.GetStatus() != plugin.HostStatus_HOST_STATUS_LEARNING {
			title := o.Host.String() + ": " + o.Detector + " score"
			if curves[title] == nil {
				curves[title] = &Curve{Title: title, Threshold: o.Report.Threshold, Tick: func(at float64) string { return time.Unix(int64(at), 0).Format("Jan 2 15:04") }}
			}
			curves[title].Points = append(curves[title].Points, Point{float64(o.End() / 1e9), o.Report.Score})
		}
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		s.Warn(fmt.Sprintf("not all was judged: %d × %s", problems[name], name))
	}
	if len(curves) == 0 {
		s.Warn(fmt.Sprintf("no window was judged: a host is first learnt for %v, and for at least %d windows in which it is active (see --learn)", c.Detectors.Behaviour.Learn, behaviour.MinWindows))
	}
	if !s.JSON && !windows {
		fmt.Fprintf(s.Out, "%s in %s.\n", english.Plural(alerts, "alert", ""), english.Plural(len(log.flows), "flow", ""))
		known, learnt := memory.Count()
		summary.Hosts(s.Out, known, learnt)
	}
	return highest(curves), nil
}

func (s *Study) printOutcome(o *usage.Outcome, windows bool) {
	var lines eve.Encoder
	if windows {
		lines.Usage(o)
	}
	for i := 0; i < len(o.Alerts) && !windows; i++ {
		if alert := &o.Alerts[i]; s.JSON {
			lines.HostAlert(o, alert)
		} else {
			fmt.Fprintf(s.Out, "%s (SID %d)\n", alert.Signature, alert.SID)
			summary.HostAlert(s.Out, "  ", o.End(), o.Host, alert)
			fmt.Fprintln(s.Out)
		}
	}
	_, _ = s.Out.Write(lines.Text) // the caller's Flush reports it
}

// highest returns the curves that go highest.
func highest(curves map[string]*Curve) (chosen []Curve) {
	peaks := map[string]float64{}
	for title, curve := range curves {
		_, peaks[title] = curve.bounds()
	}
	titles := slices.SortedFunc(maps.Keys(curves), func(a, b string) int { return cmp.Or(cmp.Compare(peaks[b], peaks[a]), cmp.Compare(a, b)) })
	for _, title := range titles[:min(len(titles), plottedHosts)] {
		chosen = append(chosen, *curves[title])
	}
	return chosen
}
