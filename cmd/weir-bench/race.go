package main

import (
	"bufio"
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed suricata.yaml
var suricataConfig []byte

type engine struct {
	name    string
	command func(capture, logs string) *exec.Cmd
}

// newEngines returns weir first, then Suricata in each of its run modes for files.
func newEngines(weir, suricata, folder string) ([]engine, error) {
	engines := []engine{{"weir", func(capture, logs string) *exec.Cmd { return exec.Command(weir, "replay", capture, "-l", logs) }}}
	if suricata == "" {
		return engines, nil
	}
	config, err := configureSuricata(suricata, folder)
	for _, mode := range []string{"single", "autofp"} {
		engines = append(engines, engine{"suricata " + mode, func(capture, logs string) *exec.Cmd {
			return exec.Command(suricata, "-c", config, "--runmode", mode, "-S", os.DevNull, "-r", capture, "-l", logs)
		}})
	}
	return engines, err
}

func configureSuricata(suricata, folder string) (path string, err error) {
	if _, err := exec.LookPath(suricata); err != nil {
		return "", fmt.Errorf(`%w; install it, or give -suricata "" to time weir alone`, err)
	}
	path = filepath.Join(folder, "suricata.yaml")
	return path, os.WriteFile(path, suricataConfig, 0o600)
}

type timing struct {
	// net is the median time, less startUp, which is the best time on a capture of one connection.
	net, startUp time.Duration
	memory
	events map[string]int
}

// race lets the engines take turns, so that noise falls on all alike.
func race(engines []engine, capture, empty, logs string, runs int) ([]timing, error) {
	timings := make([]timing, len(engines))
	idle, busy := make([][]time.Duration, len(engines)), make([][]time.Duration, len(engines))
	for range runs {
		for i, e := range engines {
			startUp, _, err := e.time(empty, logs)
			if err != nil {
				return nil, err
			}
			took, peak, err := e.time(capture, logs)
			if err != nil {
				return nil, err
			}
			idle[i], busy[i] = append(idle[i], startUp), append(busy[i], took)
			timings[i].raise(peak)
			if timings[i].events, err = countEvents(filepath.Join(logs, "eve.json")); err != nil {
				return nil, err
			}
		}
	}
	for i := range timings {
		slices.Sort(busy[i])
		timings[i].startUp = slices.Min(idle[i])
		timings[i].net = max(busy[i][runs/2]-timings[i].startUp, time.Millisecond)
	}
	return timings, nil
}

func (e engine) time(capture, logs string) (took time.Duration, peak memory, err error) {
	if err := emptyFolder(logs); err != nil {
		return 0, peak, err
	}
	var complaints bytes.Buffer
	command, start := e.command(capture, logs), time.Now()
	command.Stderr = &complaints
	if err := command.Start(); err != nil {
		return 0, peak, err
	}
	done := make(chan error)
	go func() {
		err := command.Wait()
		took = time.Since(start)
		done <- err
	}()
	for tick := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-tick:
			peak.sample(command.Process.Pid)
		case err := <-done:
			if err != nil {
				return 0, peak, fmt.Errorf("%s: %w: %s", e.name, err, bytes.TrimSpace(complaints.Bytes()))
			}
			return took, peak, nil
		}
	}
}

func emptyFolder(path string) error { return errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o700)) }

// memory is the peak of a process and its descendants. peakMemory counts the pages that they
// share once, and summedPeaks sums their own peaks, which counts those pages in each.
// own is the peak of the process alone, and spooled that of its unnamed files.
type memory struct{ peakMemory, summedPeaks, own, spooled uint64 }

func (m *memory) sample(root int) {
	now := memory{own: procSize(root, "status", "VmHWM:"), spooled: spooledBytes(root)}
	for _, pid := range family(root) {
		now.peakMemory += procSize(pid, "smaps_rollup", "\nPss:")
		now.summedPeaks += procSize(pid, "status", "VmHWM:")
	}
	m.raise(now)
}

func (m *memory) raise(to memory) {
	m.peakMemory, m.summedPeaks = max(m.peakMemory, to.peakMemory), max(m.summedPeaks, to.summedPeaks)
	m.own, m.spooled = max(m.own, to.own), max(m.spooled, to.spooled)
}

// procSize reads a size from /proc. It is 0 for a process that has just ended.
func procSize(pid int, file, label string) uint64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), label)
	var kibibytes uint64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10
}

// family returns a process and its descendants.
func family(pid int) []int {
	pids := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(word)
			pids = append(pids, family(child)...)
		}
	}
	return pids
}

// fileBytes stands among the counts of events for the sizes of all files.
const fileBytes = "bytes of files"

func countEvents(path string) (map[string]int, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	counts, lines := map[string]int{}, bufio.NewScanner(file)
	for lines.Buffer(nil, 64<<20); lines.Scan(); {
		_, rest, _ := bytes.Cut(lines.Bytes(), []byte(`"event_type":"`))
		kind, _, _ := bytes.Cut(rest, []byte(`"`))
		if counts[string(kind)]++; string(kind) == "fileinfo" {
			size := rest[bytes.LastIndex(rest, []byte(`"size":`))+1:]
			var n int
			_, _ = fmt.Sscanf(string(size), `size":%d`, &n)
			counts[fileBytes] += n
		}
	}
	return counts, lines.Err()
}
