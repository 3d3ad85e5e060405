package bundle

import (
	"fmt"
	"io"
	"text/tabwriter"

	"weir/reassembly/subject"
)

// Summarise writes the manifest for a person to read. where says where the bundle is.
func (b *Bundle) Summarise(out io.Writer, where string) error {
	var benign, attacks int
	for _, source := range b.Data {
		benign, attacks = benign+source.Benign, attacks+source.Attacks
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, subject.Printable(fmt.Sprintf("%s %s (%s)", b.Detector, b.ID, where)))
	fmt.Fprintf(w, "  features %s, threshold %.3f\n", subject.Printable(b.Features), b.Threshold)
	fmt.Fprintf(w, "  fitted to %d benign and %d attack values from %d sources\n", benign, attacks, len(b.Data))
	if len(b.Rates) > 0 {
		fmt.Fprintln(w, "  measured on\tfalse alarms\tattacks found")
	}
	for _, rate := range b.Rates {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", subject.Printable(rate.Name),
			share(rate.FalseAlarms, rate.Benign, 3), share(rate.Detected, rate.Attacks, 1))
	}
	fmt.Fprintln(w)
	return w.Flush()
}

func share(part, whole, decimals int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.*f%% (%d of %d)", decimals, 100*float64(part)/float64(whole), part, whole)
}
