//go:build corpus

package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"weir/sensor/config"
)

type expectation struct {
	Capture, KeyLog string
	HTTP            []map[string]any
	Files           []struct{ SHA256 string }
	Packets         *float64
}

func corpusFolder(t *testing.T) string {
	t.Helper()
	if os.Getenv("WEIR_SHARED") == "" {
		t.Fatal("WEIR_SHARED must name the folder with the public captures")
	}
	return filepath.Join(os.Getenv("WEIR_SHARED"), "captures")
}

func TestEveryEventFitsSuricatasSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(corpusFolder(t), "eve-schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	logs, types := t.TempDir(), map[any]int{}
	settings := saveFile(t, "weir.yaml", []byte("files: {store: alerts, md5: true, sha1: true}"))
	args := []string{
		"replay", corpusFolder(t), demoCapture, "testdata", "--keylog", tlsSecrets, "--keylog", carrierCaptures + "keys.log",
		"--hashes", demoHashes, "--hashes", saveFile(t, "listed.txt", fmt.Appendf(nil, "%x", sha256.Sum256(recordedFile(t, "tool.exe")))),
	}
	if result := runWeir(t, nil, append(args, "-c", settings, "-l", logs)...); result.status != 0 {
		t.Fatalf("%+v", result)
	}
	for _, e := range eventsIn(t, logs, "") {
		if err := schema.Validate(map[string]any(e)); err != nil {
			t.Fatalf("%v\n%v", err, e)
		}
		types[e["event_type"]]++
	}
	if len(types) != len(config.Default().Events) {
		t.Errorf("not every type of event was checked: %v", types)
	}
}

func TestPublicCapturesGiveTheirKnownFacts(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(corpusFolder(t), "expected.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	settings := saveFile(t, "weir.yaml", []byte("detectors: {payload: {enabled: false}, files: {enabled: false}}"))
	if len(text) == 0 {
		t.Fatal("no captures are listed")
	}
	for line := range bytes.Lines(text) {
		var want expectation
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		t.Run(want.Capture, func(t *testing.T) {
			logs := t.TempDir()
			args := []string{"replay", filepath.Join(corpusFolder(t), want.Capture), "-c", settings, "-l", logs}
			if want.KeyLog != "" {
				args = append(args, "--keylog", filepath.Join(corpusFolder(t), want.KeyLog))
			}
			if result := runWeir(t, nil, args...); result.status != 0 {
				t.Fatalf("%+v", result)
			}
			want.check(t, logs)
		})
	}
}

func (want *expectation) check(t *testing.T, logs string) {
	transactions, files := eventsIn(t, logs, "http"), eventsIn(t, logs, "fileinfo")
	// The most specific facts choose their events first.
	slices.SortStableFunc(want.HTTP, func(a, b map[string]any) int { return len(b) - len(a) })
	for _, facts := range want.HTTP {
		match := slices.IndexFunc(transactions, func(e event) bool {
			for key, value := range facts {
				if e.at("http."+strings.Replace(key, "method", "http_method", 1)) != value {
					return false
				}
			}
			return true
		})
		if match < 0 {
			t.Fatalf("no http event for %v", facts)
		}
		transactions = slices.Delete(transactions, match, match+1)
	}
	for _, file := range want.Files {
		if !slices.ContainsFunc(files, func(e event) bool { return e.at("fileinfo.sha256") == file.SHA256 }) {
			t.Errorf("no file with hash %s", file.SHA256)
		}
	}
	if packets := eventsIn(t, logs, "stats")[0].at("stats.decoder.pkts"); want.Packets != nil && packets != *want.Packets {
		t.Errorf("%v packets, want %v", packets, *want.Packets)
	}
}
