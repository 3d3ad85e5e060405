package main

import (
	"errors"

	"github.com/spf13/cobra"

	"weir/sensor/config"
	"weir/sensor/match"
)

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

func rulesCommand(s *settings) *cobra.Command {
	check := &cobra.Command{
		Use:   "check [FILE_OR_FOLDER...]",
		Short: "Name each rule that cannot be loaded",
		Long: `Loads rules as the sensor would, and prints the file, line and keyword of each one that
it has to leave out. Exits with 0 if all can be loaded, and with 1 if not.`,
		Example: `  weir rules check /etc/weir/rules
  weir rules check -c weir.yaml`,
		RunE: func(command *cobra.Command, args []string) error {
			c, err := s.load()
			if err != nil {
				return err
			}
			if command.Flags().Changed("rules") {
				args = append(args, c.Rules.Files...)
			}
			if len(args) > 0 {
				c.Rules.Files = args
			}
			return checkRules(command, c)
		},
	}
	s.addRuleFlags(check)
	command := &cobra.Command{
		Use: "rules", Short: "Check signatures", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(check)
	return command
}

func checkRules(command *cobra.Command, c *config.Config) error {
	if len(c.Rules.Files) == 0 && c.Rules.Thresholds == "" {
		return errors.New("no rules are configured; name a file or a folder")
	}
	rules, err := match.Read(&c.Rules, c.HomeNet)
	if err != nil {
		return err
	}
	for _, problem := range rules.Problems() {
		sayLine(command.OutOrStdout(), "%s", problem.String())
	}
	sayLine(command.OutOrStdout(), "Rules loaded: %d. Left out: %d.", rules.Loaded, rules.LeftOut)
	if _, err := match.NewGate(&c.Rules, c.HomeNet, rules); err != nil || rules.LeftOut == 0 {
		return err
	}
	return exitFound
}
