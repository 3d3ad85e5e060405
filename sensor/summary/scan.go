package summary

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"weir/reassembly/carve"
	"weir/reassembly/subject"
	"weir/sensor/scan"
)

// ScanPrinter prints the results of a scan, as text in clamscan's manner or as JSON Lines.
type ScanPrinter struct {
	// Counts holds the number of results by verdict.
	Counts map[string]uint64

	out     *bufio.Writer
	json    *json.Encoder
	flushed time.Time
}

// NewScanPrinter returns a printer. Close it to end the output.
func NewScanPrinter(out *bufio.Writer, asJSON bool) *ScanPrinter {
	p := &ScanPrinter{Counts: map[string]uint64{}, out: out}
	if asJSON {
		p.json = json.NewEncoder(out)
		p.json.SetEscapeHTML(false)
	}
	return p
}

// Print prints one result. Close reports any error.
func (p *ScanPrinter) Print(result *scan.Result) {
	if p.Counts[result.Verdict]++; p.json != nil {
		_ = p.json.Encode(result)
	} else {
		p.printText(result)
	}
	if time.Since(p.flushed) > 100*time.Millisecond {
		_ = p.out.Flush()
		p.flushed = time.Now()
	}
}

func (p *ScanPrinter) printText(result *scan.Result) {
	name := subject.Printable(cmp.Or(result.Path, "text"))
	if result.Verdict == scan.Clean {
		fmt.Fprintf(p.out, "%s: OK\n", name)
	}
	if result.Suppressed > 0 {
		fmt.Fprintf(p.out, "  Suppressed: %s (see weir suppress list).\n", count(uint64(result.Suppressed), "false alarm"))
	}
	if result.MediaType == carve.Capture {
		fmt.Fprintln(p.out, "  This is a capture. To judge the traffic in it, use weir replay.")
	}
	for i := range result.Alerts {
		fmt.Fprintf(p.out, "%s: %s FOUND\n", name, shown(result.Alerts[i].Signature))
		Evidence(p.out, "  ", &result.Alerts[i])
	}
	if result.Error != "" {
		fmt.Fprintf(p.out, "%s: %s ERROR\n", name, shown(result.Error))
	}
	for _, problem := range result.Problems {
		if text := explain(problem).text; text != "" {
			fmt.Fprintf(p.out, "  %s is for %s\n", problem, text)
		}
	}
}

// Close prints the totals, unless there was just one result, and flushes the output.
func (p *ScanPrinter) Close() error {
	clean, found, failed := p.Counts[scan.Clean], p.Counts[scan.Found], p.Counts[scan.Failed]
	if total := clean + found + failed; p.json == nil && total != 1 {
		fmt.Fprintf(p.out, "\nScanned %d: %d clean, %d found, %s.\n", total, clean, found, count(failed, "error"))
	}
	return p.out.Flush()
}
