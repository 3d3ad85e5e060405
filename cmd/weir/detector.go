package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"weir/detectors/codebert"
	"weir/detectors/payload"
	"weir/detectors/plugin"
)

// detectorCommand is how the sensor starts itself again as a built-in detector.
func detectorCommand() *cobra.Command {
	var options codebert.Options
	command := &cobra.Command{
		Use:    "detector NAME",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		Run: func(_ *cobra.Command, args []string) {
			plugin.ServeFunc(func() (plugin.Detector, error) {
				switch args[0] {
				case payload.Name:
					return payload.New(options.Bundle)
				case codebert.Name:
					return codebert.New(options)
				}
				return nil, fmt.Errorf("no built-in detector is named %s", args[0])
			})
		},
	}
	command.Flags().StringVar(&options.Bundle, "bundle", "", "")
	command.Flags().StringVar(&options.Runtime, "runtime", "", "")
	command.Flags().StringVar(&options.Device, "device", "", "")
	return command
}
