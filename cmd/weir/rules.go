package main

import (
	"errors"

	"github.com/spf13/cobra"

	"weir/sensor/config"
	"weir/sensor/match"
)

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
		RunE: showHelp,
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
