package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"weir/sensor/capture"
	"weir/sensor/fleet"
	"weir/sensor/pipeline"
	"weir/sensor/summary"
)

// exitInterrupted is what shells report after Ctrl-C.
const exitInterrupted exitStatus = 130

func replayCommand(s *settings) *cobra.Command {
	var profile, state string
	command := &cobra.Command{
		Use:   "replay CAPTURE...",
		Short: "Judge the traffic in capture files",
		Long: `Reads pcap and pcapng files (plain, gzip or zstd), folders of them, or - for standard
input. Appends events to eve.json and prints a summary. Exits 0 whether or not it alerts.`,
		Example: `  weir replay traffic.pcap
  weir replay captures/ -l logs --hashes malware.sha256 --store alerts
  tcpdump -U -w - -i eth0 | weir replay -`,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) == 0 || slices.Contains(paths, capture.StandardInput) && term.IsTerminal(int(os.Stdin.Fd())) {
				return errors.New("name a capture file, a folder, or - with a capture piped in (see weir replay --help)")
			}
			if relaxTimers(); profile != "" {
				stop, err := startProfile(profile)
				if err != nil {
					return err
				}
				defer stop()
			}
			return replay(command, s, paths, state)
		},
	}
	s.addSensorFlags(command)
	command.Flags().StringVar(&state, "behaviour-state", "", "carry what is learnt of hosts from one replay to the next in this `file`")
	command.Flags().StringVar(&profile, "cpu-profile", "", "write a Go processor profile to this `file`")
	return command
}

func replay(command *cobra.Command, s *settings, paths []string, state string) (err error) {
	start, console := time.Now(), &summary.Console{Out: command.ErrOrStderr()}
	run := &pipeline.Replay{State: state, Warn: console.Warn}
	if run.Config, err = s.load(); err != nil {
		return err
	}
	var skipped []string
	if run.Sources, skipped, err = capture.Find(paths); err != nil {
		return err
	}
	if len(skipped) > 0 {
		console.Warn(fmt.Sprintf("skipped %s, such as %s: %v", english.Plural(len(skipped), "file", ""), skipped[0], capture.ErrNotCapture))
	}
	// A replay keeps the lists, rules and models that it began with.
	member, err := fleet.Join(command.Context(), run.Config, fleet.Replay, func() {}, console.Warn)
	if err != nil {
		return err
	}
	defer member.Close(command.Context())
	run.Tee = member.Tee
	if run.Judges, err = member.OpenJudges(command.Context(), run.Config, console.Warn); err != nil {
		return err
	}
	defer run.Judges.Close()
	if !run.Judges.Inspector.ReadsFields() {
		console.Warn(errNoFieldDetector.Error())
	}
	paceCollector(run.Config, 0)

	ctx, stop := untilSignal(command.Context())
	defer stop()
	stopProgress := func() {}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		stopProgress = console.ShowProgress(&run.Progress, capture.TotalSize(run.Sources))
	}
	report, err := run.Run(ctx)
	if stopProgress(); err != nil {
		return err
	}
	member.Close(command.Context())
	summary.Print(command.OutOrStdout(), summary.Run{
		Judges: run.Judges, Captures: len(run.Sources), Events: filepath.Join(run.Config.LogDir, "eve.json"), Elapsed: time.Since(start),
	}, report)
	member.Counts().Summarise(command.OutOrStdout())
	if ctx.Err() != nil {
		console.Warn("interrupted; the rest of the input was not read")
		return exitInterrupted
	}
	return nil
}
