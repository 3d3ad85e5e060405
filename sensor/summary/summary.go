// Package summary tells a person what a replay found, and what it could not inspect.
package summary

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"weir/reassembly/flow"
	"weir/reassembly/subject"
	"weir/sensor/pipeline"
	"weir/sensor/tally"
)

func count(n uint64, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

// Run is what a summary says of a run, beyond its report.
type Run struct {
	Judges *pipeline.Judges
	// Captures counts the files that were read. Events says where the events went.
	Captures int
	Events   string
	Elapsed  time.Duration
}

// Print writes the closing summary.
func Print(out io.Writer, run Run, report *pipeline.Report) {
	c := &report.Counts
	fmt.Fprintf(out, "Read %s (%s) in %.2f s: %s, %s, %s.\n", count(c[tally.Packets], "packet"), humanize.Bytes(c[tally.Bytes]),
		run.Elapsed.Seconds(), count(c[tally.Flows], "flow"), count(c[tally.Transactions], "HTTP transaction"), count(c[tally.Files], "file"))
	inspector := run.Judges.Inspector
	fmt.Fprintf(out, "Detectors: %s. Hashes from your lists: %s.", cmp.Or(strings.Join(inspector.Models(), ", "), "none"), humanize.Comma(int64(inspector.ListedHashes())))
	if rules := run.Judges.Rules; rules != nil {
		fmt.Fprintf(out, " Rules: %s, and %s left out.", humanize.Comma(int64(rules.Loaded)), humanize.Comma(int64(rules.LeftOut)))
	}
	if fmt.Fprintln(out); c[tally.DecryptedBytes] > 0 {
		fmt.Fprintf(out, "TLS: %s decrypted, %s stayed encrypted.\n", humanize.Bytes(c[tally.DecryptedBytes]), humanize.Bytes(c[tally.EncryptedBytes]))
	}
	if report.Hosts > 0 {
		Hosts(out, report.Hosts, report.LearntHosts)
	}
	if report.Inline {
		fmt.Fprintf(out, "Forwarded %s, and blocked %s.\n", count(c[tally.Forwarded], "packet"), count(c[tally.BlockedFlows], "flow"))
	}
	printAlerts(out, report, run.Captures > 1)

	var blind []string
	for _, unread := range []struct {
		bytes uint64
		why   string
	}{
		{c[tally.EncryptedBytes], "tls\tencrypted"},
		{report.AppBytes[flow.SSH], "ssh\tencrypted"},
		{report.AppBytes[flow.Unknown], "other\tpayload of no known protocol"},
	} {
		if unread.bytes > 0 {
			blind = append(blind, humanize.Bytes(unread.bytes)+"\t"+unread.why)
		}
	}
	if n := c[tally.KernelDrops]; n > 0 {
		blind = append(blind, count(n, "packet")+"\tdropped\tthe kernel's ring was full")
	}
	if n := c[tally.OneSidedFlows]; n > 0 {
		blind = append(blind, count(n, "flow")+"\tone-sided\tonly one direction is in the capture")
	}
	if n := c[tally.MidstreamFlows]; n > 0 {
		blind = append(blind, count(n, "flow")+"\tmidstream\tbegan before the capture did")
	}
	printOddities(out, blind, report.Oddities)
	fmt.Fprintf(out, "\nEvents are in %s.\n", subject.Printable(run.Events))
}

// printOddities lists what was counted by name, after other rows of what was not inspected.
func printOddities(out io.Writer, blind []string, counts map[string]uint64) {
	var odd []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		meaning := explain(name)
		row := humanize.Comma(int64(counts[name])) + "\t" + name + "\t" + meaning.text
		if !meaning.inspected {
			blind = append(blind, row)
		} else if !meaning.routine {
			odd = append(odd, row)
		}
	}
	printTable(out, "Not inspected:", blind)
	printTable(out, "Odd, but inspected:", odd)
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
	if n := report.Counts[tally.ThresholdAlerts]; n > 0 {
		fmt.Fprintf(out, "The rules' thresholds kept out %s more.\n", humanize.Comma(int64(n)))
	}
	if n := report.Counts[tally.FalseAlarms]; n > 0 {
		fmt.Fprintf(out, "Suppressed: %s (see weir suppress list).\n", count(n, "false alarm"))
	}
	worstFirst := slices.SortedStableFunc(slices.Values(report.Groups), func(a, b *pipeline.AlertGroup) int {
		return cmp.Or(cmp.Compare(a.Examples[0].Severity, b.Examples[0].Severity), cmp.Compare(b.Count, a.Count))
	})
	for _, group := range worstFirst {
		first := group.Examples[0]
		fmt.Fprintf(out, "\n  %s × %s (SID %d, severity %d)\n", humanize.Comma(int64(group.Count)), shown(first.Signature), first.SID, first.Severity)
		for _, s := range group.Examples {
			if s.Subject == "" {
				HostAlert(out, "    ", s.Time, s.Source.Addr(), s.Alert)
				continue
			}
			if fmt.Fprintf(out, "    %s  %s → %s", time.Unix(0, s.Time).Format(time.DateTime), s.Source, s.Destination); s.Position.Packet > 0 {
				fmt.Fprint(out, "  packet ", s.Position.Packet)
			}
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
