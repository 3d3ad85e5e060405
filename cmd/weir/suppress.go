package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"weir/detectors/fields"
	"weir/detectors/payload"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
	"weir/rules/suppress"
)

func suppressCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "suppress",
		Short: "Silence false alarms, list what is silenced, and undo it",
		Long: `A suppression silences one kind of alert in one narrow place. Running sensors pick it up
at once, and count what it keeps out.`,
		Example: `  weir suppress alert -l logs               # lists alerts with their IDs
  weir suppress alert -l logs 3fa2c1d907be  # marks one as a false alarm
  weir suppress list
  weir suppress remove 8c1d2e4f6a`,
		Args: cobra.NoArgs,
		RunE: showHelp,
	}
	command.AddCommand(suppressAlertCommand(s), suppressAddCommand(s), suppressListCommand(s), suppressRemoveCommand(s))
	return command
}

// withStore makes a command's function of one that needs only the suppressions' file.
func withStore(s *settings, run func(store suppress.Store, out io.Writer, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := s.load()
		if err != nil {
			return err
		}
		return run(suppress.Store(c.Suppressions), command.OutOrStdout(), args)
	}
}

func printSuppressions(out io.Writer, verb string, all []suppress.Suppression) {
	for _, one := range all {
		fmt.Fprintf(out, "%s %s: %s\n", verb, one.ID, subject.Printable(one.String()))
	}
}

func suppressAlertCommand(s *settings) *cobra.Command {
	var paths []string
	var everyPath bool
	var note string
	command := &cobra.Command{
		Use:   "alert [ID...]",
		Short: "Mark alerts as false alarms, or list them with their IDs",
		RunE: func(command *cobra.Command, ids []string) error {
			logs, _, err := readLogs(command, s, paths)
			if err != nil {
				return err
			}
			defer logs.Index.Close()
			out := command.OutOrStdout()
			if len(ids) == 0 {
				logs.PrintSamples(out)
			}
			for _, id := range ids {
				added, examples, err := logs.MarkFalse(id, everyPath, note)
				if err != nil {
					return fmt.Errorf("%s: %w", id, err)
				}
				if printSuppressions(out, "Suppressed", added); examples > 0 {
					fmt.Fprintf(out, "The example for training is in %s.\n", subject.Printable(logs.Store.Examples()))
				}
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&paths, "log-dir", "l", nil, "find the alerts in this `folder` (repeatable; default: the log folder)")
	flags.BoolVar(&everyPath, "every-path", false, "silence it on every path of the site")
	flags.StringVar(&note, "note", "", "say why, for those who come after")
	return command
}

func suppressAddCommand(s *settings) *cobra.Command {
	var scope suppress.Scope
	var paths, note string
	command := &cobra.Command{
		Use:   "add",
		Short: "Write a suppression by hand",
		Example: `  weir suppress add --site wiki.example --path /edit --field body:text --class sqli
  weir suppress add --site wiki.example --paths '/pages/*/edit' --field body:text --class xss
  weir suppress add --sid 1990100 --sha256 HASH
  weir suppress add --sid 2013028 --source 10.0.0.5 --destination 10.0.0.9`,
		Args: cobra.NoArgs,
		RunE: withStore(s, func(store suppress.Store, out io.Writer, _ []string) error {
			if paths != "" {
				scope.Path, scope.Pattern = paths, true
			}
			added, _, err := store.Add([]suppress.Scope{scope}, note, nil)
			if err != nil {
				return err
			}
			printSuppressions(out, "Suppressed", added)
			for _, doubt := range likelySlips(added[0].Scope) {
				fmt.Fprintf(out, "It may silence nothing: %s.\n", doubt)
			}
			return nil
		}),
	}
	flags := command.Flags()
	flags.StringVar(&scope.Site, "site", "", "the request's `host`")
	flags.StringVar(&scope.Path, "path", "", "the request's `path`, as it is sent")
	flags.StringVar(&paths, "paths", "", "a `pattern` of paths: * is one segment, and a last ** any number")
	flags.StringVar(&scope.Field, "field", "", "the finding's `field`, such as query:q")
	flags.StringVar(&scope.Class, "class", "", "the finding's `class`, such as sqli")
	flags.Uint32Var(&scope.SID, "sid", 0, "the alert's signature `ID`")
	flags.StringVar(&scope.SHA256, "sha256", "", "the file's `hash`")
	flags.TextVar(&scope.Source, "source", netip.Addr{}, "the alert's source `address`")
	flags.TextVar(&scope.Destination, "destination", netip.Addr{}, "the alert's destination `address`")
	flags.StringVar(&note, "note", "", "say why, for those who come after")
	command.MarkFlagsMutuallyExclusive("path", "paths")
	return command
}

// likelySlips are no errors, since a plugin may have other classes, and a request may hold a *.
func likelySlips(scope suppress.Scope) (doubts []string) {
	if strings.Contains(scope.Site, "*") || !scope.Pattern && strings.Contains(scope.Path, "*") {
		doubts = append(doubts, "a * stands for itself, except in --paths")
	}
	if scope.Field == "" {
		return doubts
	}
	place, _, _ := strings.Cut(scope.Field, ":")
	if known, ok := plugin.Place_value["PLACE_"+strings.ToUpper(place)]; !ok || fields.PlaceName(plugin.Place(known)) != place {
		doubts = append(doubts, "a field begins with its place, as in query:q, body:text or header:referer")
	}
	var classes []string
	for _, threat := range payload.Threats() {
		classes = append(classes, threat.Class)
	}
	if !slices.Contains(classes, scope.Class) {
		doubts = append(doubts, "the built-in classes are "+strings.Join(classes, ", "))
	}
	return doubts
}

func suppressListCommand(s *settings) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "list", Short: "List the suppressions", Args: cobra.NoArgs,
		RunE: withStore(s, func(store suppress.Store, out io.Writer, _ []string) error {
			set, err := store.Load()
			switch {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(out).Encode(append([]suppress.Suppression{}, set.All...))
			case set.Empty():
				_, err = fmt.Fprintf(out, "There are no suppressions in %s.\n", subject.Printable(string(store)))
				return err
			}
			table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tADDED\tSILENCES\tNOTE")
			for _, one := range set.All {
				fmt.Fprintln(table, strings.Join([]string{
					one.ID, one.Added.Local().Format(time.DateOnly), subject.Printable(one.String()), subject.Printable(one.Note),
				}, "\t"))
			}
			return table.Flush()
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	return command
}

func suppressRemoveCommand(s *settings) *cobra.Command {
	var keepExamples bool
	command := &cobra.Command{
		Use: "remove ID...", Aliases: []string{"undo"}, Short: "Undo suppressions", Args: cobra.MinimumNArgs(1),
		RunE: withStore(s, func(store suppress.Store, out io.Writer, ids []string) error {
			removed, err := store.Remove(ids, keepExamples)
			if err == nil {
				printSuppressions(out, "Removed", removed)
			}
			return err
		}),
	}
	command.Flags().BoolVar(&keepExamples, "keep-examples", false, "keep their examples, as when a model has learnt them")
	return command
}
