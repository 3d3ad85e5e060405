package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"weir/sensor/config"
	"weir/sensor/live"
)

func inlineCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "inline INTERFACE_A INTERFACE_B",
		Short: "Forward between two interfaces, and block",
		Long: `Joins two interfaces as a wire would. Blocks listed files and what drop rules match, and with
--block-models what the models alert on. While the sensor is away or overloaded the kernel
forwards in its place, also after weir has ended, until --detach.

` + signalHelp,
		Example: `  sudo weir inline eth1 eth2 -l /var/log/weir --hashes malware.sha256
  sudo weir inline eth1 eth2 --block-models --fail-closed
  sudo weir inline --detach eth1 eth2`,
	}
	flags := command.Flags()
	blockModels := flags.Bool("block-models", false, "also block what only a model alerts on")
	s.override(command, "block-models", func(c *config.Config) { c.Inline.BlockModels = *blockModels })
	failClosed := flags.Bool("fail-closed", false, "stop the traffic that cannot be inspected, also while weir is not running")
	s.override(command, "fail-closed", func(c *config.Config) { c.Inline.FailClosed = *failClosed })
	detach := flags.Bool("detach", false, "only take weir's forwarding off the interfaces")
	run := s.addDaemonFlags(command)
	command.RunE = func(_ *cobra.Command, interfaces []string) error {
		if *detach && len(interfaces) > 0 {
			return detachFrom(command, interfaces)
		}
		if len(interfaces) == 0 && !*detach {
			c, err := s.load()
			if err != nil {
				return err
			}
			interfaces = c.Live.Interfaces
		}
		if len(interfaces) != 2 {
			return errors.New("name the two interfaces to forward between, here or in live.interfaces (see weir inline --help)")
		}
		s.overrides = append(s.overrides, func(c *config.Config) { c.Live.Interfaces = interfaces })
		return run(true)
	}
	return command
}

func detachFrom(command *cobra.Command, interfaces []string) error {
	detached, err := live.Detach(interfaces)
	if len(detached) > 0 {
		fmt.Fprintf(command.OutOrStdout(), "Took weir's forwarding off %s.\n", strings.Join(detached, " and "))
	} else if err == nil {
		fmt.Fprintf(command.OutOrStdout(), "weir has no forwarding on %s.\n", strings.Join(interfaces, " or "))
	}
	return err
}
