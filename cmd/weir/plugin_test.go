package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/synth"
)

// TestDetectorFromTheManual does what docs/plugins.md tells a reader to do, outside the module.
func TestDetectorFromTheManual(t *testing.T) {
	const token, sid = "HT-4f9c2e71", 1000001
	source, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile(filepath.Join(source, "docs/plugins.md"))
	if err != nil {
		t.Fatal(err)
	}
	codeBlock := func(language string) string {
		_, rest, found := strings.Cut(string(manual), "```"+language+"\n")
		if !found {
			t.Fatalf("the manual has no %s block", language)
		}
		block, _, _ := strings.Cut(rest, "```")
		return block
	}

	dir := t.TempDir()
	download := func(body string) string {
		return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
	get := func(target string) string { return "GET " + target + " HTTP/1.1\r\nHost: shop.example\r\n\r\n" }
	// Large enough to be spooled, and over gRPC's usual limit. The token lies across two pieces.
	padding := strings.Repeat("filler \n", 5<<20/8)[4:]
	var capture bytes.Buffer
	writer := synth.NewWriter(&capture)
	for i, turns := range [][]string{
		{get("/clean?key=HT-0"), download("nothing here")},
		{get("/value?key=HT%2D4f9c2e71"), download("nothing here")},
		{get("/small"), download("key: " + token)},
		{get("/large"), download(padding + token)},
		{get("/large-clean"), download(padding)},
	} {
		writer.Add(synth.NewConn(uint32(i + 1)).Exchange(turns...)...)
	}
	if err := writer.Flush(); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"main.go":      codeBlock("go"),
		"weir.yaml":    strings.ReplaceAll(codeBlock("yaml"), "/path/to", dir),
		"capture.pcap": capture.String(),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	shell := exec.CommandContext(t.Context(), "sh", "-ec", codeBlock("sh")+`
		go build -C "$WEIR" -o "$PWD/weir" ./cmd/weir
		./weir replay -c weir.yaml capture.pcap -l logs`)
	shell.Dir = dir
	shell.Env = append(shell.Environ(), "WEIR="+source, "GOPROXY=off", "GOWORK=off")
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	events, err := os.ReadFile(filepath.Join(dir, "logs/eve.json"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range bytes.Lines(events) {
		var event struct {
			HTTP  struct{ URL string }
			Alert struct {
				SID       int `json:"signature_id"`
				Signature string
				Metadata  struct{ Detector []string }
			}
		}
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatal(err)
		}
		if event.Alert.SID == sid {
			got = append(got, fmt.Sprint(event.HTTP.URL, " ", event.Alert.Metadata.Detector, " ", event.Alert.Signature))
		}
	}
	slices.Sort(got)
	const alert = " [honeytoken] LOCAL honeytoken seen in traffic"
	if want := []string{"/large" + alert, "/small" + alert, "/value?key=HT%2D4f9c2e71" + alert}; !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
