package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type command struct {
	path    []string
	summary string
}

func (c command) name() string { return strings.Join(c.path, "-") }

var heading = regexp.MustCompile(`^(Usage|Aliases|Examples|Available Commands|Flags|Global Flags):$`)

const files = `.SH FILES
.TP
.I /etc/weir/weir.yaml
The settings of the installed service. Commands that root runs read them too, unless \-c is given.
.TP
.IR /var/lib/weir ", " /var/log/weir
The service's hash database, models and suppressions, and its logs.
.TP
.I ~/.local/share/weir
The data of any other user.
.TP
.I /usr/share/doc/weir
The full manual. After make install it is under that prefix.
`

// render turns cobra's help into roff, and returns the subcommands that it lists.
func render(c command, help string) (page string, children []command) {
	sections, current := map[string][]string{}, "Description"
	for line := range strings.SplitSeq(help, "\n") {
		if match := heading.FindStringSubmatch(line); match != nil {
			current = match[1]
		} else if current == "Description" || strings.HasPrefix(line, " ") {
			sections[current] = append(sections[current], line)
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, ".TH %s 1 \"\" weir \"weir manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n", strings.ToUpper(c.name()), escape(c.name()), escape(c.summary))
	verbatim(&out, "SYNOPSIS", sections["Usage"])
	fmt.Fprintf(&out, ".SH DESCRIPTION\n%s\n", strings.ReplaceAll(escape(strings.TrimSpace(strings.Join(sections["Description"], "\n"))), "\n\n", "\n.PP\n"))
	for _, line := range sections["Available Commands"] {
		name, summary, _ := strings.Cut(strings.TrimSpace(line), " ")
		// cobra's own two: the completions are installed, and these pages are the help.
		if name != "help" && name != "completion" {
			children = append(children, command{append(slices.Clone(c.path), name), strings.TrimSpace(summary)})
		}
	}
	if len(children) > 0 {
		out.WriteString(".SH COMMANDS\n")
	}
	for _, child := range children {
		fmt.Fprintf(&out, ".TP\n.BR %s (1)\n%s\n", escape(child.name()), escape(child.summary))
	}
	out.WriteString(".SH OPTIONS\n")
	for _, line := range slices.Concat(sections["Flags"], sections["Global Flags"]) {
		flag, meaning, _ := strings.Cut(strings.TrimSpace(line), "  ")
		fmt.Fprintf(&out, ".TP\n\\fB%s\\fR\n%s\n", escape(flag), escape(strings.TrimSpace(meaning)))
	}
	verbatim(&out, "EXAMPLES", sections["Examples"])
	if len(c.path) == 1 {
		return out.String() + files, children
	}
	return out.String() + ".SH SEE ALSO\n.BR weir (1)\n", children
}

func verbatim(out *strings.Builder, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(out, ".SH %s\n", title)
	}
	for _, line := range lines {
		fmt.Fprintf(out, "%s\n.br\n", escape(strings.TrimSpace(line)))
	}
}

// escape keeps text from being taken for roff, and keeps hyphens and quotes fit to paste into a shell.
func escape(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, ".", `\&.`).Replace(text)
}
