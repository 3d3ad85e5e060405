package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"weir/reassembly/synth"
)

// A carrier writes the nth session of a capture, which moves one file.
type carrier func(out *synth.Writer, n uint32, content []byte)

// smallFile is the size of each file in a capture of small transfers.
const smallFile = 20_000

// protocolsCommand times each protocol on many small transfers, and on one large one.
func protocolsCommand(args []string) error {
	flags := flag.NewFlagSet("weir-bench protocols", flag.ExitOnError)
	weir := flags.String("weir", "bin/weir", "the weir `program`")
	suricata := flags.String("suricata", "suricata", "the Suricata `program`, or nothing to time weir alone")
	runs := flags.Int("runs", 3, "how many times to run each")
	large := flags.Int("size", 1000, "the size of the large file in `MB`, or 0 for none")
	sessions := flags.Int("sessions", 10000, "how many small files of 20 kB are sent, or 0 for none")
	scratch := flags.String("scratch", os.TempDir(), "the `folder` for generated captures and for logs")
	keep := flags.Bool("keep", false, "leave the captures in the scratch folder")
	all := append(slices.Sorted(maps.Keys(carriers)), "tls")
	flags.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: weir-bench protocols [flags] [PROTOCOL...]\n\nProtocols:", strings.Join(all, " "))
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // It exits on an error.
	names, err := chosen(flags.Args(), all)
	if err != nil {
		return err
	}
	if *runs < 1 || *large < 0 || *sessions < 0 {
		return errors.New("-runs must be at least 1, and -size and -sessions at least 0")
	}
	folder, err := os.MkdirTemp(*scratch, "weir-bench-")
	if err != nil {
		return err
	}
	if !*keep {
		defer os.RemoveAll(folder)
	}
	engines, err := newEngines(*weir, *suricata, folder)
	if err != nil {
		return err
	}
	empty := filepath.Join(folder, "empty.pcap")
	if err := errors.Join(generate(empty, 1, workloads[0]), os.WriteFile(filepath.Join(folder, "suricata.yaml"), carriersConfig(), 0o600)); err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "protocol\tfiles\tengine\tseconds\tagainst weir\tpeak memory\tfileinfo")
	for _, name := range names {
		for _, load := range [...]struct{ count, size int }{{*sessions, smallFile}, {1, *large * 1e6}} {
			if load.count*load.size == 0 {
				continue
			}
			capture := filepath.Join(folder, fmt.Sprintf("%s-%d.pcap", name, load.count))
			fmt.Fprintln(os.Stderr, "timing", filepath.Base(capture))
			rivals := engines
			if name == "tls" {
				rivals, err = generateTLSTransfers(*weir, capture, load.count, load.size)
			} else {
				err = generateTransfers(capture, carriers[name], load.count, load.size)
			}
			if err != nil {
				return err
			}
			timings, err := race(rivals, capture, empty, filepath.Join(folder, "logs"), *runs)
			if err != nil {
				return err
			}
			for i, t := range timings {
				fmt.Fprintf(table, "%s\t%d x %s\t%s\t%.2f\t%s\t%s\t%d\n", name, load.count, humanize.Bytes(uint64(load.size)), rivals[i].name,
					t.net.Seconds(), ratio(t.net, timings[0].net), humanize.Bytes(t.peakMemory), t.events["fileinfo"])
			}
			if !*keep {
				_ = os.Remove(capture) // to make room; the folder is removed in any case
			}
		}
	}
	return nil
}

// carriersConfig has Suricata log these protocols too, and hash the files in them.
func carriersConfig() []byte {
	const parsers = "  protocols:\n    ftp: {enabled: true}\n    http2: {enabled: true}\n    tftp: {enabled: true}\n    smb: {enabled: true}\n" +
		"    smtp: {enabled: true, mime: {decode-mime: true, decode-base64: true, decode-quoted-printable: true}}\n"
	config := bytes.Replace(suricataConfig, []byte("  protocols:\n"), []byte(parsers), 1)
	return bytes.Replace(config, []byte("types: ["), []byte("types: [ftp, tftp, smtp, smb, "), 1)
}

// generateTransfers writes count sessions, each with a different file of random bytes.
func generateTransfers(path string, carry carrier, count, size int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, random, content := synth.NewWriter(file), rand.NewChaCha8([32]byte{}), make([]byte, size)
	for n := range uint32(count) {
		_, _ = random.Read(content)
		// Random bytes would now and then begin as a program or an archive does.
		copy(content, "\x00\x00")
		carry(out, n+1, content)
	}
	return errors.Join(out.Flush(), file.Close())
}
