package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"

	"weir/sensor/live/lab"
)

const (
	searchTrial, costTrial = 2500 * time.Millisecond, 5 * time.Second
	// searchSteps halve a range of 1 to searchRange, which finds a rate to within 9%.
	searchSteps, searchRange = 5, 16
	// maxLag is how long a sensor may stay busy after the traffic. A longer trial would have overflowed its ring.
	maxLag = 250 * time.Millisecond
)

type sensor struct {
	name   string
	launch func() (*lab.Job, error)
	// lost matches in the closing words of a run that dropped packets or shed work.
	lost *regexp.Regexp
}

type trial struct {
	// rate is in bits a second, and cores is processor time over the traffic's duration.
	rate, cores float64
	keptUp      bool
	events      map[string]int
}

func (b *liveBench) sensors(n *lab.Network) ([]sensor, error) {
	sensors := []sensor{{"weir", func() (*lab.Job, error) { return b.launchWeir(n, "", "live", "-i", "span0") }, regexp.MustCompile(`\bdropped\b|\bshed\b`)}}
	if b.suricata == "" {
		return sensors, nil
	}
	config, err := configureSuricata(b.suricata, b.folder)
	return append(sensors, sensor{"suricata", func() (*lab.Job, error) {
		return b.launch(n, "Engine started", b.suricata, "-c", config, "--af-packet", "--runmode", "workers", "-S", os.DevNull, "--set", "logging.default-log-level=notice")
	}, regexp.MustCompile(`drops: [1-9]`)}), err
}

// rates finds each sensor's highest rate without loss, and then its cost at half the lowest of those.
func (b *liveBench) rates(n *lab.Network) error {
	sensors, err := b.sensors(n)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "traffic\tsensor\thighest Mbit/s without loss\tat Mbit/s\tcores\tagainst weir\thttp\tfileinfo\ttls")
	for _, w := range []workload{web, mixed} {
		g, err := newGenerator(n, w, b.size)
		if err != nil {
			return err
		}
		err = b.compare(table, w.name, sensors, g)
		if g.link.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (b *liveBench) compare(table *tabwriter.Writer, traffic string, sensors []sensor, g *generator) error {
	highest, common := make([]string, len(sensors)), math.Inf(1)
	for i, s := range sensors {
		if b.rate > 0 {
			highest[i], common = "not sought", b.rate
			continue
		}
		fmt.Fprintln(os.Stderr, "loading", s.name, "with", traffic, "traffic")
		rate, limited, err := highestRate(func(rate float64) (trial, error) { return b.try(s, g, rate, searchTrial) })
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if highest[i], common = fmt.Sprintf("%.0f", rate/1e6), min(common, rate/2); limited {
			highest[i] += " (the generator's limit)"
		}
	}
	var weir trial
	for i, s := range sensors {
		t, err := b.try(s, g, common, costTrial)
		if err != nil {
			return err
		}
		if i == 0 {
			weir = t
		}
		against := fmt.Sprintf("%.1fx", t.cores/weir.cores)
		if !t.keptUp {
			against += " (with loss)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.0f\t%.3f\t%s\t%d\t%d\t%d\n", traffic, s.name, highest[i], t.rate/1e6, t.cores, against, t.events["http"], t.events["fileinfo"], t.events["tls"])
	}
	return nil
}

// highestRate returns the best rate of the trials that kept up, and whether the generator could do no more.
func highestRate(try func(rate float64) (trial, error)) (best float64, limited bool, err error) {
	t, err := try(math.Inf(1))
	if err != nil || t.keptUp {
		return t.rate, true, err
	}
	low, high := t.rate/searchRange, t.rate
	for range searchSteps {
		rate := math.Sqrt(low * high)
		if t, err = try(rate); err != nil {
			return 0, false, err
		} else if t.keptUp {
			low, best = rate, max(best, t.rate)
		} else {
			high = rate
		}
	}
	if best == 0 {
		return 0, false, fmt.Errorf("it did not keep up with %.0f Mbit/s; is the machine busy?", high/1e6)
	}
	return best, false, nil
}

func (b *liveBench) try(s sensor, g *generator, rate float64, duration time.Duration) (t trial, err error) {
	job, err := s.launch()
	if err != nil {
		return t, err
	}
	awaitIdle(job)
	before := processorTime(job)
	t.rate, err = g.send(rate, duration)
	lag := awaitIdle(job)
	t.cores = (processorTime(job) - before).Seconds() / duration.Seconds()
	if err := errors.Join(err, stop(job)); err != nil {
		return t, err
	}
	t.keptUp = lag <= maxLag && !s.lost.MatchString(job.Said())
	t.events, err = countEvents(filepath.Join(b.logs(), "eve.json"))
	return t, err
}

// awaitIdle returns how long a sensor went on using more than a fifth of a core.
func awaitIdle(job *lab.Job) (lag time.Duration) {
	const step, patience = 50 * time.Millisecond, 10 * time.Second
	for start := time.Now(); lag < patience; lag = time.Since(start) {
		before := processorTime(job)
		if time.Sleep(step); processorTime(job)-before < step/5 {
			break
		}
	}
	return lag
}

// processorTime sums user and system time over a process and its descendants.
func processorTime(job *lab.Job) (total time.Duration) {
	for _, pid := range family(job.Process.Pid) {
		var used unix.Timespec
		_ = unix.ClockGettime(int32(^pid<<3|2), &used) // the clock that clock_getcpuclockid names
		total += time.Duration(used.Nano())
	}
	return total
}
