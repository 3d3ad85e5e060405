package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"weir/sensor/config"
	"weir/sensor/pipeline"
)

func configCommand(s *settings) *cobra.Command {
	show := func(command *cobra.Command, args []string) error {
		c, err := s.loadArgument(args)
		if err != nil {
			return err
		}
		return c.Print(command.OutOrStdout())
	}
	command := &cobra.Command{
		Use:   "config [FILE]",
		Short: "Print or check the configuration",
		Long:  "Prints every setting as it would apply: the defaults, with the file and the flags laid over them.",
		Example: `  weir config > weir.yaml
  weir config -c weir.yaml --workers 4
  weir config check weir.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: show,
	}
	s.addSensorFlags(command)
	command.AddCommand(&cobra.Command{
		Use: "print [FILE]", Short: "Print every setting as it would apply", Args: cobra.MaximumNArgs(1), RunE: show,
	}, &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check the settings, load the hash lists and rules, and start the detectors",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			c, err := s.loadArgument(args)
			if err != nil {
				return err
			}
			in, err := pipeline.OpenJudges(command.Context(), c, warningsOf(command))
			if err != nil {
				return err
			}
			fmt.Fprintln(command.OutOrStdout(), "The configuration is valid.")
			if _, err := os.Stat(c.Hashes.Database); err != nil {
				fmt.Fprintf(command.OutOrStdout(), "There is no hash database at %q yet.\n", c.Hashes.Database)
			}
			return in.Close()
		},
	})
	return command
}

func (s *settings) loadArgument(args []string) (*config.Config, error) {
	if len(args) > 0 {
		s.path = args[0]
	}
	return s.load()
}
