package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"weir/reassembly/subject"
	"weir/sensor/summary"
)

// sayLine prints one line that is safe for a terminal, whatever names it holds.
func sayLine(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, subject.Printable(strings.TrimSpace(fmt.Sprintf(format, args...))))
}

// warningsOf returns a function that prints warnings. It is safe for concurrent use.
func warningsOf(command *cobra.Command) func(line string) {
	return (&summary.Console{Out: command.ErrOrStderr()}).Warn
}

// showHelp runs a command that only groups others. Without it, a mistyped subcommand would exit with 0.
func showHelp(command *cobra.Command, _ []string) error { return command.Help() }
