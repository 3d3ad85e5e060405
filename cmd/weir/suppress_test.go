package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/synth"
	"weir/rules/suppress"
	"weir/rules/verdict"
)

// analyst runs weir with no settings, and keeps its data from one run to the next.
type analyst struct {
	testing.TB
	data string
}

func newAnalyst(tb testing.TB) analyst { return analyst{tb, tb.TempDir()} }

func (a analyst) must(err error) {
	if a.Helper(); err != nil {
		a.Fatal(err)
	}
}

func (a analyst) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	a.must(err)
	command := exec.CommandContext(a.Context(), self, args...)
	command.Env = append(os.Environ(), "XDG_DATA_HOME="+a.data, "TZ=UTC", "GORACE=atexit_sleep_ms=0")
	return command
}

// run returns what a command that must succeed prints.
func (a analyst) run(args ...string) string {
	a.Helper()
	var stderr strings.Builder
	command := a.command(args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		a.Fatalf("weir %q: %v: %s%s", args, err, out, &stderr)
	}
	return string(out)
}

// wikiRequest is a request with a query of names and values.
func wikiRequest(path string, pairs ...string) string {
	var query []string
	for pair := range slices.Chunk(pairs, 2) {
		query = append(query, url.QueryEscape(pair[0])+"="+url.QueryEscape(pair[1]))
	}
	return "GET " + path + "?" + strings.Join(query, "&") + " HTTP/1.1\r\nHost: wiki.example\r\n\r\n"
}

// captureOfRequests saves a capture in which each request has a flow of its own, and is answered with page.
func captureOfRequests(t *testing.T, page string, requests ...string) string {
	var frames [][]byte
	for i, request := range requests {
		frames = append(frames, synth.NewConn(uint32(i+1)).Exchange(request, served(page))...)
	}
	return saveFile(t, "requests.pcap", pcapOf(t, frames...))
}

// alertedFields lists each alert's path and first field.
func alertedFields(t *testing.T, logs string) (places []string) {
	for _, alert := range eventsIn(t, logs, "alert") {
		path, _, _ := strings.Cut(fmt.Sprint(alert.at("http.url")), "?")
		places = append(places, fmt.Sprint(path, " ", alert.at("alert.context.findings.field")))
	}
	return places
}

func TestFalseAlarmIsSilencedAndHidesNoOtherAttack(t *testing.T) {
	t.Parallel()
	a, first, second := newAnalyst(t), t.TempDir(), t.TempDir()
	var eight []string
	for i := range 8 {
		eight = append(eight, fmt.Sprint("f", i), fmt.Sprint(i, injection))
	}
	harmless := []string{wikiRequest("/edit", "text", injection), wikiRequest("/many", eight...)}
	a.run("replay", captureOfRequests(t, "", harmless...), "-l", first)
	ids := regexp.MustCompile(`(?m)^[0-9a-f]{12}`).FindAllString(a.run("suppress", "alert", "-l", first), -1)
	if out := a.run(append([]string{"suppress", "alert", "-l", first, "--note", "our\x1b[2J wiki"}, ids...)...); strings.Count(out, "Suppressed") != 9 {
		t.Fatal(out)
	}

	capture := captureOfRequests(t, "", append(harmless,
		wikiRequest("/edit", "text", injection, "id", injection),
		wikiRequest("/many", append(eight, "ninth", "9"+injection)...),
		wikiRequest("/edit/../admin", "text", injection),
		wikiRequest("/edit", "text", "<script>alert(document.cookie)</script>"),
	)...)
	summary := a.run("replay", capture, "-l", second)
	got := slices.DeleteFunc(alertedFields(t, second), func(place string) bool { return strings.HasSuffix(place, " path") })
	if want := []string{"/edit query:id", "/many query:ninth", "/edit/../admin query:text", "/edit query:text"}; !slices.Equal(got, want) {
		t.Errorf("alerts on %q", got)
	}
	if counted := eventsIn(t, second, "stats")[0].at("stats.detect.alerts_suppressed"); counted != 2.0 || !strings.Contains(summary, "Suppressed: 2 false alarms") {
		t.Errorf("%v counted in\n%s", counted, summary)
	}

	// Training gets the value itself, in its place, as part of a benign request.
	examples := filepath.Join(a.data, "weir", "suppressions-examples.jsonl")
	if rows := a.run("features", examples); !strings.Contains(rows, `"value":"`+injection+`","place":"query"`) || strings.Count(rows, `"request":true`) != 9 || strings.Contains(rows, `"label":1`) {
		t.Errorf("%.2000s", rows)
	}

	var listed []struct{ ID, Field string }
	a.must(json.Unmarshal([]byte(a.run("suppress", "list", "--json")), &listed))
	if table := a.run("suppress", "list"); !strings.Contains(table, `sqli in query:text at wiki.example/edit  our\x1b[2J wiki`) {
		t.Error(table)
	}
	for _, one := range listed {
		if one.Field == "query:text" {
			a.run("suppress", "remove", one.ID)
		}
	}
	if text, _ := os.ReadFile(examples); bytes.Count(text, []byte("\n")) != 8 || !strings.Contains(a.run("replay", capture, "-l", second), "Suppressed: 1 false alarm ") {
		t.Errorf("after the undo, the examples are %s", text)
	}
}

