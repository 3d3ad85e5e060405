package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"weir/sensor/config"
	"weir/sensor/live/lab"
)

// gauges are what must not grow. A rise by a share, and by slack beside it, is taken for noise.
// Resident memory follows the collector's cycles, so the live heap shows a slow leak best.
var gauges = [...]struct {
	name         string
	share, slack float64
}{
	{"Pss MB", 0.1, 0}, {"sensor MB", 0.1, 4}, {"its live heap", 0.04, 1}, {"detectors MB", 0.1, 4},
	{"processes", 0, 0}, {"threads", 0.1, 2}, {"descriptors", 0, 4}, {"goroutines", 0, 6}, {"open flows", 0.1, 50},
}

// footprint has a value for each gauge.
type footprint [len(gauges)]float64

// measure counts all memory in Pss. The other columns leave out the ring and the programs' code, which would hide a slow rise.
func measure(host *lab.Host, job *lab.Job) (footprint, error) {
	page, err := host.Get("http://" + config.DefaultMetrics + "/metrics")
	metric := func(name string) (value float64) {
		_, rest, _ := bytes.Cut(page, []byte("\n"+name+" "))
		if _, missing := fmt.Sscan(string(rest), &value); err == nil && missing != nil {
			err = fmt.Errorf("the metrics lack %s", name)
		}
		return value
	}
	entries := func(pid int, folder string) float64 {
		list, _ := os.ReadDir(fmt.Sprintf("/proc/%d/%s", pid, folder)) // the process may just have ended
		return float64(len(list))
	}
	var memory [2]float64 // of the sensor, and of the rest
	var pss, threads, descriptors float64
	processes := family(job.Process.Pid)
	for i, pid := range processes {
		memory[min(i, 1)] += float64(procSize(pid, "status", "RssAnon:")) / 1e6
		pss += float64(procSize(pid, "smaps_rollup", "\nPss:")) / 1e6
		threads, descriptors = threads+entries(pid, "task"), descriptors+entries(pid, "fd")
	}
	now := footprint{
		pss, memory[0], metric("go_gc_heap_live_bytes") / 1e6, memory[1],
		float64(len(processes)), threads, descriptors, metric("go_goroutines"), metric("weir_active_flows"),
	}
	return now, err
}

func medians(samples []footprint) (middle footprint) {
	values := make([]float64, len(samples))
	for gauge := range middle {
		for i := range samples {
			values[i] = samples[i][gauge]
		}
		slices.Sort(values)
		middle[gauge] = values[(len(values)-1)/2]
	}
	return middle
}

func printHeading(out io.Writer) {
	fmt.Fprintf(out, "%-8s %-8s", "until", "phase")
	for _, g := range gauges {
		fmt.Fprint(out, "  ", g.name)
	}
	fmt.Fprintln(out)
}

// printInterval prints the last.
func printInterval(out io.Writer, elapsed time.Duration, intervals []footprint) {
	last, phase := len(intervals)-1, "warm-up"
	if last >= reloadsFrom {
		phase = "reloads"
	} else if last >= calmFrom {
		phase = "calm"
	}
	fmt.Fprintf(out, "%-8v %-8s", elapsed.Round(time.Second), phase)
	printFootprint(out, intervals[last], "%*.0f")
}

func printFootprint(out io.Writer, f footprint, format string) {
	for i, g := range gauges {
		fmt.Fprintf(out, format, 2+len(g.name), f[i])
	}
	fmt.Fprintln(out)
}

// judgeGrowth compares the first three intervals of each phase after the warm-up with its last three.
func judgeGrowth(out io.Writer, intervals []footprint) (err error) {
	printHeading(out)
	for _, phase := range []struct {
		name      string
		intervals []footprint
		noise     float64
	}{
		{"calm", intervals[calmFrom:reloadsFrom], 1},
		// The first reloads enlarge the heap once, and a collection may fall when two sets of models are loaded.
		{"reloads", intervals[reloadsFrom+1:], 2},
	} {
		first, last := medians(phase.intervals[:3]), medians(phase.intervals[len(phase.intervals)-3:])
		var change footprint
		for i, g := range gauges {
			if change[i] = last[i] - first[i]; change[i] > phase.noise*(first[i]*g.share+g.slack) {
				err = errors.Join(err, fmt.Errorf("%s grew from %.0f to %.0f in the phase %q", g.name, first[i], last[i], phase.name))
			}
		}
		fmt.Fprintf(out, "%-8s %-8s", "change", phase.name)
		printFootprint(out, change, "%+*.1f")
	}
	return err
}
