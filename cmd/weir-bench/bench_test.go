package main

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"weir/reassembly/subject"
	"weir/sensor/pipeline"
)

func TestWorkloadsHoldRequests(t *testing.T) {
	for _, w := range workloads {
		path, requests := filepath.Join(t.TempDir(), "workload.pcap"), 0
		if err := generate(path, 2e6, w); err != nil {
			t.Fatal(err)
		}
		err := pipeline.Requests(t.Context(), []string{path}, func(line string) { t.Error(line) }, func(*subject.Request) { requests++ })
		if err != nil || requests < 20 {
			t.Errorf("%s: %d requests, %v", w.name, requests, err)
		}
	}
}

func TestRaceCountsEventsAndReportsFailure(t *testing.T) {
	script := engine{"script", func(capture, logs string) *exec.Cmd {
		return exec.Command("sh", "-c", `test "$0" != bad && echo '{"event_type":"http"}' >>"$1/eve.json"`, capture, logs)
	}}
	logs := filepath.Join(t.TempDir(), "logs")
	if timings, err := race([]engine{script}, "good", "empty", logs, 3); err != nil || timings[0].events["http"] != 1 {
		t.Errorf("%+v, %v", timings, err)
	}
	if _, err := race([]engine{script}, "bad", "empty", logs, 1); err == nil {
		t.Error("a failed run was timed")
	}
}

func TestHighestRateIsFoundFromBelow(t *testing.T) {
	const generatorLimit = 1000
	for _, capacity := range []float64{10, 130, 700, 2000} {
		best, limited, err := highestRate(func(rate float64) (trial, error) {
			rate = min(rate, generatorLimit)
			return trial{rate: rate, keptUp: rate <= capacity}, nil
		})
		want := min(capacity, generatorLimit)
		if (err != nil) != (capacity == 10) || err == nil && (best > want || best < want/1.1 || limited != (capacity > generatorLimit)) {
			t.Errorf("capacity %v: %v, %v, %v", capacity, best, limited, err)
		}
	}
}

func TestPercentiles(t *testing.T) {
	var samples []time.Duration
	for n := time.Duration(200); n > 0; n-- {
		samples = append(samples, n)
	}
	if got := percentiles(samples); got != [3]time.Duration{101, 198, 200} {
		t.Error(got)
	}
}
