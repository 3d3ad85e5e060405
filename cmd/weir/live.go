package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"weir/sensor/config"
	"weir/sensor/daemon"
)

const signalHelp = `SIGHUP reopens the logs, SIGUSR2 reloads hash lists, rules and models, and SIGINT or SIGTERM
writes what is pending and a summary.`

func liveCommand(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "live -i INTERFACE [FILTER]",
		Short: "Judge the traffic on network interfaces",
		Long: `Captures from a span port, a tap or any other interface, and sends nothing. Appends events to
eve.json. FILTER is a tcpdump expression.

` + signalHelp,
		Example: `  sudo weir live -i eth1 -l /var/log/weir
  sudo weir live -i tap0 -i tap1 not host 10.0.0.9
  sudo weir live -i lo --output stdout | jq .`,
	}
	flags := command.Flags()
	interfaces := flags.StringSliceP("interface", "i", nil, "capture on this `interface`, or on any (repeatable)")
	s.override(command, "interface", func(c *config.Config) { c.Live.Interfaces = *interfaces })
	filter := flags.String("filter", "", "capture only what this tcpdump `expression` matches")
	s.override(command, "filter", func(c *config.Config) { c.Live.Filter = *filter })
	run := s.addDaemonFlags(command)
	command.RunE = func(_ *cobra.Command, words []string) error {
		if len(words) > 0 {
			if flags.Changed("filter") {
				return fmt.Errorf("%q stands beside --filter; put the whole expression in quotes", words[0])
			}
			_ = flags.Set("filter", strings.Join(words, " "))
		}
		relaxTimers()
		return run(false)
	}
	return command
}

// addDaemonFlags adds what live and inline share, and returns the function that runs either.
func (s *settings) addDaemonFlags(command *cobra.Command) func(inline bool) error {
	s.addSensorFlags(command)
	s.addText(command, "output", "send events to this `kind` of place: file, stdout, unix-stream, unix-dgram or syslog (default file)", func(c *config.Config) *string { return &c.Output.To })
	s.addText(command, "output-socket", "the `path` of that Unix socket", func(c *config.Config) *string { return &c.Output.Socket })
	s.addText(command, "metrics", "serve Prometheus metrics at this `address`, or off (default "+config.DefaultMetrics+")", func(c *config.Config) *string { return &c.Live.Metrics })
	s.addText(command, "user", "once capture is open, run as this `user`", func(c *config.Config) *string { return &c.Live.User })
	s.addText(command, "pidfile", "write the process ID to this `file`", func(c *config.Config) *string { return &c.Live.PIDFile })
	profile := command.Flags().String("cpu-profile", "", "write a Go processor profile to this `file`")

	return func(inline bool) error {
		c, err := s.load()
		if err != nil {
			return err
		}
		if *profile != "" {
			stop, err := startProfile(*profile)
			if err != nil {
				return err
			}
			defer stop()
		}
		paceCollector(c, int64(c.Output.Buffer))
		sensor := &daemon.Daemon{Config: c, Load: s.load, ConfigPath: s.path, Inline: inline, Stdout: command.OutOrStdout(), Stderr: command.ErrOrStderr()}
		return sensor.Run(command.Context())
	}
}
