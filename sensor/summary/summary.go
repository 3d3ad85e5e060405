// Package summary tells a person what a replay found, and what it could not inspect.
package summary

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"weir/reassembly/subject"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

func count(n uint64, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

// Print writes the closing summary.
func Print(out io.Writer, run *pipeline.Replay, report *pipeline.Report, elapsed time.Duration) {
	c := &report.Counts
	fmt.Fprintf(out, "Read %s (%s) in %.2f s: %s, %s, %s.\n", count(c[tally.Packets], "packet"), humanize.Bytes(c[tally.Bytes]),
		elapsed.Seconds(), count(c[tally.Flows], "flow"), count(c[tally.Transactions], "HTTP transaction"), count(c[tally.Files], "file"))
	var judges []string
	for _, detector := range run.Inspector.Detectors() {
		judges = append(judges, detector.Description().Name)
	}
	fmt.Fprintf(out, "Detectors: %s. Hashes from your lists: %s.\n", cmp.Or(strings.Join(judges, ", "), "none"), humanize.Comma(int64(run.Inspector.ListedHashes())))
	printAlerts(out, report, len(run.Sources) > 1)

	var blind, odd []string
	for _, unread := range []struct {
		counter tally.Counter
		why     string
	}{
		{tally.TLSBytes, "tls\tencrypted"},
		{tally.HTTP2Bytes, "http2\tHTTP/2 is not parsed"},
		{tally.OtherBytes, "other\tpayload that is not HTTP"},
	} {
		if c[unread.counter] > 0 {
			blind = append(blind, humanize.Bytes(c[unread.counter])+"\t"+unread.why)
		}
	}
	if n := c[tally.OneSidedFlows]; n > 0 {
		blind = append(blind, count(n, "flow")+"\tone-sided\tonly one direction is in the capture")
	}
	if n := c[tally.MidstreamFlows]; n > 0 {
		blind = append(blind, count(n, "flow")+"\tmidstream\tbegan before the capture did")
	}
	for _, name := range slices.Sorted(maps.Keys(report.Oddities)) {
		meaning := explain(name)
		row := humanize.Comma(int64(report.Oddities[name])) + "\t" + name + "\t" + meaning.text
		if meaning.inspected {
			odd = append(odd, row)
		} else {
			blind = append(blind, row)
		}
	}
	printTable(out, "Not inspected:", blind)
	printTable(out, "Odd, but inspected:", odd)
	fmt.Fprintf(out, "\nEvents are in %s.\n", subject.Printable(filepath.Join(run.Config.LogDir, "eve.json")))
}

func printAlerts(out io.Writer, report *pipeline.Report, nameCaptures bool) {
	written, repeats := report.Counts[tally.Alerts], report.Counts[tally.SuppressedAlerts]
	switch {
	case written == 0:
		fmt.Fprintln(out, "\nNo alerts.")
	case repeats > 0:
		fmt.Fprintf(out, "\n%s, and %s counted but not written:\n", count(written, "alert"), count(repeats, "repeat"))
	default:
		fmt.Fprintf(out, "\n%s:\n", count(written, "alert"))
	}
	worstFirst := slices.SortedStableFunc(slices.Values(report.Groups), func(a, b *pipeline.AlertGroup) int {
		return cmp.Or(cmp.Compare(a.Examples[0].Severity, b.Examples[0].Severity), cmp.Compare(b.Count, a.Count))
	})
	for _, group := range worstFirst {
		first := group.Examples[0]
		fmt.Fprintf(out, "\n  %s × %s (SID %d, severity %d)\n", humanize.Comma(int64(group.Count)), shown(first.Signature), first.SID, first.Severity)
		for _, s := range group.Examples {
			fmt.Fprintf(out, "    %s  %s → %s  packet %d", time.Unix(0, s.Time).Format(time.DateTime), s.Source, s.Destination, s.Position.Packet)
			if nameCaptures {
				fmt.Fprint(out, " of ", shown(s.Position.Capture))
			}
			fmt.Fprintf(out, "\n      %s\n", shown(s.Subject))
			Evidence(out, "      ", s.Alert)
		}
		if more := group.Count - uint64(len(group.Examples)); more > 0 {
			fmt.Fprintf(out, "    and %s more\n", humanize.Comma(int64(more)))
		}
	}
}

func printTable(out io.Writer, title string, rows []string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(out, "\n%s\n", title)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintf(table, "  %s\n", row)
	}
	table.Flush()
}
