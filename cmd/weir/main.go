// Command weir is a network intrusion sensor.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"weir/reassembly/subject"
	"weir/sensor/config"
)

// The exit statuses, as clamscan's.
const (
	exitFound exitStatus = 1
	exitError exitStatus = 2
)

// exitStatus is an error that ends the program without a message.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

func main() {
	err := rootCommand().Execute()
	if status, silent := errors.AsType[exitStatus](err); silent {
		os.Exit(int(status))
	}
	if err != nil {
		message := err.Error()
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			message = strings.TrimPrefix(message, pathError.Op+" ")
		}
		fmt.Fprintln(os.Stderr, "weir:", subject.Printable(strings.Join(strings.Fields(config.Redact(message)), " ")))
		os.Exit(int(exitError))
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "A network intrusion sensor",
		Long: `weir rebuilds HTTP requests and transferred files from packets, judges them with
machine-learning detectors, hash lists and signatures, and writes Suricata's EVE events.`,
		Example: `  weir replay traffic.pcap -l logs
  sudo weir live -i eth1 -l logs
  weir scan --text "1' UNION SELECT password FROM users--"
  weir hashes import malware-hashes.csv`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, command.CommandPath())
	})
	s := newSettings(root)
	root.AddCommand(replayCommand(s), liveCommand(s), inlineCommand(s), scanCommand(s), behaviourCommand(s), reportCommand(s), consoleCommand(s), suppressCommand(s), enrichCommand(s), configCommand(s), hashesCommand(s.load), rulesCommand(s), modelsCommand(s.load), workerCommand(s), fleetCommand(s), featuresCommand(), detectorCommand())
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
