package summary

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"weir/reassembly/subject"
	"weir/rules/verdict"
)

const width = 160

// shown makes text from traffic safe and short enough for a terminal.
func shown(text string) string {
	if runes := []rune(subject.Printable(text)); len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return subject.Printable(text)
}

// Evidence prints why an alert was raised, each line after indent.
func Evidence(out io.Writer, indent string, alert *verdict.Alert) {
	field, member := "", ""
	for _, e := range alert.Evidence {
		if path := strings.Join(e.Member, " > "); path != member {
			member = path
			fmt.Fprintf(out, "%sin %s:\n", indent, shown(cmp.Or(path, "the file itself")))
		}
		if e.Hash != "" {
			label := ""
			if e.Label != "" {
				label = " as " + e.Label
			}
			fmt.Fprintf(out, "%s%s %s\n%sis listed%s by %s\n", indent, e.Algorithm, e.Hash, indent, shown(label), shown(e.Source))
			continue
		}
		if e.Field != field {
			field = e.Field
			fmt.Fprintf(out, "%s%s = %s\n", indent, shown(field), shown(fromNear(e.Value, e.Span)))
		}
		fmt.Fprintf(out, "%s%s scored %.3f (threshold %.3f)", indent, e.Detector, e.Score, e.Threshold)
		if e.Field == "" {
			fileReasons(out, indent, &e)
			continue
		}
		if len(e.Reasons) > 0 {
			fmt.Fprintf(out, " for %s", shown("«"+strings.Join(e.Reasons, "» «")+"»"))
		}
		fmt.Fprintln(out)
	}
}

// fileReasons ends the line of a score. Unlike the few words of a value, these reasons take a line each.
func fileReasons(out io.Writer, indent string, e *verdict.Evidence) {
	if e.Family != "" {
		fmt.Fprintf(out, ": it resembles %s", shown(e.Family))
	} else if e.EvidenceOnly {
		fmt.Fprint(out, ", as evidence only")
	}
	fmt.Fprintln(out)
	for _, reason := range e.Reasons {
		fmt.Fprintf(out, "%s  %s\n", indent, shown(reason))
	}
}

// fromNear drops the start of a value whose guilty span would be out of sight.
func fromNear(value string, span []int) string {
	const lead = 40
	if len(span) == 0 || span[0] <= lead || len(value) <= width {
		return value
	}
	return "…" + strings.ToValidUTF8(value[span[0]-lead:], "")
}
