package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"weir/detectors/bundle"
	"weir/detectors/codebert"
	"weir/detectors/ember"
	"weir/detectors/family"
	"weir/detectors/header"
	"weir/detectors/opcode"
	"weir/detectors/payload"
	"weir/detectors/pdf"
	"weir/sensor/config"
)

func modelsCommand(load func() (*config.Config, error)) *cobra.Command {
	models := &cobra.Command{
		Use:   "models [BUNDLE...]",
		Short: "List model bundles with their thresholds and measured rates, or pull a model",
		Long:  "Checks and lists the given bundle folders or, with none, the bundles that the configuration selects.",
		Example: `  weir models
  weir models -c weir.yaml
  weir models my-bundle
  weir models pull ember2024`,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) > 0 {
				return listFolders(command.OutOrStdout(), paths)
			}
			c, err := load()
			if err != nil {
				return err
			}
			return listConfigured(command.OutOrStdout(), &c.Detectors)
		},
	}
	models.AddCommand(pullCommand(load))
	return models
}

func listFolders(out io.Writer, paths []string) (err error) {
	for i := 0; i < len(paths) && err == nil; i++ {
		if path := paths[i]; ember.Installed(path) && (strings.Contains(path, ".model") || isFolder(path)) {
			err = listEmber(out, path)
		} else {
			err = listBundle(out, os.DirFS(path), path)
		}
	}
	return err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func listConfigured(out io.Writer, d *config.Detectors) error {
	for _, model := range []struct {
		path     string
		embedded fs.FS
	}{
		{d.Payload.Bundle, payload.Embedded()}, {d.CodeBERT.Bundle, codebert.Embedded()},
		{d.Files.Header.Bundle, header.Embedded()}, {d.Files.Opcode.Bundle, opcode.Embedded()},
		{d.Files.Family.Bundle, family.Embedded()}, {d.Files.PDF.Bundle, pdf.Embedded()},
	} {
		if err := listBundle(out, bundle.Folder(model.path, model.embedded), cmp.Or(model.path, "built in")); err != nil {
			return err
		}
	}
	if d.Files.Ember.Bundle == "" && !ember.Installed(emberFolder(d)) {
		_, err := fmt.Fprintln(out, ember.Name, "is not installed: weir models pull ember2024")
		return err
	}
	return listEmber(out, emberFolder(d))
}

func emberFolder(d *config.Detectors) string {
	return cmp.Or(d.Files.Ember.Bundle, config.PulledEmber())
}

func listBundle(out io.Writer, files fs.FS, where string) error {
	b, err := bundle.Inspect(files)
	if err == nil {
		err = b.Verify()
	}
	if err != nil {
		return fmt.Errorf("bundle %s: %w", where, err)
	}
	return b.Summarise(out, where)
}

func listEmber(out io.Writer, path string) error {
	model, err := ember.Open(path)
	if err != nil {
		return err
	}
	return model.Summarise(out, path)
}

func pullCommand(load func() (*config.Config, error)) *cobra.Command {
	var from string
	pull := &cobra.Command{
		Use:   "pull ember2024",
		Short: "Install EMBER2024, a further model for PE files",
		Long: `Downloads the model (3.8 MB, Apache-2.0) from its makers' page on Hugging Face, checks it against
a pinned SHA-256, and puts it where weir finds it from its next start: in the folder that the setting
detectors.files.ember.bundle names, or else among weir's data. HF_ENDPOINT names a mirror, and
HTTPS_PROXY a proxy.`,
		Example: `  weir models pull ember2024
  weir models pull ember2024 --from /media/usb/EMBER2024-benchmark-models`,
		RunE: func(command *cobra.Command, names []string) error {
			if len(names) != 1 || !strings.EqualFold(names[0], "ember2024") {
				return errors.New("the one model that can be pulled is ember2024: weir models pull ember2024")
			}
			c, err := load()
			if err != nil {
				return err
			}
			folder := emberFolder(&c.Detectors)
			if command.Flags().Changed("from") {
				err = ember.Import(from, folder)
			} else if err = ember.Pull(command.Context(), os.Getenv("HF_ENDPOINT"), folder); err != nil {
				err = fmt.Errorf("%w (a copy fetched elsewhere can be installed with --from)", err)
			}
			if err != nil {
				return err
			}
			return listEmber(command.OutOrStdout(), folder)
		},
	}
	pull.Flags().StringVar(&from, "from", "", "copy the models from this `PATH`, a folder or a file, and download nothing")
	return pull
}
