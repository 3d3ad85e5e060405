package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"weir/detectors/behaviour"
	"weir/detectors/codebert"
	"weir/detectors/files"
	"weir/detectors/payload"
	"weir/detectors/plugin"
	"weir/detectors/sandbox"
)

// detectorCommand is how the sensor starts itself again as a built-in detector.
func detectorCommand() *cobra.Command {
	var options codebert.Options
	var models, containers []string
	var memory uint64
	var learn time.Duration
	open := func(name string) (plugin.Detector, error) {
		switch name {
		case payload.Name:
			return payload.New(options.Bundle)
		case codebert.Name:
			return codebert.New(options)
		case behaviour.Name:
			return behaviour.New(learn), nil
		case files.Name:
			bundles := map[string]string{}
			for _, model := range models {
				name, folder, _ := strings.Cut(model, "=")
				bundles[name] = folder
			}
			return files.New(files.Options{Bundles: bundles, Open: containers})
		}
		return nil, fmt.Errorf("no built-in detector is named %s", name)
	}
	command := &cobra.Command{
		Use:    "detector NAME",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		Run: func(command *cobra.Command, args []string) {
			plugin.ServeConfined(func() (plugin.Detector, error) { return open(args[0]) }, func() {
				if options.Device == "cuda" {
					command.PrintErrln("not sandboxed: the GPU's driver opens devices and libraries as it goes")
				} else if err := sandbox.Enter(memory); err != nil {
					command.PrintErrln("only partly sandboxed:", err)
				}
			})
		},
	}
	command.Flags().StringVar(&options.Bundle, "bundle", "", "")
	command.Flags().StringVar(&options.Runtime, "runtime", "", "")
	command.Flags().StringVar(&options.Device, "device", "", "")
	command.Flags().StringArrayVar(&models, "model", nil, "")
	command.Flags().StringSliceVar(&containers, "open", nil, "")
	command.Flags().Uint64Var(&memory, "memory", 2<<30, "")
	command.Flags().DurationVar(&learn, "learn", 0, "")
	return command
}
