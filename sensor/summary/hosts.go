package summary

import (
	"fmt"
	"io"
	"net/netip"
	"time"

	"weir/reassembly/oddity"
	"weir/rules/verdict"
	"weir/sensor/pipeline"
	"weir/sensor/usage"
)

func init() {
	learn(map[oddity.Name]meaning{
		usage.Refused:           lost("flows and windows of new hosts, when there were too many hosts"),
		usage.Forgotten:         lost("silent hosts that were forgotten to make room for others"),
		pipeline.WindowShed:     lost("windows in which no host was judged, as the detectors were behind"),
		pipeline.UsageUnwritten: odd("failures to write usage.json, or what was learnt of hosts"),
	})
}

// Hosts says how many hosts are known, and how many of them cannot raise an alert yet.
func Hosts(out io.Writer, known, learnt int) {
	fmt.Fprintf(out, "Behaviour: %s, of which %d still being learnt.\n", count(uint64(known), "home host"), known-learnt)
}

// HostAlert prints an alert that was raised on a host at a time, each line after indent.
func HostAlert(out io.Writer, indent string, at int64, host netip.Addr, alert *verdict.Alert) {
	fmt.Fprintf(out, "%s%s  %s", indent, time.Unix(0, at).Format(time.DateTime), host)
	if episode := alert.Evidence[0].Episode; episode != nil {
		fmt.Fprint(out, ", since ", episode.Since.Format(time.TimeOnly))
	}
	fmt.Fprintln(out)
	Evidence(out, indent+"  ", alert)
}
