package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"weir/rules/hashes"
	"weir/rules/hashes/digest"
	"weir/sensor/config"
)

// hashesAction is the work of one subcommand of weir hashes.
type hashesAction func(command *cobra.Command, settings config.Hashes, args []string) error

// hashesRunner gives an action the settings, with --database laid over them.
type hashesRunner func(hashesAction) func(*cobra.Command, []string) error

func hashesCommand(load func() (*config.Config, error)) *cobra.Command {
	command := &cobra.Command{
		Use:   "hashes",
		Short: "Maintain the block and allow lists of file hashes",
		Example: `  weir hashes import malware.csv
  weir hashes lookup suspect.exe
  weir hashes update -c weir.yaml`,
		Args: cobra.NoArgs,
		RunE: showHelp,
	}
	database := command.PersistentFlags().String("database", "", "use the hash database in this `file` (default: hashes.database in the configuration)")
	run := func(action hashesAction) func(*cobra.Command, []string) error {
		return func(command *cobra.Command, args []string) error {
			c, err := load()
			if err != nil {
				return err
			}
			if command.Flags().Changed("database") {
				c.Hashes.Database = *database
			}
			if c.Hashes.Database == "" {
				return errors.New("no hash database is set: give --database, or hashes.database in the configuration")
			}
			return action(command, c.Hashes, args)
		}
	}
	command.AddCommand(hashesImportCommand(run), hashesLookupCommand(run), hashesRemoveCommand(run),
		hashesUpdateCommand(run), hashesListCommand(run))
	return command
}

func hashesLookupCommand(run hashesRunner) *cobra.Command {
	var block, allow []string
	command := &cobra.Command{
		Use:   "lookup HASH|FILE...",
		Short: "Say whether hashes or files are listed",
		Long:  "Exits with 0 if nothing is blocked, 1 if something is, and 2 on an error.",
		Example: `  weir hashes lookup 275a021bbfb6489e54d471899f7db9d1663fc695ec2fe2a2c4538aabf651fd0f
  weir hashes lookup --hashes incident.txt downloads/*`,
		Args: cobra.MinimumNArgs(1),
		RunE: run(func(command *cobra.Command, settings config.Hashes, args []string) error {
			// A mistyped name would otherwise pass for a database that lists nothing.
			if _, err := os.Stat(settings.Database); errors.Is(err, fs.ErrNotExist) && len(settings.Block)+len(block) == 0 {
				if command.Flags().Changed("database") {
					return fmt.Errorf("there is no hash database at %s", settings.Database)
				}
				sayLine(command.ErrOrStderr(), "warning: there is no hash database at %s yet, so only the EICAR test file is blocked", settings.Database)
			}
			set, err := hashes.Open(hashes.Sources{
				Database: settings.Database, Block: append(settings.Block, block...), Allow: append(settings.Allow, allow...),
			})
			if err != nil {
				return err
			}
			defer set.Close()
			for _, warning := range set.Warnings() {
				sayLine(command.ErrOrStderr(), "warning: %s", warning)
			}
			return lookUpHashes(command, set, args)
		}),
	}
	command.Flags().StringArrayVar(&block, "hashes", nil, "block the hashes in this `file` too (repeatable)")
	command.Flags().StringArrayVar(&allow, "allow-hashes", nil, "allow the hashes in this `file` too (repeatable)")
	return command
}

func lookUpHashes(command *cobra.Command, set *hashes.Set, args []string) error {
	var status exitStatus
	for _, arg := range args {
		digests, err := digestsOfArgument(arg)
		if err != nil {
			sayLine(command.ErrOrStderr(), "weir: %v", err)
			status = exitError
			continue
		}
		match, listed := set.LookupDigests(digests)
		if !listed {
			sayLine(command.OutOrStdout(), "%s: not listed", arg)
			continue
		}
		verdict := "allowed"
		if !match.Allowed {
			verdict, status = "blocked", max(status, exitFound)
		}
		sayLine(command.OutOrStdout(), "%s: %s by %s (%s) %s", arg, verdict, match.Source, match.Algorithm, match.Label)
	}
	if status != 0 {
		return status
	}
	return nil
}

// digestsOfArgument reads a hash, or hashes the file of that name. A hash wins: write ./NAME for a
// file that is named like one.
func digestsOfArgument(arg string) ([]digest.Digest, error) {
	if d, ok := digest.Parse(strings.TrimSpace(arg)); ok {
		return []digest.Digest{d}, nil
	}
	file, err := os.Open(arg)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is neither a file nor a hash of 64, 40 or 32 hexadecimal digits", arg)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return digest.Of(file)
}
