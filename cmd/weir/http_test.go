package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

const httpCaptures = "testdata/http/"

func TestFilesAreCarvedFromRealWebClientsAndServers(t *testing.T) {
	program := []byte("MZ")
	for n := 1; n <= 500; n++ {
		program = fmt.Appendln(program, n)
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(program))
	// The transactions of each capture. A star marks the whole file.
	const tool, part = "GET /tool.exe ", "GET /tool.exe HTTP/1.1 206"
	want := map[string][]string{
		"h2-prior-knowledge": {"*", tool + "HTTP/2 200"},
		"h2-upgrade":         {tool + "HTTP/1.1 101", "*", tool + "HTTP/2 200"},
		"h2-push":            {"GET /index.html HTTP/2 200", "*", tool + "HTTP/2 200"},
		"h2-upload":          {"*", "POST /upload HTTP/2 404"},
		"connect":            {"CONNECT 127.0.0.1:80 HTTP/1.1 200", "*", tool + "HTTP/1.1 200"},
		"connect-h2":         {"CONNECT 127.0.0.1:81 HTTP/1.1 200", "*", tool + "HTTP/2 200"},
		"websocket":          {"GET /socket HTTP/1.1 101", "*"},
		"websocket-deflate":  {"GET /socket HTTP/1.1 101", "*"},
		"ranges":             {part, part, "*", part},
		"ranges-multipart":   {part, "*", part},
		"resumed":            {"GET /slow/tool.exe HTTP/1.1 200", "*", "GET /slow/tool.exe HTTP/1.1 206"},
		"zstd":               {"*", "GET /packed HTTP/1.1 200"},
		"pipelining":         {"GET /index.html HTTP/1.1 200", "HEAD /tool.exe HTTP/1.1 200", "*", tool + "HTTP/1.1 200"},
	}
	args, all := []string{"--workers", "3", "--hashes", saveFile(t, "listed.txt", []byte(hash))}, []string{}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		args, all = append(args, httpCaptures+name+".pcap"), append(all, want[name]...)
	}
	logs, _ := replayWithoutModels(t, args...)
	var got []string
	for _, e := range eventsIn(t, logs, "") {
		if e["event_type"] == "http" {
			got = append(got, fmt.Sprint(e.at("http.http_method"), " ", e.at("http.url"), " ", e.at("http.protocol"), " ", e.at("http.status")))
		} else if e.at("fileinfo.sha256") == hash && e.at("fileinfo.state") == "CLOSED" {
			got = append(got, "*")
		}
	}
	if !slices.Equal(got, all) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(all, "\n"))
	}
	if alerts := len(eventsIn(t, logs, "alert")); alerts != len(want) {
		t.Errorf("%d alerts for %d listed files", alerts, len(want))
	}
}

func TestAttackOverHTTP2AlertsAndItsNeighbourDoesNot(t *testing.T) {
	logs := t.TempDir()
	result := runWeir(t, nil, "replay", httpCaptures+"h2-attack.pcap", "-l", logs)
	alerts := eventsIn(t, logs, "alert")
	if len(alerts) != 1 || len(eventsIn(t, logs, "http")) != 2 {
		t.Fatalf("%+v", result)
	}
	if e := alerts[0]; e.at("http.protocol") != "HTTP/2" || !strings.Contains(fmt.Sprint(e.at("alert.signature")), "SQL injection") {
		t.Errorf("got %v", e)
	}
}
