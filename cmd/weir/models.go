package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"weir/detectors/bundle"
	"weir/detectors/codebert"
	"weir/detectors/payload"
	"weir/sensor/config"
)

func modelsCommand(load func() (*config.Config, error)) *cobra.Command {
	return &cobra.Command{
		Use:   "models [BUNDLE...]",
		Short: "List model bundles with their thresholds and measured rates",
		Long:  "Checks and lists the given bundle folders or, with none, the bundles that the configuration selects.",
		Example: `  weir models
  weir models -c weir.yaml
  weir models my-bundle`,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) > 0 {
				return listBundles(command.OutOrStdout(), paths, nil)
			}
			c, err := load()
			if err != nil {
				return err
			}
			paths = []string{c.Detectors.Payload.Bundle, c.Detectors.CodeBERT.Bundle}
			return listBundles(command.OutOrStdout(), paths, []fs.FS{payload.Embedded(), codebert.Embedded()})
		},
	}
}

// listBundles summarises each folder, or the embedded bundle at the same position if its path is empty.
func listBundles(out io.Writer, paths []string, embedded []fs.FS) error {
	for i, path := range paths {
		files, where := os.DirFS(path), path
		if path == "" && i < len(embedded) {
			files, where = embedded[i], "built in"
		}
		b, err := bundle.Inspect(files)
		if err == nil {
			err = b.Verify()
		}
		if err != nil {
			return fmt.Errorf("bundle %s: %w", where, err)
		}
		if err := b.Summarise(out, where); err != nil {
			return err
		}
	}
	return nil
}
