package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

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
			for _, root := range paths {
				if err := exportHeaders(w, root); err != nil {
					return err
				}
			}
			return w.Flush()
		},
	}
	command.Flags().StringArrayVar(&tables, "table", nil, "a CSV `FILE` of labelled header fields under pefile's names; may be repeated")
	return command
}

func exportHeaders(w *export.Writer, root string) error {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if err == nil {
			err = w.File(content)
		}
		if errors.Is(err, pe.ErrNotPE) {
			return nil
		}
		return err
	})
}
