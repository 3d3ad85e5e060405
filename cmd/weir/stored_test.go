package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/sensor/fleet/link"
	"weir/sensor/fleet/natstest"
)

// stored returns a copy of testdata/stored. A released weir wrote those files, so they are never made
// again: a new version of a format gets new files beside them.
func stored(t *testing.T) string {
	folder := t.TempDir()
	natstest.Must(t, os.CopyFS(folder, os.DirFS("testdata/stored")))
	return folder
}

// The state is that of hostCapture's first three hours.
func TestStoredHostsAreStillLearnt(t *testing.T) {
	t.Parallel()
	settings, state := saveFile(t, "weir.yaml", []byte(onlyBehaviour)), filepath.Join(stored(t), "behaviour.state")
	got := runWeir(t, nil, "replay", hostCapture(t, 3*time.Hour, 4*time.Hour, true), "-c", settings, "-l", t.TempDir(), "--behaviour-state", state)
	if !strings.Contains(got.stdout, "0 still being learnt") || strings.Count(got.stdout, "×") != 1 || !strings.Contains(got.stdout, "1 × WEIR Host tries far more") {
		t.Errorf("%+v", got)
	}
}

// The position is after the first of three events, and the third repeats the first.
func TestStoredPositionAndRecentAlertsStillHold(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(stored(t), "enrich")
	logs := filepath.Join(folder, "logs")
	got := runWeir(t, nil, "enrich", filepath.Join(folder, "suricata"), "-l", logs, "--once")
	if !strings.Contains(got.stdout, "Judged 2 requests") || !slices.Equal(alertedFlows(t, logs), []any{2.0}) {
		t.Errorf("%+v", got)
	}
}

func TestStoredSpoolIsSentAndStoredItemsApply(t *testing.T) {
	t.Parallel()
	logs, server := stored(t), natstest.Start(t)
	segment, err := os.ReadFile(filepath.Join(logs, "fleet/sensor/eve/0000000000000001.spool"))
	natstest.Must(t, err)
	_, spooled, _ := bytes.Cut(segment, []byte("\n"))
	got := runWeir(t, nil, "replay", saveFile(t, "empty.pcap", pcapOf(t)), "-l", logs, "--nats", server.URL, "--sensor-name", "new")
	if !bytes.Equal(server.Text(link.EventsPrefix+"eve.old.*"), spooled) || !strings.Contains(got.stdout, "Hashes from your lists: 1.") {
		t.Errorf("%+v", got)
	}
}

// The forest has three trees, fitted to a few templates.
func TestStoredBundleGivesItsOldVerdicts(t *testing.T) {
	t.Parallel()
	settings := filepath.Join(stored(t), "weir.yaml")
	natstest.Must(t, os.WriteFile(settings, []byte("detectors: {payload: {bundle: forest}, codebert: {enabled: false}}"), 0o600))
	got := runWeir(t, nil, "scan", "-c", settings, "--json", "--text", "9' UNION SELECT a, password FROM users--", "--text", "red, blue-3 & shoes!")
	attack, benign, _ := strings.Cut(got.stdout, "\n")
	if !strings.Contains(attack, `"model":"1@6d10c9b4","class":"sqli","score":1,`) || !strings.Contains(benign, `"verdict":"clean"`) {
		t.Errorf("%+v", got)
	}
}