func TestFileAndRuleAlertsAreSuppressed(t *testing.T) {
	t.Parallel()
	a, logs, content := newAnalyst(t), t.TempDir(), "an inert stand-in"
	list := saveFile(t, "list.txt", fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(content))))
	rules := saveFile(t, "local.rules", []byte(`alert http any any -> any any (msg:"Old page"; http.uri; content:"/old"; sid:1;)`))
	replay := []string{"replay", captureOfRequests(t, content, wikiRequest("/old/a"), wikiRequest("/old/b")), "--hashes", list, "-S", rules, "-l", logs}
	a.run(replay...)
	listing := a.run("suppress", "alert", "-l", logs)
	for _, match := range regexp.MustCompile(`(?m)^(\w{12})  .*\n +SID \d+ (on the file|at wiki.example/old/a)`).FindAllStringSubmatch(listing, -1) {
		a.run("suppress", "alert", "-l", logs, match[1])
	}
	if summary := a.run(replay...); !strings.Contains(summary, "1 alert:\nSuppressed: 3 false alarms") || !strings.Contains(summary, "wiki.example/old/b") {
		t.Error(listing, summary)
	}
	if out := a.run("scan", "--hashes", list, saveFile(t, "file", []byte(content))); !strings.Contains(out, "Suppressed: 1 false alarm") {
		t.Error(out)
	}
}

func TestMistakesWithLogsAndSuppressionsAreNamed(t *testing.T) {
	t.Parallel()
	report := filepath.Join(t.TempDir(), "r.html")
	for want, args := range map[string][]string{
		"there is no eve.json":  {"report", t.TempDir(), "-o", report},
		"not EVE events":        {"report", demoHashes, "-o", report},
		"must end in .html":     {"report", ".", "-o", "eve.json"},
		"no such file":          {"console", filepath.Join(t.TempDir(), "missing")},
		"no such suppression":   {"suppress", "remove", "0123456789"},
		"path, field and class": {"suppress", "add", "--site", "wiki.example"},
	} {
		if got := runWeir(t, nil, args...); got.status != 2 || !strings.Contains(got.stderr, want) {
			t.Errorf("%q: %+v", args, got)
		}
	}
}

func TestExampleGivesTrainingTheValueInItsPlace(t *testing.T) {
	t.Parallel()
	store, value := suppress.Store(filepath.Join(t.TempDir(), "s.json")), "/a b\"'; select + é\r\n"
	places := map[string]string{
		"path": "path", "query:q": "query", "body:a.b": "body", "cookie:c": "cookie", "header:user-agent": "user_agent",
		"header:referer": "referer", "header:x-note": "header", "filename:photo": "filename",
	}
	for field := range places {
		scope, finding := suppress.Scope{Site: "a", Path: "/", Field: field, Class: "sqli"}, verdict.Evidence{Field: field, Value: value, Span: []int{0, 1}}
		if _, saved, err := store.Add([]suppress.Scope{scope}, "", []verdict.Evidence{finding}); saved != 1 {
			t.Fatal(err)
		}
	}
	got := map[string]bool{}
	for line := range strings.Lines(newAnalyst(t).run("features", store.Examples())) {
		var row struct{ Value, Place string }
		if json.Unmarshal([]byte(line), &row) == nil && row.Value == value {
			got[row.Place] = true
		}
	}
	for field, place := range places {
		if !got[place] {
			t.Errorf("the value of %s is not in %s", field, place)
		}
	}
}

func TestASuppressionThatLooksMistypedIsQueried(t *testing.T) {
	t.Parallel()
	a := newAnalyst(t)
	for flags, doubts := range map[string]int{
		"--site wiki.example --paths /a/* --field query:q --class SQLi": 0,
		"--site wiki.example --path /a/* --field q --class sql":         3,
	} {
		if said := a.run(strings.Fields("suppress add " + flags)...); strings.Count(said, "may silence nothing") != doubts {
			t.Errorf("%s: %s", flags, said)
		}
	}
}
