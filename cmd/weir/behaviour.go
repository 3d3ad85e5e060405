package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"weir/detectors/behaviour/series"
	"weir/sensor/config"
	"weir/sensor/inspect"
	"weir/sensor/study"
)

type behaviourFlags struct {
	study.Study
	learn, model, plot string
	windows            bool
}

func behaviourCommand(s *settings) *cobra.Command {
	var f behaviourFlags
	command := &cobra.Command{
		Use:     "behaviour FILE",
		Aliases: []string{"behavior"},
		Short:   "Find where a usage table or a flow log departs from its own past",
		Long: `Learns the start of a file with an autoencoder and an LSTM, and judges the rest.

FILE, or - for standard input, is a table with a row for each time step and a column for
each measure (CPU, memory, battery, network), a Zeek conn.log, or an EVE log with flow events.
A flow log gets the alerts that the sensor would have raised. Exits 0 whether or not it finds anything.`,
		Example: `  weir behaviour usage.csv --learn 1000 --plot usage.svg
  weir behaviour usage.csv --learn 1000 --json
  weir behaviour conn.log --learn 6h --home-net 192.168.1.0/24`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if f.plot != "" && !strings.EqualFold(filepath.Ext(f.plot), ".svg") {
				return errors.New("--plot writes SVG, so the file's name must end in .svg")
			}
			out := bufio.NewWriter(command.OutOrStdout())
			f.Out, f.Warn = out, warningsOf(command)
			curves, err := f.run(command, s, args[0])
			if err = errors.Join(err, out.Flush()); err != nil || f.plot == "" {
				return err
			}
			if len(curves) == 0 {
				return errors.New("there is no score to plot")
			}
			return os.WriteFile(f.plot, study.Plot(curves), 0o640)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.learn, "learn", "", "learn the first `N` rows (default: half), or of each host in a flow log N windows or a time such as 6h (default 24h)")
	flags.BoolVar(&f.JSON, "json", false, "print a line for each row that is scored, or for a flow log each alert as an EVE event")
	flags.StringVar(&f.plot, "plot", "", "draw score and threshold over time in this SVG `file`")
	flags.StringVar(&f.Host, "host", "", "look only at the host with this `name` or address")
	flags.StringVar(&f.model, "model", series.Names[series.Combined], "for a table, the `score` to use: "+strings.Join(series.Names[:], ", "))
	flags.BoolVar(&f.windows, "windows", false, "for a flow log, print a JSON line for each window of each host")
	s.addHomeNetFlag(command)
	return command
}

func (f *behaviourFlags) run(command *cobra.Command, s *settings, path string) (curves []study.Curve, err error) {
	model := slices.Index(series.Names[:], strings.ToLower(f.model))
	count, notCount := strconv.ParseUint(f.learn, 10, 31)
	period, _ := time.ParseDuration(f.learn)
	switch {
	case model < 0:
		return nil, fmt.Errorf("--model %q is not one of %s", f.model, strings.Join(series.Names[:], ", "))
	case f.learn != "" && (notCount != nil || count == 0) && period <= 0:
		return nil, fmt.Errorf("--learn %q is neither a number above 0 nor a time such as 6h", f.learn)
	}
	c, err := s.load()
	if err != nil {
		return nil, err
	}
	err = readUsage(command, path, func(table *study.Table) (err error) {
		if period > 0 || f.windows {
			return errors.New("it is a table, so --learn takes a number of rows, and --windows does not apply")
		}
		curves, err = f.Table(table, int(count), model)
		return err
	}, func(log *study.FlowLog) error {
		if model != series.Combined {
			return errors.New("it is a flow log, and --model applies only to tables")
		}
		if b := &c.Detectors.Behaviour; f.learn != "" {
			b.Learn = max(period, time.Duration(min(count, 1e6))*b.Window)
		}
		in, err := openBehaviour(command, c)
		if err != nil {
			return err
		}
		defer in.Close()
		curves, err = f.FlowLog(command.Context(), log, c, in.Watchers(), f.windows)
		return err
	})
	return curves, err
}

// readUsage gives a file to whichever function is for its kind.
func readUsage(command *cobra.Command, path string, withTable func(*study.Table) error, withLog func(*study.FlowLog) error) error {
	read := func(file io.Reader) error {
		switch table, log, err := study.Read(file); {
		case err != nil:
			return err
		case table != nil:
			return withTable(table)
		default:
			return withLog(log)
		}
	}
	if path == "-" {
		return read(command.InOrStdin())
	}
	return readTable(path, read)
}

// openBehaviour starts the built-in detector of hosts alone.
func openBehaviour(command *cobra.Command, c *config.Config) (*inspect.Inspector, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	c.Hashes, c.Detectors = config.Hashes{}, config.Detectors{Deadline: c.Detectors.Deadline, Memory: c.Detectors.Memory, Behaviour: c.Detectors.Behaviour}
	c.Detectors.Behaviour.Enabled = true
	return inspect.Open(command.Context(), c, warningsOf(command))
}

func behaviourFeaturesCommand() *cobra.Command {
	c := config.Default()
	command := &cobra.Command{
		Use:   "behaviour FILE",
		Short: "Export the rows of a usage table, or the windows of a flow log, with their labels",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			export := func(table *study.Table) error {
				out := bufio.NewWriter(command.OutOrStdout())
				lines := json.NewEncoder(out)
				_ = lines.Encode(map[string]any{"measures": table.Measures}) // Flush reports it
				for _, row := range table.Rows {
					_ = lines.Encode(row)
				}
				return out.Flush()
			}
			return readUsage(command, args[0], export, func(log *study.FlowLog) error {
				log.WarnOfUnread(warningsOf(command))
				in, err := openBehaviour(command, c)
				if err != nil {
					return err
				}
				defer in.Close()
				table, err := log.Table(command.Context(), c, in.Watchers())
				if err != nil {
					return err
				}
				return export(table)
			})
		},
	}
	command.Flags().Var(&c.HomeNet, "home-net", "the hosts of a flow log to export, with commas")
	return command
}
