package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/pipeline"
)

// fewUnits is enough to reach each limit at the test's budget.
func fewUnits(s *stress) int {
	switch {
	case s.name == "attacks":
		return 2000
	case s.says == "flow.evicted":
		return 6000
	case strings.HasSuffix(s.name, "download"):
		return 3
	}
	return max(min(s.units/200, 1000), 2)
}

// A signature stands in for the models, and a budget below what users may set lets small floods fill it.
func TestNeighboursAlertUnderEveryStress(t *testing.T) {
	const rule = `alert http any any -> any any (msg:"injection"; http.uri; content:"id=7"; content:"users--"; sid:1;)`
	folder, c := t.TempDir(), config.Default()
	list, err := writeBlockList(folder)
	rules := filepath.Join(folder, "test.rules")
	if err := errors.Join(err, os.WriteFile(rules, []byte(rule), 0o600)); err != nil {
		t.Fatal(err)
	}
	c.Memory, c.Workers, c.Detectors, c.Suppressions = 4<<20, 1, config.Detectors{}, ""
	c.Hashes, c.Rules.Files = config.Hashes{Database: filepath.Join(folder, "none"), Block: []string{list}}, []string{rules}
	judges, err := pipeline.OpenJudges(t.Context(), c, func(line string) { t.Error(line) })
	if err != nil {
		t.Fatal(err)
	}
	defer judges.Close()
	for _, s := range stresses {
		t.Run(s.name, func(t *testing.T) {
			settings := *c
			settings.LogDir = t.TempDir()
			file, err := os.Create(filepath.Join(settings.LogDir, "stress.pcap"))
			if err != nil {
				t.Fatal(err)
			}
			logged, err := s.write(file, fewUnits(&s))
			if err := errors.Join(err, file.Close()); err != nil {
				t.Fatal(err)
			}
			replay := &pipeline.Replay{Sources: []capture.Source{{Path: file.Name()}}, Config: &settings, Judges: judges, Warn: func(line string) { t.Error(line) }}
			if _, err := replay.Run(t.Context()); err != nil {
				t.Fatal(err)
			}
			if o, err := readOutcome(settings.LogDir, logged); err != nil || s.faults(o) != nil {
				t.Errorf("%q, %+v, %v", s.faults(o), o, err)
			}
		})
	}
}
