package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"weir/sensor/config"
	"weir/sensor/pipeline"
	"weir/sensor/summary"
)

// settings is the configuration file with the flags laid over it.
type settings struct {
	command      *cobra.Command // the one that runs
	path         string
	block, allow []string
	keyLogs      []string
	overrides    []func(*config.Config)
}

func newSettings(root *cobra.Command) *settings {
	s := &settings{command: root}
	root.PersistentFlags().StringVarP(&s.path, "config", "c", "", "read settings from this YAML `file`")
	root.PersistentPreRun = func(command *cobra.Command, _ []string) { s.command = command }
	return s
}

func (s *settings) load() (*config.Config, error) {
	c, err := s.read()
	if err != nil {
		return nil, err
	}
	for _, override := range s.overrides {
		override(c)
	}
	c.Hashes.Block, c.Hashes.Allow = append(c.Hashes.Block, s.block...), append(c.Hashes.Allow, s.allow...)
	c.KeyLogs = append(c.KeyLogs, s.keyLogs...)
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return c, s.editAsService(c)
}

// override makes a flag, if it is given, replace a setting.
func (s *settings) override(command *cobra.Command, flag string, apply func(*config.Config)) {
	s.overrides = append(s.overrides, func(c *config.Config) {
		if command.Flags().Changed(flag) {
			apply(c)
		}
	})
}

// addText adds a flag for a setting that is plain text.
func (s *settings) addText(command *cobra.Command, name, usage string, setting func(*config.Config) *string) {
	value := command.Flags().String(name, "", usage)
	s.override(command, name, func(c *config.Config) { *setting(c) = *value })
}

func (s *settings) addFolderFlag(command *cobra.Command, usage string) {
	logDir := command.Flags().StringP("log-dir", "l", "", usage)
	s.override(command, "log-dir", func(c *config.Config) { c.LogDir = *logDir })
}

func (s *settings) addJudgingFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&s.block, "hashes", nil, "alert on the hashes in this `file` too (repeatable)")
	flags.StringArrayVar(&s.allow, "allow-hashes", nil, "never alert on the hashes in this `file` (repeatable)")
	s.addWorkersFlag(command)
}

func (s *settings) addWorkersFlag(command *cobra.Command) {
	workers := command.Flags().Int("workers", 0, "how many workers to run (default: one on each core, up to 16)")
	s.override(command, "workers", func(c *config.Config) { c.Workers = *workers })
}

func (s *settings) addSensorFlags(command *cobra.Command) {
	s.addJudgingFlags(command)
	s.addRuleFlags(command)
	s.addFolderFlag(command, "write eve.json and health.json in this `folder` (default: the current one)")
	s.addFleetFlags(command)
	s.addText(command, "sensor-name", "the sensor's `name` in a fleet (default: the host's)", func(c *config.Config) *string { return &c.Fleet.Name })
	flags := command.Flags()
	flags.StringArrayVar(&s.keyLogs, "keylog", nil, "decrypt TLS with the secrets in this key log `file` (repeatable)")
	var memory config.Size
	flags.Var(&memory, "memory", "the budget for flows and their buffers (default 1GiB)")
	s.override(command, "memory", func(c *config.Config) { c.Memory = memory })
	store := flags.String("store", "", "keep `which` files in the log folder's filestore: none, alerts or all (default none)")
	s.override(command, "store", func(c *config.Config) { c.Files.Store = *store })
}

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
			in, err := pipeline.OpenJudges(command.Context(), c, (&summary.Console{Out: command.ErrOrStderr()}).Warn)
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
