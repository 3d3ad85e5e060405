//go:build suricata

package main

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"weir/detectors/header/headertest"
	"weir/reassembly/synth"
)

// suricataSettings has the outputs that the manual advises.
const suricataSettings = `%YAML 1.1
---
outputs:
  - eve-log:
      enabled: yes
      filetype: regular
      filename: eve.json
      types:
        - alert: {http-body: yes}
        - http: {extended: yes, dump-all-headers: request}
        - files: {force-hash: [sha256]}
  - file-store: {version: 2, enabled: yes, force-filestore: yes, stream-depth: 0}
app-layer: {protocols: {http: {enabled: yes, libhtp: {default-config: {request-body-limit: 0, response-body-limit: 0}}}}}
stats: {enabled: no}
unix-command: {enabled: no}
`

func TestEnrichFollowsARealSuricata(t *testing.T) {
	t.Parallel()
	a, theirs, logs, captures := newAnalyst(t), t.TempDir(), t.TempDir(), t.TempDir()
	events, ours := filepath.Join(theirs, "eve.json"), filepath.Join(logs, "eve.json")
	settings := saveFile(t, "suricata.yaml", []byte(suricataSettings))
	rules := saveFile(t, "local.rules", []byte(`alert http any any -> any any (msg:"Form"; http.request_body; content:"form-data"; sid:1;)`))
	// Suricata reads each capture that comes into the folder.
	startSuricata := func() func(syscall.Signal) {
		return a.start(exec.CommandContext(t.Context(), "suricata", "-c", settings, "-S", rules, "-l", theirs, "-k", "none", "--runmode", "single",
			"--set", "pcap-file.delay=1", "--set", "pcap-file.poll-interval=1", "--pcap-file-continuous", "--pcap-file-delete", "-r", captures))
	}
	flows := uint32(0)
	send := func(exchanges ...[2]string) {
		var frames [][]byte
		for _, exchange := range exchanges {
			flows++
			frames = append(frames, synth.NewConn(flows).Exchange(exchange[0], served(exchange[1]))...)
		}
		a.must(os.Rename(saveFile(t, "next", pcapOf(t, frames...)), filepath.Join(captures, fmt.Sprint(flows, ".pcap"))))
	}
	post := func(path, kind, body string) string {
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: wiki.example\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", path, kind, len(body), body)
	}
	list := saveFile(t, "list.txt", fmt.Appendf(nil, "%x", sha256.Sum256([]byte("listed"))))
	enrich := []string{"enrich", theirs, "-l", logs, "--hashes", list}

	send([2]string{wikiRequest("/query", "id", injection), "page"}, [2]string{wikiRequest("/clean", "id", "7"), injection},
		[2]string{wikiRequest("/listed"), "listed"}, [2]string{wikiRequest("/program"), string(headertest.Suspect(nil))},
		[2]string{post("/body", "application/x-www-form-urlencoded", "id="+url.QueryEscape(injection)), "page"},
		[2]string{post("/form", "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"id\"\r\n\r\n"+injection+"\r\n--b--\r\n"), "page"})
	stopWeir, stopSuricata := a.start(a.command(enrich...)), startSuricata()
	a.awaitInFile(ours, "\n", 5)
	a.awaitInFile(events, `"event_type":"http"`, 6)

	// The log is rotated, and Suricata starts again. Then weir is killed, and misses a request.
	stopSuricata(syscall.SIGTERM)
	a.must(os.Rename(events, events+".1"))
	send([2]string{"GET /cookie HTTP/1.1\r\nHost: wiki.example\r\nCookie: id=" + url.PathEscape(injection) + "\r\n\r\n", "page"})
	stopSuricata = startSuricata()
	a.awaitInFile(ours, "\n", 6)
	stopWeir(syscall.SIGKILL)
	send([2]string{wikiRequest("/missed", "id", injection), "page"})
	a.awaitInFile(events, `"event_type":"http"`, 2)
	stopSuricata(syscall.SIGTERM)
	a.run(append(enrich, "--once")...)

	earlier, _ := os.ReadFile(events + ".1")
	a.appendTo(events, string(earlier))
	flowOf := map[any]any{}
	for _, e := range eventsIn(t, theirs, "http") {
		flowOf[e.at("http.url")] = e["flow_id"]
	}
	var got []string
	for _, alert := range eventsIn(t, logs, "alert") {
		path, _, _ := strings.Cut(alert.at("http.url").(string), "?")
		if got = append(got, fmt.Sprintf("%s %.0f", path, alert.at("alert.signature_id"))); alert["flow_id"] != flowOf[alert.at("http.url")] {
			t.Errorf("%v does not have Suricata's flow_id", alert)
		}
	}
	want := []string{"/body 1990001", "/cookie 1990001", "/form 1990001", "/listed 1990900", "/missed 1990001", "/program 1990100", "/query 1990001"}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("alerts on %q", got)
	}
}
