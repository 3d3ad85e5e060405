package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"weir/rules/suppress"
	"weir/sensor/console"
	"weir/sensor/console/index"
)

const defaultConsole = "127.0.0.1:8470"

func consoleCommand(s *settings) *cobra.Command {
	var address string
	command := &cobra.Command{
		Use:   "console [DIR...]",
		Short: "Look at the alerts in a browser, as they come",
		Long: `Serves the logs in a folder, by default the log folder, and follows them as they grow.
Open the link that it prints. It listens on loopback only, and the link holds a token that
is new each time.`,
		Example: `  weir console logs
  weir console /var/log/suricata enriched --listen 127.0.0.1:9000`,
		RunE: func(command *cobra.Command, paths []string) error {
			logs, _, err := openLogs(command, s, paths)
			if err != nil {
				return err
			}
			defer logs.Index.Close()
			server, err := console.Listen(address, logs)
			if errors.Is(err, syscall.EADDRINUSE) && !command.Flags().Changed("listen") {
				server, err = console.Listen("127.0.0.1:0", logs)
			}
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(command.Context())
			defer stop()
			fmt.Fprintf(command.OutOrStdout(), "The console is at %s\nPress Ctrl-C to stop it.\n", server.Link())
			return server.Serve(ctx)
		},
	}
	s.addFleetFlags(command)
	command.Flags().Bool("stream", false, "read the fleet's stream at the setting fleet.url, which keeps a password off the command line")
	command.Flags().StringVar(&address, "listen", defaultConsole, "serve at this loopback `address`; port 0 takes a free one")
	return command
}

// openLogs opens log folders or files, or else the log folder, and returns their absolute paths.
// Nothing is read yet.
func openLogs(command *cobra.Command, s *settings, paths []string) (logs *console.Logs, absolute []string, err error) {
	c, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	warn := warningsOf(command)
	logs = &console.Logs{Store: suppress.Store(c.Suppressions)}
	if logs.Suppressions, err = suppress.Watch(logs.Store, warn); err != nil {
		return nil, nil, err
	}
	var sources []index.Source
	if asked, _ := command.Flags().GetBool("stream"); asked || command.Flags().Changed("nats") {
		stream, err := openStream(command.Context(), &c.Fleet, warn)
		if err != nil {
			return nil, nil, err
		}
		sources, absolute = append(sources, stream), append(absolute, c.Fleet.URL.String())
	} else if len(paths) == 0 {
		paths = []string{c.LogDir}
	}
	for _, path := range paths {
		more, err := index.Files(path, warn)
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil {
			return nil, nil, err
		}
		sources, absolute = append(sources, more...), append(absolute, path)
	}
	logs.Index, logs.Title = index.New(sources...), strings.Join(absolute, ", ")
	return logs, absolute, nil
}
