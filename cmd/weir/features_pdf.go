package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"weir/detectors/bundle"
	"weir/detectors/pdf"
)

func pdfFeaturesCommand() *cobra.Command {
	var folder string
	command := &cobra.Command{
		Use:   "pdf PATH...",
		Short: "Export the features of PDF files",
		Long: `Writes a JSON line for each PDF among the files and under the folders given: its features,
its structural findings and the model's score. docs/pdf.md has the details.`,
		Example: `  weir features pdf invoice.pdf
  weir features pdf --bundle my-model documents/ > features.jsonl`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			model, err := pdf.Load(bundle.Folder(folder, pdf.Embedded()))
			if err != nil {
				return err
			}
			lines := json.NewEncoder(command.OutOrStdout())
			return readFiles(paths, func(path string, content []byte) error {
				if !pdf.Is(content) {
					return nil
				}
				return lines.Encode(model.Describe(path, content))
			})
		},
	}
	command.Flags().StringVar(&folder, "bundle", "", "score with the model in `FOLDER`")
	return command
}
