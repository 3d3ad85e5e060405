package main

import (
	"errors"

	"github.com/spf13/cobra"

	"weir/detectors/header/export"
	"weir/detectors/pe"
)

func headerFeaturesCommand() *cobra.Command {
	var tables []string
	command := &cobra.Command{
		Use:   "header [PATH...]",
		Short: "Export the header features of Windows executables",
		Long:  "Writes a CSV row for each PE file among the files and under the folders given, and for each row of a table.",
		Example: `  weir features header programs/ > benign.csv
  weir features header --table pe_headers_2022.csv.zst > table.csv`,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths)+len(tables) == 0 {
				return errors.New("name a file, a folder or a --table")
			}
			w := export.NewWriter(command.OutOrStdout())
			for _, table := range tables {
				if err := readTable(table, w.Table); err != nil {
					return err
				}
			}
			err := readFiles(paths, func(_ string, content []byte) error {
				if err := w.File(content); !errors.Is(err, pe.ErrNotPE) {
					return err
				}
				return nil
			})
			if err != nil {
				return err
			}
			return w.Flush()
		},
	}
	command.Flags().StringArrayVar(&tables, "table", nil, "a CSV `FILE` of labelled header fields under pefile's names; may be repeated")
	return command
}
