// Command weir-bench times weir beside Suricata on the same captures, or on the same live traffic.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

func main() {
	run := beside
	commands := map[string]func(args []string) error{"commands": commandsCommand, "protocols": protocolsCommand, "stress": stressCommand}
	if len(os.Args) > 1 && commands[os.Args[1]] != nil {
		run = func() error { return commands[os.Args[1]](os.Args[2:]) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "weir-bench:", err)
		os.Exit(2)
	}
}

// beside measures weir beside Suricata.
func beside() error {
	weir := flag.String("weir", "bin/weir", "the weir `program`")
	suricata := flag.String("suricata", "suricata", "the Suricata `program`, or nothing to time weir alone")
	runs := flag.Int("runs", 3, "how many times to run each")
	megabytes := flag.Int("size", 300, "the size of each generated capture, in `MB`")
	scratch := flag.String("scratch", os.TempDir(), "the `folder` for generated captures and for logs")
	live := flag.String("live", "", "as root, measure `what` on the wire instead: rates, alerts, inline, several with commas, all of those, or soak")
	duration := flag.Duration("duration", 30*time.Minute, "how long -live soak lasts")
	rate := flag.Float64("rate", 0, "with -live, skip the search for the highest rate, and compare processor time or soak at so many `Mbit/s`")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: weir-bench [flags] [CAPTURE...]\n       weir-bench commands [flags]\n       weir-bench protocols [flags]\n       weir-bench stress [flags]\n\nWithout captures, it generates three workloads: web, files and mixed.")
		flag.PrintDefaults()
	}
	flag.Parse()
	folder, err := os.MkdirTemp(*scratch, "weir-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	switch {
	case *runs < 1 || *megabytes < 1:
		return errors.New("-runs and -size must be at least 1")
	case *live != "" && flag.NArg() > 0:
		return errors.New("-live sends only the traffic that it generates, never a capture")
	case *live != "":
		return (&liveBench{weir: *weir, suricata: *suricata, folder: folder, size: *megabytes * 1e6, rate: *rate * 1e6, duration: *duration, out: os.Stdout}).run(*live)
	}
	return replays(*weir, *suricata, folder, flag.Args(), *runs, *megabytes)
}

func replays(weir, suricata, folder string, captures []string, runs, megabytes int) error {
	engines, err := newEngines(weir, suricata, folder)
	if err != nil {
		return err
	}
	empty := filepath.Join(folder, "empty.pcap")
	if err := generate(empty, 1, workloads[0]); err != nil {
		return err
	}
	if len(captures) == 0 {
		for _, w := range workloads {
			captures = append(captures, filepath.Join(folder, w.name+".pcap"))
			if err := generate(captures[len(captures)-1], megabytes*1e6, w); err != nil {
				return err
			}
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "capture\tengine\tseconds\tstart-up\tagainst weir\tpeak Pss\tsummed peak RSS\thttp\tfileinfo\tflow\talert")
	for _, capture := range captures {
		fmt.Fprintln(os.Stderr, "timing", filepath.Base(capture))
		timings, err := race(engines, capture, empty, filepath.Join(folder, "logs"), runs)
		if err != nil {
			return err
		}
		for i, t := range timings {
			fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f\t%s\t%s\t%s\t%d\t%d\t%d\t%d\n", filepath.Base(capture), engines[i].name,
				t.net.Seconds(), t.startUp.Seconds(), ratio(t.net, timings[0].net), humanize.Bytes(t.peakMemory), humanize.Bytes(t.summedPeaks),
				t.events["http"], t.events["fileinfo"], t.events["flow"], t.events["alert"])
		}
		least, err := floor(capture, timings[0].events[fileBytes], runs)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\treading and hashing alone\t%.3f\t\t%.2fx\t\t\t\t\t\t\n", filepath.Base(capture), least.Seconds(), float64(least)/float64(timings[0].net))
	}
	return nil
}

// ratio declines to compare times that are lost in the noise of starting.
func ratio(theirs, ours time.Duration) string {
	if min(theirs, ours) < 50*time.Millisecond {
		return "too short"
	}
	return fmt.Sprintf("%.1fx", float64(theirs)/float64(ours))
}

// chosen returns the names that were asked for, or else all.
func chosen(names, all []string) ([]string, error) {
	if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(all, name) }); i >= 0 {
		return nil, fmt.Errorf("%q is not one of %s", names[i], strings.Join(all, ", "))
	}
	if len(names) == 0 {
		return all, nil
	}
	return names, nil
}
