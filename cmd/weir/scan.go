package main

import (
	"bufio"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"weir/sensor/inspect"
	"weir/sensor/scan"
	"weir/sensor/summary"
)

var errNoFieldDetector = errors.New("no detector that reads request fields is enabled")

func scanCommand(s *settings) *cobra.Command {
	var texts []string
	var asJSON bool
	command := &cobra.Command{
		Use:   "scan [PATH...]",
		Short: "Judge files or values without a network",
		Long: `Gives files, the files under folders, or - for standard input the verdict that they would
get on the wire: by hash lists, by the models of Windows executables and PDF files, and by
what is inside archives.

Exits 0 if all is clean, 1 if something is found, and otherwise 2 if something could not be
inspected, such as an encrypted archive.`,
		Example: `  weir scan downloads/ --hashes malware.sha256
  weir scan --text "<script>alert(1)</script>"
  weir scan --json setup.exe`,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths)+len(texts) == 0 {
				return errors.New("name a file or a folder, or give --text VALUE (see weir scan --help)")
			}
			c, err := s.load()
			if err != nil {
				return err
			}
			c.Detectors.Files.Unhurried()
			if len(texts) == 0 && len(c.Detectors.Plugins) == 0 {
				c.Detectors.Payload.Enabled = false // it would get nothing, and with the transformer takes longest to start
			}
			c.LogDir = os.TempDir() // nothing is logged, but large members of archives go there
			in, err := inspect.Open(command.Context(), c, warningsOf(command))
			if err != nil {
				return err
			}
			defer in.Close()
			if len(texts) > 0 && !in.ReadsFields() {
				return errNoFieldDetector
			}
			if asJSON {
				in.KeepDoubts()
			}
			printer := summary.NewScanPrinter(bufio.NewWriter(command.OutOrStdout()), asJSON)
			for _, text := range texts {
				printer.Print(scan.Text(command.Context(), in, text))
			}
			scan.Paths(command.Context(), in, paths, c.WorkerCount(), printer.Print)
			switch err := printer.Close(); {
			case err != nil:
				return err
			case printer.Counts[scan.Found] > 0:
				return exitFound
			case printer.Counts[scan.Failed] > 0:
				return exitError
			}
			return nil
		},
	}
	command.Flags().StringArrayVar(&texts, "text", nil, "judge this `value` as a request's field (repeatable)")
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object for each file or value")
	s.addJudgingFlags(command)
	return command
}
