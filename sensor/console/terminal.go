package console

import (
	"fmt"
	"io"

	"weir/reassembly/subject"
	"weir/sensor/console/index"
)

// PrintSamples lists alerts that could be marked false, one for each set of suppressions that it would take.
func (l *Logs) PrintSamples(out io.Writer) {
	const maxLooked, maxListed = 10_000, 50
	listed := map[string]bool{}
	l.Index.Samples(maxLooked, func(a *index.Alert) bool {
		view := l.alert(a)
		key := fmt.Sprintf("%q", view.Narrow)
		if a.Refusal != nil || len(view.Covering) > 0 || listed[key] {
			return true
		}
		if listed[key] = true; len(listed) > maxListed {
			fmt.Fprintln(out, "There are more. weir console and weir report show the IDs of all.")
			return false
		}
		fmt.Fprintf(out, "%s  %.160s\n", a.ID, subject.Printable(a.Signature))
		for _, scope := range view.Narrow {
			fmt.Fprintf(out, "%14s%.160s\n", "", subject.Printable(scope))
		}
		if len(a.Findings) > 0 && a.Findings[0].Value != "" {
			fmt.Fprintf(out, "%14sfor %.160s\n", "", subject.Printable(a.Findings[0].Value))
		}
		return true
	})
	if len(listed) == 0 {
		fmt.Fprintln(out, "There is no alert to mark.")
	}
}
