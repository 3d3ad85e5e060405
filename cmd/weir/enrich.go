package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"weir/reassembly/subject"
	"weir/sensor/enrich"
	"weir/sensor/inspect"
	"weir/sensor/summary"
)

func enrichCommand(s *settings) *cobra.Command {
	run := &enrich.Run{}
	command := &cobra.Command{
		Use:   "enrich SURICATA_LOGS",
		Short: "Judge what a running Suricata logs and stores",
		Long: `Follows Suricata's eve.json, given as the file or its folder, and its file store. Writes
weir's alerts, with Suricata's flow_id, to eve.json in weir's own log folder. It follows
rotation, and after a restart goes on where it stopped.`,
		Example: `  weir enrich /var/log/suricata -l enriched
  weir enrich run/eve.json --filestore run/files -l enriched --once`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			run.Events, run.Warn = args[0], warningsOf(command)
			if info, err := os.Stat(run.Events); err == nil && info.IsDir() {
				run.Events = filepath.Join(run.Events, "eve.json")
			} else if err != nil && filepath.Ext(run.Events) != ".json" {
				return err
			}
			run.FileStore = cmp.Or(run.FileStore, filepath.Join(filepath.Dir(run.Events), "filestore"))
			if run.Config, err = s.load(); err != nil {
				return err
			}
			if run.Inspector, err = inspect.Open(command.Context(), run.Config, run.Warn); err != nil {
				return err
			}
			defer run.Inspector.Close()
			ctx, stop := untilSignal(command.Context())
			defer stop()
			run.Ready = func() {
				if !run.Once {
					fmt.Fprintln(command.ErrOrStderr(), "weir: ready, following", subject.Printable(run.Events))
				}
			}
			if err := run.Run(ctx); err != nil {
				return err
			}
			summary.PrintEnriched(command.OutOrStdout(), &run.Tally, filepath.Join(run.Config.LogDir, "eve.json"))
			return nil
		},
	}
	s.addJudgingFlags(command)
	flags := command.Flags()
	_ = flags.MarkHidden("workers") // it reads one log in order
	s.addFolderFlag(command, "write the alerts, and keep the position, in this `folder` (default: the current one)")
	flags.StringVar(&run.FileStore, "filestore", "", "Suricata's file store, a `folder` (default: filestore beside its eve.json)")
	flags.BoolVar(&run.Once, "once", false, "stop at the log's present end")
	return command
}
