//go:build browser

package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"weir/detectors/header/headertest"
)

func TestConsoleGoesFromAReplayToAFalseAlarmThatStaysQuiet(t *testing.T) {
	t.Parallel()
	b, logs, next := newBrowser(newAnalyst(t)), t.TempDir(), t.TempDir()
	link, stop := b.serve(logs)
	b.open(link)
	b.see("h2", "Waiting for events")

	capture := captureOfRequests(t, "page", wikiRequest("/login", "name", "admin' OR '1'='1' --"), wikiRequest("/edit", "text", "Grüße "+injection))
	b.run("replay", capture, "-l", logs)
	b.click(".rank", "SQL injection")
	b.see(".total", "2 alerts")
	b.drag(".u-over")
	b.click(".chip", "Until")
	b.press("/\bwiki.example/edit") // the driver types the shortcut too
	b.see(".total", "1 alert in")
	b.click(".row", "query:text")
	b.see("pre.value", "Grüße "+injection)
	if marked := b.evaluate(`document.querySelector("pre.value mark").textContent`); !strings.Contains(marked, "UNION SELECT") || marked != eventsIn(t, logs, "alert")[1].at("alert.context.findings.excerpt") {
		t.Errorf("%q is marked", marked)
	}
	for selector, text := range map[string]string{".steps": "percent", ".score": "threshold 0.", ".event": "GET /edit", ".copyable": "ip.addr == 10.0.0.2 && "} {
		b.see(selector, text)
	}
	shared := b.evaluate("location.href")

	b.click("button", "False alarm")
	b.see("dialog", "sqli in query:text at wiki.example/edit")
	b.click("dialog input[name=note]", "")
	b.press("our own wiki\r")
	b.see(".notice", "our own wiki")
	if summary := b.run("replay", capture, "-l", next); !slices.Equal(alertedFields(t, next), []string{"/login query:name"}) || !strings.Contains(summary, "1 false alarm") {
		t.Error(summary)
	}
	b.click("nav a", "Alerts")
	b.see("button", "1 marked false is hidden")

	// The console follows its log through rotation.
	b.must(os.Rename(filepath.Join(logs, "eve.json"), filepath.Join(logs, "eve.json.1")))
	b.run("replay", capture, "-l", logs)
	b.see(".total", "2 alerts in 1 group")
	b.click("nav a", "Suppressions")
	b.click("button", "Undo")
	b.see("h2", "Nothing is suppressed")
	if summary := b.run("replay", capture, "-l", next); !strings.Contains(summary, "2 alerts") {
		t.Error(summary)
	}

	// A colleague gets the link, but not the token with it.
	_, token, _ := strings.Cut(link, "token=")
	if b.evaluate("localStorage.clear()"); strings.Contains(shared, token) {
		t.Errorf("the token is in %s", shared)
	}
	b.open(shared)
	b.see("h2", "needs its token")
	b.press(token + "\r")
	b.see("pre.value", injection)
	stop()
	b.see("#problem", "does not answer")
}

func TestReportWorksOfflineAndTrafficStaysText(t *testing.T) {
	t.Parallel()
	b, logs := newBrowser(newAnalyst(t)), filepath.Join(t.TempDir(), "it's $HOME")
	const markup = `</script><img src=x onerror=alert(1)>`
	b.run("replay", "-l", logs, captureOfRequests(t, string(zipped(packed{name: markup + "\u202efdp.exe", content: headertest.Suspect(nil)})), wikiRequest("/a.zip")),
		captureOfRequests(t, "", wikiRequest("/search", markup, markup), wikiRequest("/edit", "text", injection)))
	b.appendTo(filepath.Join(logs, "eve.json"), suricataLine("alert", 9, `"alert":{"signature_id":2,"severity":1,"signature":"=cmd|' /c calc'!A1;@SUM(1)",`+
		`"references":["javascript:alert(1)"]},"http":{"hostname":"<b>site","url":"/\u001b[2J"}`)+`{"timestamp":"2027-01-02T10:0`)
	b.appendTo(filepath.Join(logs, "usage.json"), `{"timestamp":"2027-01-02T10:00:00.000000+0000","host":"10.0.0.1","seconds":300,"status":"anomalous",`+
		`"score":0.9,"threshold":0.5,"observed":{"bytes_sent":9000},"expected":{"bytes_sent":20}}`+"\n")
	report := filepath.Join(t.TempDir(), "report.html")
	b.run("report", logs, "-o", report)
	if info, err := os.Stat(report); err != nil || info.Mode().Perm()&0o007 != 0 {
		t.Errorf("%v, %v", info, err)
	}

	b.open("file://" + report)
	b.see(".spot", "Dropped packets")
	for _, c := range [][3]string{
		{"Cross-site", "pre.value", markup},
		{"executable", "h3", markup + `\u{202e}fdp.exe`},
		{"calc", "pre.request", `/\x1b[2J`},
		{"SQL", "h3", "query:text"},
	} {
		b.click("nav a", "Alerts")
		b.click(".row", c[0])
		if b.see(c[1], c[2]); b.evaluate(`document.querySelector("main :is(img, script, a:not([href^='#/']))")`) != "null" {
			t.Errorf("%s: text became markup", c[0])
		}
	}

	// The report cannot write, but its command does.
	b.click("button", "False alarm")
	command := b.evaluate("%s.textContent", b.find("dialog .copyable code", "weir suppress"))
	shell := b.command()
	shell.Path, shell.Args = "/bin/sh", []string{"sh", "-c", `weir() { "$0" "$@"; }; ` + command, shell.Path}
	if out, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(out), "sqli in query:text at wiki.example/edit") {
		t.Errorf("%s: %v: %s", command, err, out)
	}
	b.click("dialog button", "Close")

	b.click("nav a", "Hosts")
	b.click("td a", "10.0.0.1")
	b.see(".badge", "Unusual")
	b.see("figure:has(canvas)", "Bytes sent")

	b.open(fmt.Sprintf("file://%s#/alerts?severity=1&basis=foreign", report))
	b.see(".total", "1 alert")
	exported := b.evaluate(`new Promise((done) => { URL.createObjectURL = (blob) => (done(blob.text()), "#"); HTMLElement.prototype.click = () => {}; %s.dispatchEvent(new Event("click")) })`, b.find("button", "Export CSV"))
	rows, err := csv.NewReader(strings.NewReader(exported)).ReadAll()
	if err != nil || len(rows) != 2 || !slices.Contains(rows[1], `'=cmd|' /c calc'!A1;'@SUM(1)`) || regexp.MustCompile(`[,;]"*[=+@-]|\x1b`).MatchString(exported) {
		t.Errorf("%v in %s", err, exported)
	}
}
