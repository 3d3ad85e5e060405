package main

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"weir/sensor/config"
	"weir/sensor/console/index"
	"weir/sensor/fleet"
	"weir/sensor/fleet/events"
	"weir/sensor/fleet/link"
	"weir/sensor/fleet/policy"
)

// withFleet makes a command of run, which gets a connection.
func (s *settings) withFleet(command *cobra.Command, run func(c *config.Config, session *link.Session, args []string) error) *cobra.Command {
	s.addFleetFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		c, err := s.load()
		if err != nil {
			return err
		}
		session, err := link.Dial(command.Context(), &c.Fleet)
		if err != nil {
			return err
		}
		defer session.Close()
		return session.Explain(run(c, session, args))
	}
	return command
}

func fleetCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use: "fleet", Short: "Publish lists, rules and models to all sensors, and see the fleet's state", Args: cobra.NoArgs,
		RunE: showHelp,
	}
	command.AddCommand(publishCommand(s), listPublishedCommand(s), withdrawCommand(s), fleetStatusCommand(s), sendCommand(s))
	return command
}

func publishCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "publish KIND PATH",
		Short: "Hand a list, rules, suppressions or a model to all sensors",
		Long: `KIND is hashes, allow-hashes, rules, suppressions or model. PATH is a file, a folder of rules or
a bundle's folder. It is checked first, and takes the place of any item of the same kind and name.`,
		Example: `  weir fleet publish hashes malware.sha256 --nats nats://10.0.0.5
  weir fleet publish rules /etc/weir/rules --name et-open -c weir.yaml
  weir fleet publish model full-codebert/ --workers-only -c weir.yaml`,
		Args: cobra.ExactArgs(2),
	}
	name := command.Flags().String("name", "", "publish under this `name` (default: the path's, up to its first dot)")
	workersOnly := command.Flags().Bool("workers-only", false, "keep a transformer from the sensors")
	return s.withFleet(command, func(c *config.Config, session *link.Session, args []string) error {
		kind, err := policy.ParseKind(args[0])
		if err != nil {
			return err
		}
		draft, err := policy.NewDraft(kind, *name, args[1], *workersOnly)
		if err != nil {
			return err
		}
		defer draft.Close()
		if err := draft.Try(session, c, warningsOf(command)); err != nil {
			return err
		}
		replaced, err := draft.Publish(session)
		if note := ""; err == nil {
			if replaced {
				note = ", in the place of the one before"
			}
			sayLine(command.OutOrStdout(), "Published %s (%s)%s.", draft.Item, humanize.Bytes(uint64(draft.Size)), note)
		}
		return err
	})
}

func listPublishedCommand(s *settings) *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List what is published", Args: cobra.NoArgs}
	return s.withFleet(command, func(_ *config.Config, session *link.Session, _ []string) error {
		items, err := policy.List(session, warningsOf(command))
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "KIND\tNAME\tFOR\tSIZE\tPUBLISHED\tSHA-256")
		for _, item := range items {
			audience := "all"
			if item.WorkersOnly {
				audience = "workers"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.12s\n", item.Kind, item.Name, audience, humanize.Bytes(uint64(item.Size)), item.Published.Format(time.RFC3339), item.SHA256)
		}
		return table.Flush()
	})
}

func withdrawCommand(s *settings) *cobra.Command {
	command := &cobra.Command{Use: "withdraw KIND NAME", Short: "Take something that is published away from all sensors", Args: cobra.ExactArgs(2)}
	return s.withFleet(command, func(_ *config.Config, session *link.Session, args []string) error {
		kind, err := policy.ParseKind(args[0])
		if err == nil {
			err = policy.Withdraw(session, kind, args[1])
		}
		if err == nil {
			sayLine(command.OutOrStdout(), "Withdrew %s %s.", kind, args[1])
		}
		return err
	})
}

func fleetStatusCommand(s *settings) *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Show the workers, the queue and the stream of events", Args: cobra.NoArgs}
	return s.withFleet(command, func(_ *config.Config, session *link.Session, _ []string) error {
		return fleet.PrintStatus(command.OutOrStdout(), session)
	})
}

func sendCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "send",
		Short: "Send the events that a sensor has left in its spool",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			c, err := s.load()
			if err != nil {
				return err
			}
			counts, err := fleet.Send(command.Context(), c, warningsOf(command))
			if err != nil {
				return err
			}
			if counts.Summarise(command.OutOrStdout()); counts.Spooled() > 0 {
				return errors.New("not all events could be sent")
			}
			return nil
		},
	}
	s.addFleetFlags(command)
	s.addFolderFlag(command, "the sensor's log `folder` (default: the current one)")
	return command
}

// openStream returns the events of a whole fleet, for the console.
func openStream(ctx context.Context, c *config.Fleet, warn func(line string)) (index.Source, error) {
	l, err := link.Open(ctx, c, "the console shows no new events", warn)
	if err != nil {
		return nil, err
	}
	return events.NewReader(l), nil
}
