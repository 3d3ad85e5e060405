package main

import (
	"github.com/spf13/cobra"

	"weir/sensor/config"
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

func (s *settings) addFleetFlags(command *cobra.Command) {
	url := command.Flags().String("nats", "", "join the fleet at this NATS `URL`, or at several with commas")
	s.override(command, "nats", func(c *config.Config) { c.Fleet.URL = config.Servers(*url) })
	s.addText(command, "nats-creds", "log in to NATS with this credentials `file`", func(c *config.Config) *string { return &c.Fleet.Creds })
	s.addText(command, "nats-ca", "use TLS, and trust the authority in this `file`", func(c *config.Config) *string { return &c.Fleet.CA })
}

func (s *settings) addRuleFlags(command *cobra.Command) {
	flags := command.Flags()
	files := flags.StringArrayP("rules", "S", nil, "run the signatures at this `path`, a file or a folder, instead of the configured ones (repeatable)")
	s.override(command, "rules", func(c *config.Config) { c.Rules.Files = *files })
	thresholds := flags.String("thresholds", "", "suppress and limit alerts as this threshold.config `file` says")
	s.override(command, "thresholds", func(c *config.Config) { c.Rules.Thresholds = *thresholds })
	s.addHomeNetFlag(command)
}

func (s *settings) addHomeNetFlag(command *cobra.Command) {
	var home config.HomeNet
	command.Flags().Var(&home, "home-net", "the networks that are guarded, with commas (default: the private IPv4 ones)")
	s.override(command, "home-net", func(c *config.Config) { c.HomeNet = home })
}
