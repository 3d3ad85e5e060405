package main

import (
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"weir/reassembly/subject"
	"weir/rules/hashes"
	"weir/rules/hashes/digest"
	"weir/rules/hashes/store"
	"weir/sensor/config"
)

func hashesImportCommand(run hashesRunner) *cobra.Command {
	var request hashes.Import
	command := &cobra.Command{
		Use:   "import FILE...",
		Short: "Add lists to the database",
		Long: `Reads plain lists, sha256sum and Get-FileHash output, CSV, ClamAV .hdb and .hsb, and MISP JSON,
compressed or not. "-" is standard input. If one file cannot be read, nothing is imported.`,
		Example: `  weir hashes import full.csv.zip incident.txt
  sha256sum /srv/installers/* | weir hashes import --allow --source installers --replace -`,
		Args: cobra.MinimumNArgs(1),
		RunE: run(func(command *cobra.Command, settings config.Hashes, args []string) error {
			request.Paths, request.Stdin = args, command.InOrStdin()
			outcomes, err := hashes.Database(settings.Database).Import(request)
			if err != nil {
				return err
			}
			return reportOutcomes(command, outcomes)
		}),
	}
	command.Flags().BoolVar(&request.Allow, "allow", false, "the lists are of harmless files")
	command.Flags().StringVar(&request.Source, "source", "", "store the hashes under this `name` (default: each file's name)")
	command.Flags().BoolVar(&request.Replace, "replace", false, "drop what the source held before")
	return command
}

func hashesUpdateCommand(run hashesRunner) *cobra.Command {
	return &cobra.Command{
		Use:     "update",
		Short:   "Download the configured feeds",
		Long:    "Replaces each feed's hashes. A feed that fails keeps its earlier ones, and the exit status is 2.",
		Example: "  weir hashes update -c weir.yaml",
		Args:    cobra.NoArgs,
		RunE: run(func(command *cobra.Command, settings config.Hashes, _ []string) error {
			if len(settings.Feeds) == 0 {
				return errors.New("no feeds are configured: list them under hashes.feeds, and give that file with -c")
			}
			db := hashes.Database(settings.Database)
			sources, err := db.Sources()
			if err != nil {
				return err
			}
			for _, source := range sources {
				if source.Feed && !slices.ContainsFunc(settings.Feeds, func(f hashes.Feed) bool { return f.Name == source.Name }) {
					sayLine(command.ErrOrStderr(), "warning: %s is no longer configured; its hashes apply until you remove it with --source", source.Origin)
				}
			}
			outcomes, err := db.Update(command.Context(), settings.Feeds)
			if err != nil {
				return err
			}
			return reportOutcomes(command, outcomes)
		}),
	}
}

func reportOutcomes(command *cobra.Command, outcomes []hashes.Outcome) (err error) {
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			sayLine(command.ErrOrStderr(), "weir: feed %s: %v; it keeps its %s", outcome.Name, outcome.Err, hashCount(outcome.Source.Total()))
			err = exitError
			continue
		}
		sayLine(command.OutOrStdout(), "%s: read %s; %s now holds %s", outcome.Name, hashCount(outcome.Report.Hashes),
			outcome.Source.Origin, humanize.Comma(int64(outcome.Source.Total())))
		for _, warning := range outcome.Report.Warnings() {
			sayLine(command.ErrOrStderr(), "warning: %s: %s", outcome.Name, warning)
		}
	}
	return err
}

func hashCount(n int) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, "hash", "hashes")
}

func hashesRemoveCommand(run hashesRunner) *cobra.Command {
	var source string
	command := &cobra.Command{
		Use:   "remove [--source NAME] [HASH|FILE...]",
		Short: "Take hashes, or a whole source, out of the database",
		Long: `Takes hashes out of every source, or out of the one that --source names. A FILE stands for its own
SHA-256, SHA-1 and MD5. --source alone drops the whole source. Exits with 1 if a hash was not there.`,
		Example: `  weir hashes remove 0cc175b9c0f1b6a831c399e269772661
  weir hashes remove harmless.exe
  weir hashes remove --source incident.txt`,
		RunE: run(func(command *cobra.Command, settings config.Hashes, args []string) error {
			db := hashes.Database(settings.Database)
			if len(args) > 0 {
				return removeHashes(command, db, source, args)
			}
			if source == "" {
				return errors.New("say what to remove: hashes, files or --source NAME")
			}
			dropped, err := db.RemoveSource(source)
			if err != nil {
				return err
			}
			for _, source := range dropped {
				sayLine(command.OutOrStdout(), "removed %s with %s", source.Origin, hashCount(source.Total()))
			}
			return nil
		}),
	}
	command.Flags().StringVar(&source, "source", "", "the source's `name`, as weir hashes list shows it")
	return command
}

func removeHashes(command *cobra.Command, db hashes.Database, source string, args []string) error {
	digests := make([][]digest.Digest, len(args))
	for i, arg := range args {
		var err error
		if digests[i], err = digestsOfArgument(arg); err != nil {
			return err
		}
	}
	removed, err := db.Remove(slices.Concat(digests...), source)
	if err != nil {
		return err
	}
	for i, arg := range args {
		found := false
		for _, d := range digests[i] {
			for _, origin := range removed[d] {
				found = true
				sayLine(command.OutOrStdout(), "%s: removed from %s (%s)", arg, origin, d.Algorithm)
				if origin.Feed && !origin.Allow {
					sayLine(command.ErrOrStderr(), "warning: the next update brings it back; to prevent that, import it with --allow")
				}
			}
		}
		if !found {
			sayLine(command.OutOrStdout(), "%s: not in the database", arg)
			err = exitFound
		}
	}
	return err
}

func hashesListCommand(run hashesRunner) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Check the database and list its sources",
		Example: "  weir hashes list --database /var/lib/weir/hashes.db",
		Args:    cobra.NoArgs,
		RunE: run(func(command *cobra.Command, settings config.Hashes, _ []string) error {
			sources, err := hashes.Database(settings.Database).Sources()
			if err != nil {
				return err
			}
			if len(sources) == 0 {
				sayLine(command.OutOrStdout(), "%s holds no hashes", settings.Database)
				return nil
			}
			return printSources(command, sources)
		}),
	}
}

func printSources(command *cobra.Command, sources []store.Source) error {
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SOURCE\tKIND\tSHA-256\tSHA-1\tMD5\tUPDATED")
	for _, s := range sources {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%s\n", subject.Printable(s.Name), s.Kind(),
			s.Counts[digest.SHA256], s.Counts[digest.SHA1], s.Counts[digest.MD5], s.Updated.Format(time.RFC3339))
	}
	return table.Flush()
}
