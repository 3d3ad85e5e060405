//go:build corpus

package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// etOpen returns the path of one file with all the rules of the ET Open copy.
func etOpen(t *testing.T) string {
	t.Helper()
	packed, err := os.ReadFile(filepath.Join(corpusFolder(t), "..", "data", "rules", "et-open-2024-04.tar.zst"))
	if err != nil {
		t.Fatal(err)
	}
	unpacked, err := zstd.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	defer unpacked.Close()
	var rules bytes.Buffer
	for archive := tar.NewReader(unpacked); ; {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return saveFile(t, "et.rules", rules.Bytes())
		}
		if err == nil && strings.HasSuffix(member.Name, ".rules") {
			_, err = rules.ReadFrom(archive)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestETOpenLoadsAndAlertsAsInSuricata(t *testing.T) {
	rules, logs := etOpen(t), t.TempDir()
	if got := runWeir(t, nil, "rules", "check", rules); !strings.HasSuffix(got.stdout, "Rules loaded: 24810. Left out: 17.\n") {
		t.Errorf("%+v", got)
	}
	args := []string{"replay", "-S", rules, "-l", logs}
	cases, err := os.ReadFile(filepath.Join(corpusFolder(t), "expected.jsonl"))
	for line := range bytes.Lines(cases) {
		var c struct {
			Capture string
			IsRead  bool `json:"suricata_finds_all"`
		}
		if err = errors.Join(err, json.Unmarshal(line, &c)); c.IsRead {
			args = append(args, filepath.Join(corpusFolder(t), c.Capture))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := runWeir(t, nil, args...); got.status != 0 {
		t.Fatalf("%+v", got)
	}
	got := map[float64]int{}
	for _, alert := range eventsIn(t, logs, "alert") {
		if strings.Contains(fmt.Sprint(alert.at("alert.metadata.basis")), "signature") {
			got[alert.at("alert.signature_id").(float64)]++
		}
	}
	// These are Suricata 7.0.10's alerts.
	if want := (map[float64]int{2013028: 7, 2013926: 5, 2034636: 2, 2019737: 1, 2100498: 1, 2042688: 1, 2013097: 1}); !maps.Equal(got, want) {
		t.Errorf("%v, not %v", got, want)
	}
}
