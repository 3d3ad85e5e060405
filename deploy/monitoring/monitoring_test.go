// Package monitoring checks the dashboard and the alerting rules against what a sensor exports.
package monitoring

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"weir/detectors/host"
	"weir/detectors/plugin"
	"weir/reassembly/oddity"
	"weir/sensor/fleet"
	"weir/sensor/metrics"
	"weir/sensor/output"
	"weir/sensor/pipeline"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	// selector is a metric with its matchers, and matcher a label with its value.
	selector = regexp.MustCompile(`\b([a-z]\w*)(\{[^{}]*\})?( *\()?`)
	matcher  = regexp.MustCompile(`(\w+)(=~|!~|!=|=)"([^"]*)"`)
	grouping = regexp.MustCompile(`\b(?:by|on|without|ignoring) \(([^)]*)\)`)
	mention  = regexp.MustCompile(`\{\{ *(?:\$labels\.)?(\w+) *\}\}`)
	span     = regexp.MustCompile(`\[[^\]]*\]|\b(and|or|unless)\b`)
)

// exported returns the label=value pairs of each metric that an inline sensor of a fleet serves.
func exported(t *testing.T) map[string][]string {
	// A deferred detector has no process until it is asked.
	detector := must(host.Start(context.Background(), host.Spec{
		Command: []string{"weir"}, Deferred: &plugin.Description{Name: "files", Model: "1", FileTypes: []string{"*"}},
	}))
	defer detector.Close()
	state := &metrics.State{
		Snapshot: &pipeline.Snapshot{Detectors: []*host.Detector{detector}},
		LinksUp:  map[string]bool{"eth1": true}, Outputs: map[string]output.Counts{"events": {}}, Fleet: &fleet.Counts{},
	}
	state.Inline, state.Oddities = true, map[string]uint64{string(oddity.FlowEvicted): 1}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() { _ = metrics.Serve(listener, func() *metrics.State { return state }) }()
	response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	// Prometheus adds up, and two labels to all.
	pairs := map[string][]string{}
	for line := range strings.Lines("up 1\n" + string(must(io.ReadAll(response.Body)))) {
		if !strings.HasPrefix(line, "#") {
			found := selector.FindStringSubmatch(line)
			pairs[found[1]] = slices.Concat(pairs[found[1]], matcher.FindAllString(found[2], -1), []string{`job="weir"`, `instance=""`})
		}
	}
	return pairs
}

// unknown lists the metrics, labels and values in a query, and in the text shown with it, that are not exported.
func unknown(exported map[string][]string, query, text string) (names []string) {
	var available, wanted []string
	has := func(pairs []string, prefix string) bool {
		return slices.ContainsFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, prefix) })
	}
	for _, found := range selector.FindAllStringSubmatch(span.ReplaceAllString(grouping.ReplaceAllString(query, ""), ""), -1) {
		pairs, known := exported[found[1]]
		if isFunction := found[3] != ""; !known && !isFunction {
			names = append(names, found[1])
		}
		for _, m := range matcher.FindAllStringSubmatch(found[2], -1) {
			if known && (!has(pairs, m[1]+"=") || m[2] == "=" && !has(pairs, m[0])) {
				names = append(names, m[0])
			}
		}
		available = append(available, pairs...)
	}
	for _, found := range slices.Concat(grouping.FindAllStringSubmatch(query, -1), mention.FindAllStringSubmatch(text, -1)) {
		wanted = append(wanted, strings.Split(found[1], ", ")...)
	}
	return append(names, slices.DeleteFunc(wanted, func(label string) bool { return has(available, label+"=") })...)
}

func read(t *testing.T, name string, into any) {
	// JSON is YAML too.
	if err := yaml.Unmarshal(must(os.ReadFile(name)), into); err != nil {
		t.Fatal(err)
	}
}

func TestEveryMetricAndLabelIsExported(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []map[string]string }
	}
	var alerts struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary string }
			}
		}
	}
	read(t, "dashboard.json", &dashboard)
	read(t, "alerts.yaml", &alerts)
	known, checked := exported(t), 0
	check := func(query, text string) {
		if checked++; query == "" || len(unknown(known, query, text)) > 0 {
			t.Errorf("weir does not export %q, which %q needs", unknown(known, query, text), query)
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			check(target["expr"], target["legendFormat"])
		}
	}
	for _, rule := range alerts.Groups[0].Rules {
		check(rule.Expr, rule.Annotations.Summary)
		if !strings.Contains(string(must(os.ReadFile("alerts_test.yaml"))), "alertname: "+rule.Alert+"\n") {
			t.Errorf("%s has no test for promtool", rule.Alert)
		}
	}
	if want := strings.Count(string(must(os.ReadFile("dashboard.json")))+string(must(os.ReadFile("alerts.yaml"))), "expr"); checked != want {
		t.Errorf("checked %d of %d queries", checked, want)
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			metric, label, _ := strings.Cut(strings.TrimSuffix(variable.Query, ")"), ", ")
			check(metric, "{{"+label+"}}")
		}
	}
}

func TestTheCheckFindsEachKindOfMistake(t *testing.T) {
	got := unknown(exported(t), `sum by (port) (rate(weir_packet_total[5m])) and weir_reloads_total{result="bad", kind=~"x"}`, "{{ $labels.detector }}")
	if want := []string{"weir_packet_total", `result="bad"`, `kind=~"x"`, "port", "detector"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
