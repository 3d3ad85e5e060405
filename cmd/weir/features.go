package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"weir/detectors/payload/export"
	"weir/reassembly/http1"
	"weir/reassembly/subject"
	"weir/sensor/pipeline"
)

func featuresCommand() *cobra.Command {
	var captures []string
	var options export.Options
	command := &cobra.Command{
		Use:   "features [FILE...]",
		Short: "Export request fields and their features for training",
		Long: `Reads labelled JSON Lines or CSV (zstd-compressed if named *.zst) and writes the fields
and features that the web attack detector sees, as JSON Lines. A row has a label (0 or 1)
and either text (one value) or raw_b64 (an HTTP request). docs/training.md has the details.`,
		Example: `  weir features labelled.csv > features.jsonl
  weir features --benign-capture monday.pcap > features.jsonl`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths)+len(captures) == 0 {
				return errors.New("name a labelled file or a --benign-capture")
			}
			out := bufio.NewWriterSize(command.OutOrStdout(), 1<<16)
			w, err := export.NewWriter(out, options)
			if err != nil {
				return err
			}
			for _, path := range paths {
				if err := readTable(path, func(table io.Reader) error { return w.Samples(table, http1.ParseStored) }); err != nil {
					return err
				}
			}
			if len(captures) > 0 {
				if err := exportCaptures(command, w, captures); err != nil {
					return err
				}
			}
			return out.Flush()
		},
	}
	command.Flags().StringArrayVar(&captures, "benign-capture", nil, "a capture `FILE` or folder whose requests are all benign; may be repeated")
	command.Flags().BoolVar(&options.Plain, "plain", false, "also export plain words and numbers, which the detector skips")
	command.Flags().BoolVar(&options.Scores, "scores", false, "add each value's score under the built-in forest")
	command.Flags().StringVar(&options.Bundle, "bundle", "", "add each value's score under the forest in `FOLDER`")
	command.AddCommand(headerFeaturesCommand(), pdfFeaturesCommand(), opcodeFeaturesCommand(), behaviourFeaturesCommand())
	return command
}

func exportCaptures(command *cobra.Command, w *export.Writer, paths []string) error {
	var failed error
	err := pipeline.Requests(command.Context(), paths, warningsOf(command), func(request *subject.Request) {
		failed = cmp.Or(failed, w.Request(request, export.Labels{}))
	})
	return cmp.Or(err, failed)
}
