package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWarmUpAndNoiseAreToldFromALeak(t *testing.T) {
	for name, c := range map[string]struct {
		megabytes func(interval int) int
		want      string
	}{
		"warm-up":             {func(i int) int { return 20 * min(i, calmFrom) }, ""},
		"one spike":           {func(i int) int { return map[int]int{reloadsFrom - 1: 50}[i] }, ""},
		"a step at reloading": {func(i int) int { return 30 * min(max(i-reloadsFrom, 0), 1) }, ""},
		"a leak":              {func(i int) int { return 2 * min(i, reloadsFrom) }, `"calm"`},
		"a leak in reloads":   {func(i int) int { return 3 * max(i-reloadsFrom, 0) }, `"reloads"`},
	} {
		intervals := make([]footprint, soakIntervals)
		for i := range intervals {
			intervals[i][2] = float64(100 + c.megabytes(i))
		}
		if err := judgeGrowth(io.Discard, intervals); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheLedgerMissesNoPacketAttackOrTornLine(t *testing.T) {
	const log = `{"event_type":"alert","http":{"url":"/attack/0?id=1"}}
{"event_type":"flow","flow":{"pkts_toserver":6,"pkts_toclient":4}}
{"event_type":"stats","stats":{"decoder":{"pkts":7},"flow_bypassed":{"pkts":3}}}
`
	for _, change := range [][2]string{{"", ""}, {"/attack/0", "/other"}, {":7", ":6"}, {":4", ":3"}, {"3}}}", "3}"}} {
		path, books := filepath.Join(t.TempDir(), "eve.json"), newLedger()
		if err := os.WriteFile(path, []byte(strings.Replace(log, change[0], change[1], 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		books.sent = 10
		err := books.read(path)
		if err == nil {
			err = books.balance(io.Discard, &soakTraffic{attacks: 1, events: map[string]int{"flow": 1}})
		}
		if (err == nil) != (change[0] == "") {
			t.Errorf("%q: %v", change, err)
		}
	}
}
