//go:build corpus

package main

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The columns of the labelled flows.
const captureColumn, timeColumn, labelColumn = 0, 1, 17

func startOf(flow []string) float64 {
	start, _ := strconv.ParseFloat(flow[timeColumn], 64)
	return start
}

func TestCleanHostsStayQuietUntilMalwareIsLaidOverThem(t *testing.T) {
	t.Parallel()
	var flows [][]string
	err := readTable(filepath.Join(corpusFolder(t), "..", "data", "behaviour", "zeek_flows.csv.zst"), func(text io.Reader) (err error) {
		flows, err = csv.NewReader(text).ReadAll()
		return err
	})
	schema, schemaErr := jsonschema.NewCompiler().Compile(filepath.Join(corpusFolder(t), "eve-schema.json"))
	if err != nil || schemaErr != nil {
		t.Fatal(err, schemaErr)
	}
	choose := func(capture string, malicious bool) [][]string {
		return slices.DeleteFunc(slices.Clone(flows), func(f []string) bool {
			return f[captureColumn] != capture || (f[labelColumn] == "Malicious") != malicious
		})
	}
	// alertTimes gives seconds since 1970.
	alertTimes := func(host string, log [][]string) (times []float64) {
		var text strings.Builder
		_ = csv.NewWriter(&text).WriteAll(slices.Concat(flows[:1], log))
		for line := range strings.Lines(runWeir(t, strings.NewReader(text.String()), "behaviour", "-", "--host", host, "--learn", "4h", "--json").stdout) {
			var alert map[string]any
			if err := json.Unmarshal([]byte(line), &alert); err != nil || schema.Validate(alert) != nil {
				t.Fatal(line, err, schema.Validate(alert))
			}
			at, _ := time.Parse("2006-01-02T15:04:05-0700", alert["timestamp"].(string))
			times = append(times, float64(at.Unix()))
		}
		return times
	}

	falseAlarms := 0
	// Each infection begins when its host has been active for over four hours.
	for capture, c := range map[string]struct {
		host     string
		infected float64
	}{"win-normal40": {"147.32.81.167", 12}, "win-normal42": {"147.32.83.234", 15}, "benign-20230220": {"192.168.1.109", 8}} {
		clean := choose(capture, false)
		quiet := alertTimes(c.host, clean)
		falseAlarms += len(quiet)
		t.Logf("%s: %d alerts", capture, len(quiet))
		for malware, carrier := range map[string]string{"botnet4": "10.0.2.19", "iot23": "192.168.1.195"} {
			malicious, infected := choose(malware, true), startOf(clean[0])+c.infected*3600
			log := slices.DeleteFunc(slices.Clone(clean), func(f []string) bool { return startOf(f) > infected+1800 })
			for _, f := range malicious {
				if after := startOf(f) - startOf(malicious[0]); after < 1800 {
					moved := strings.Split(strings.ReplaceAll(strings.Join(f, ","), ","+carrier+",", ","+c.host+","), ",")
					moved[timeColumn], log = strconv.FormatFloat(infected+after, 'f', 3, 64), append(log, moved)
				}
			}
			times := slices.DeleteFunc(alertTimes(c.host, log), func(at float64) bool { return at < infected || slices.Contains(quiet, at) })
			if len(times) != 1 || times[0] > infected+15*60 {
				t.Errorf("%s over %s at %.0f: alerts at %.0f", malware, capture, infected, times)
			}
		}
	}
	// After four hours each, 1.55 host-days are left.
	if falseAlarms > 1 {
		t.Errorf("%d alerts on clean hosts", falseAlarms)
	}
}
