package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"weir/detectors/opcode"
	"weir/detectors/opcode/export"
)

func opcodeFeaturesCommand() *cobra.Command {
	var options export.Options
	var units []string
	var vocabulary string
	command := &cobra.Command{
		Use:   "opcodes PATH...",
		Short: "Export the instruction n-grams of PE files",
		Long: `Disassembles x86 and x86-64 PE files, in folders too, and writes a JSON line for each:
the counts of its commonest 1- to 4-grams of mnemonics and of instruction bytes, with the
totals that make them frequencies. docs/opcodes.md has the details.`,
		Example: `  weir features opcodes program.exe
  weir features opcodes --method follow --units mnemonics samples/ > features.jsonl`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			for _, unit := range units {
				options.Units = append(options.Units, opcode.Unit(unit))
			}
			if vocabulary != "" {
				text, err := os.ReadFile(vocabulary)
				if err != nil {
					return err
				}
				if options.Vocabulary, err = opcode.ParseVocabulary(text); err != nil {
					return fmt.Errorf("%s: %w", vocabulary, err)
				}
			}
			return export.Write(command.OutOrStdout(), paths, options)
		},
	}
	flags := command.Flags()
	flags.StringVar((*string)(&options.Method), "method", string(opcode.Sweep), "how to find instructions: sweep or follow")
	flags.StringSliceVar(&units, "units", []string{string(opcode.Mnemonics), string(opcode.Bytes)}, "what the n-grams are made of")
	flags.IntVar(&options.Top, "top", 1000, "the most n-grams of each unit and length to write for a file")
	flags.StringVar(&vocabulary, "vocabulary", "", "write the columns that this `FILE` from a bundle lists, by its method")
	flags.BoolVar(&options.Family, "family", false, "with --vocabulary, write the columns as the family model sees them")
	for _, flag := range []string{"method", "units", "top"} {
		command.MarkFlagsMutuallyExclusive("vocabulary", flag)
	}
	return command
}
