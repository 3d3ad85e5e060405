package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"weir/sensor/config"
	"weir/sensor/pipeline"
)

// scaling is the case that compares each workload with ten times as much of it.
const scaling = "scaling"

// stressBench runs a weir program under stress.
type stressBench struct {
	weir, folder string
	scale        float64
	budget       config.Size
	failed       bool
}

// stressCommand checks that hostile and extreme captures leave the sensor within its memory, and alert.
func stressCommand(args []string) (err error) {
	var b stressBench
	flags := flag.NewFlagSet("weir-bench stress", flag.ExitOnError)
	flags.StringVar(&b.weir, "weir", "bin/weir", "the weir `program`")
	flags.Float64Var(&b.scale, "scale", 1, "multiply the traffic by this `factor`; a flood must still fill -memory")
	mebibytes := flags.Int("memory", 128, "the sensor's budget in `MiB`; the open- cases and scaling keep the default")
	scratch := flags.String("scratch", os.TempDir(), "the `folder` for logs, and for the captures of scaling")
	var all []string
	for _, s := range stresses {
		all = append(all, s.name)
	}
	all = append(all, scaling)
	flags.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: weir-bench stress [flags] [CASE...]\n\nCases:", strings.Join(all, " "))
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // It exits on an error.
	names, err := chosen(flags.Args(), all)
	if err != nil {
		return err
	}
	if b.budget = config.Size(*mebibytes) << 20; !(0 < b.scale && b.scale <= 8) {
		return errors.New("-scale must be above 0 and at most 8")
	}
	if b.folder, err = os.MkdirTemp(*scratch, "weir-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.folder)
	if err = b.runStresses(names); err == nil && slices.Contains(names, scaling) {
		err = b.runScaling()
	}
	if err == nil && b.failed {
		return errors.New("not every case passed")
	}
	return err
}

func (b *stressBench) runStresses(names []string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	heading := "case\tseconds\tprocessor\tsensor's peak\tits bound\tall processes\tspooled\thealth.json\tneighbours\tresult\tcounted\n"
	for _, s := range stresses {
		if !slices.Contains(names, s.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "running", s.name)
		row, err := b.runStress(&s)
		if err != nil {
			return err
		}
		fmt.Fprintln(table, heading+row)
		heading = ""
	}
	return nil
}

// runStress pipes a capture into the sensor while it is being generated, and returns its row.
func (b *stressBench) runStress(s *stress) (row string, err error) {
	settings, logs := config.Default(), filepath.Join(b.folder, "logs")
	if !s.keepsAll {
		settings.Memory = b.budget
	}
	list, err := writeBlockList(b.folder)
	if err != nil {
		return "", err
	}
	command := exec.Command(b.weir, "replay", "-", "-l", logs, "--hashes", list, "--memory", strconv.FormatInt(int64(settings.Memory), 10))
	pipe, err := command.StdinPipe()
	if err != nil {
		return "", err
	}
	var logged string
	written := make(chan error, 1)
	go func() {
		var err error
		logged, err = s.write(pipe, max(int(float64(s.units)*b.scale), 2))
		written <- errors.Join(err, pipe.Close())
	}()
	took, peak, err := watchRun(command, logs)
	if err != nil {
		return "", err
	}
	if err := <-written; err != nil {
		return "", err
	}
	o, err := readOutcome(logs, logged)
	faults, bound := s.faults(o), uint64(pipeline.HeapLimit(settings))
	if peak.own > bound || s.keepsAll && peak.peakMemory > 1e9 {
		faults = append(faults, "too much memory")
	}
	var counted []string
	for _, name := range slices.Sorted(maps.Keys(o.counts)) {
		counted = append(counted, fmt.Sprint(name, " ", o.counts[name]))
	}
	return fmt.Sprintf("%s\t%.1f\t%.1f\t%d MB\t%d MB\t%d MB\t%s\t%s\t%d of %d\t%s\t%s", s.name, took.Seconds(), timeUsed(command).Seconds(),
		peak.own/1e6, bound/1e6, peak.peakMemory/1e6, humanize.Bytes(peak.spooled), humanize.Bytes(uint64(o.healthSize)),
		o.alerted, neighbours, b.result(faults), strings.Join(counted, ", ")), err
}

func watchRun(command *exec.Cmd, logs string) (time.Duration, memory, error) {
	return engine{"weir", func(string, string) *exec.Cmd { return command }}.time("", logs)
}

// timeUsed includes that of the detectors, which the sensor has waited for.
func timeUsed(ended *exec.Cmd) time.Duration {
	return ended.ProcessState.UserTime() + ended.ProcessState.SystemTime()
}

func (b *stressBench) result(faults []string) string {
	if len(faults) == 0 {
		return "ok"
	}
	b.failed = true
	return "FAILED: " + strings.Join(faults, ", ")
}

func (b *stressBench) runScaling() error {
	// Peaks are sampled, and depend on when garbage is collected.
	const smaller, mostTime, mostMemory = 200e6, 11, 1.1
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "workload\tseconds\tprocessor\tsensor's peak\tall processes\tresult")
	capture, logs := filepath.Join(b.folder, "scaling.pcap"), filepath.Join(b.folder, "logs")
	for _, w := range workloads {
		var took, used [2]time.Duration
		var peak [2]memory
		for i, size := range [...]float64{smaller, 10 * smaller} {
			command, err := exec.Command(b.weir, "replay", capture, "-l", logs), generate(capture, int(size*b.scale), w)
			if err == nil {
				took[i], peak[i], err = watchRun(command, logs)
			}
			if err != nil {
				return err
			}
			used[i] = timeUsed(command)
		}
		var faults []string
		if took[1] > mostTime*took[0] {
			faults = append(faults, "too slow")
		}
		if float64(peak[1].peakMemory) > mostMemory*float64(peak[0].peakMemory) {
			faults = append(faults, "memory grew")
		}
		fmt.Fprintf(table, "%s\t%.2f to %.2f\t%.2f to %.2f\t%d to %d MB\t%d to %d MB\t%s\n", w.name, took[0].Seconds(), took[1].Seconds(),
			used[0].Seconds(), used[1].Seconds(), peak[0].own/1e6, peak[1].own/1e6, peak[0].peakMemory/1e6, peak[1].peakMemory/1e6, b.result(faults))
	}
	return nil
}

// spooledBytes sums the files that a process has open and that have no name.
func spooledBytes(pid int) (size uint64) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		if info, err := os.Stat(descriptor); err == nil && strings.HasSuffix(target, " (deleted)") && !strings.HasPrefix(target, "/memfd:") {
			size += uint64(info.Size())
		}
	}
	return size
}
