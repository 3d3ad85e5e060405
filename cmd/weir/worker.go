package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"weir/sensor/fleet"
)

func workerCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "worker --nats URL",
		Short: "Judge files and doubtful values for the sensors of a fleet",
		Long: `Runs the configured detectors, with the models that are published, on the jobs in the fleet's
queue. Start any number. SIGUSR2 reloads the settings and models, and SIGINT or SIGTERM ends
the worker once it has finished its jobs.`,
		Example: `  weir worker --nats nats://10.0.0.5:4222
  weir worker -c gpu.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(command.Context())
			defer stop()
			reloads := make(chan os.Signal, 1)
			signal.Notify(reloads, syscall.SIGUSR2)
			worker := &fleet.Worker{Load: s.load, Reloads: reloads, Warn: warningsOf(command)}
			if err := worker.Run(ctx); err != nil {
				return err
			}
			served := &worker.Served
			_, err := fmt.Fprintf(command.OutOrStdout(), "Files judged: %d (%s). Values: %d. Jobs left to their sensors: %d.\n",
				served.Files.Load(), humanize.Bytes(served.FileBytes.Load()), served.Values.Load(), served.Declined.Load())
			return err
		},
	}
	s.addFleetFlags(command)
	s.addWorkersFlag(command)
	s.addFolderFlag(command, "keep published models and large files under this `folder` (default: the current one)")
	return command
}
