package summary

import (
	"fmt"
	"io"

	"weir/reassembly/oddity"
	"weir/reassembly/subject"
	"weir/sensor/enrich"
	"weir/sensor/tally"
)

func init() {
	learn(map[oddity.Name]meaning{
		enrich.FileNotStored:  lost("files that Suricata did not store, so that only their hashes were judged"),
		enrich.FileNotHashed:  lost("files that Suricata neither hashed nor stored"),
		enrich.FileUnreadable: lost("stored files that could not be read, so that only their hashes were judged"),
		enrich.LineUnreadable: lost("lines of Suricata's log that are not events"),
	})
}

// PrintEnriched writes the closing summary of weir enrich.
func PrintEnriched(out io.Writer, t *tally.Tally, events string) {
	c := &t.Counts
	fmt.Fprintf(out, "Judged %s and %s: %s, %s counted but not written, %s suppressed.\n", count(c[tally.Transactions], "request"),
		count(c[tally.Files], "file"), count(c[tally.Alerts], "alert"), count(c[tally.SuppressedAlerts], "repeat"), count(c[tally.FalseAlarms], "false alarm"))
	printOddities(out, nil, t.Oddities)
	fmt.Fprintf(out, "\nAlerts are in %s.\n", subject.Printable(events))
}
