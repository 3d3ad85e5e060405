package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"weir/detectors/disk"
	"weir/reassembly/subject"
	"weir/sensor/console"
)

func reportCommand(s *settings) *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "report [DIR...]",
		Short: "Write the alerts as one HTML file that works offline",
		Long: `Writes what weir console would show of a log folder, by default the log folder, to one
file that needs no server and no network. It quotes the logs, so share it as you would them.`,
		Example: "  weir report logs -o report.html",
		RunE: func(command *cobra.Command, paths []string) error {
			if extension := strings.ToLower(filepath.Ext(output)); extension != ".html" && extension != ".htm" {
				return errors.New("the report's name must end in .html")
			}
			logs, paths, err := readLogs(command, s, paths)
			if err != nil {
				return err
			}
			defer logs.Index.Close()
			var pages int
			err = disk.Replace(output, 0o640, func(file *os.File) (err error) {
				pages, err = logs.WriteReport(file, commandsFor(s.path, paths))
				return err
			})
			if err != nil {
				return err
			}
			o, out := logs.Index.Overview(), command.OutOrStdout()
			fmt.Fprintf(out, "Wrote %s. Events: %s. Alerts: %s.\n", subject.Printable(output), humanize.Comma(int64(o.Events)), humanize.Comma(int64(o.Alerts)))
			if pages < o.Alerts {
				fmt.Fprintf(out, "It lists every alert, and has the evidence of %s. weir console has that of all.\n", humanize.Comma(int64(pages)))
			}
			return nil
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "report.html", "write to this `file`")
	return command
}

// readLogs is openLogs for logs that are read once.
func readLogs(command *cobra.Command, s *settings, paths []string) (*console.Logs, []string, error) {
	logs, paths, err := openLogs(command, s, paths)
	if err != nil {
		return nil, nil, err
	}
	if err = logs.Index.Update(command.Context()); err == nil {
		err = logs.Index.Vacancy()
	}
	if err != nil {
		logs.Index.Close()
		return nil, nil, fmt.Errorf("%s: %w", logs.Title, err)
	}
	return logs, paths, nil
}

func commandsFor(configPath string, logPaths []string) console.Commands {
	start := "weir suppress"
	if config, err := filepath.Abs(configPath); err == nil && configPath != "" {
		start += " -c " + shellescape.Quote(config)
	}
	mark := []string{start, "alert"}
	for _, path := range logPaths {
		mark = append(mark, "-l", shellescape.Quote(path))
	}
	return console.Commands{Mark: strings.Join(mark, " "), Remove: start + " remove"}
}
