package verdict_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/detectors/finding"
	"weir/detectors/plugin"
	"weir/rules/hashes"
	"weir/rules/verdict"
)

var (
	sqli = &plugin.Threat{Class: "sqli", Sid: 1}
	xss  = &plugin.Threat{Class: "xss", Sid: 2}
)

func TestOneAlertForEachClassWithAllItsFindings(t *testing.T) {
	alerts := verdict.Decide([]finding.Finding{
		{Detector: "forest", Threat: sqli, Score: 0.99},
		{Detector: "reviewer", Threat: sqli, Score: 0.9, Alerts: true},
		{Detector: "reviewer", Threat: sqli, Score: 0.95, Alerts: true},
		{Detector: "forest", Threat: xss, Score: 0.3},
	}, nil)
	if len(alerts) != 1 || alerts[0].SID != 1 || alerts[0].Score != 0.95 || len(alerts[0].Evidence) != 3 ||
		!alerts[0].ModelOnly() || !slices.Equal(alerts[0].Detectors(), []string{"forest", "reviewer"}) {
		t.Errorf("%+v", alerts)
	}
}

func TestListsBeatModels(t *testing.T) {
	findings := []finding.Finding{{Detector: "model", Threat: xss, Alerts: true}}
	if alerts := verdict.Decide(findings, &hashes.Match{Allowed: true}); alerts != nil {
		t.Errorf("an allowed file: %+v", alerts)
	}
	for basis, findings := range map[string][]finding.Finding{"hash": nil, "hash ml": findings} {
		alerts := verdict.Decide(findings, &hashes.Match{Label: "Mirai"})
		if len(alerts) != 1 || alerts[0].SID != verdict.ListedFileSID || strings.Join(alerts[0].Basis, " ") != basis || alerts[0].Evidence[0].Label != "Mirai" {
			t.Errorf("a listed file: %+v", alerts)
		}
	}
}

func TestSecretsStayOutOfEvidence(t *testing.T) {
	const attack = "' or 1=1"
	for _, c := range []struct {
		place              plugin.Place
		field, value, want string
	}{
		{plugin.Place_PLACE_QUERY, "query:id", "\xff@--", `\xff@--`},
		{plugin.Place_PLACE_BODY, "body:comment", "very nice@--", "very nice@--"},
		{plugin.Place_PLACE_BODY, "body:kennwort", "hunter2@", "***@"},
		{plugin.Place_PLACE_BODY, "body:user.Password", "hunter2@x", "***@***"},
		{plugin.Place_PLACE_BODY, "body:note", "@ pwd: hunter2", "@***"},
		{plugin.Place_PLACE_BODY, "body:t", "eyJhbGciOiJIUzI1NiJ9xyz@", "***@"},
		{plugin.Place_PLACE_BODY, "body", "hunter2@", "***@"},
		{plugin.Place_PLACE_COOKIE, "cookie:a", "hunter2@", "***@"},
		{plugin.Place_PLACE_HEADER, "header:x-custom", "hunter2@", "***@"},
	} {
		start := strings.Index(c.value, "@")
		f := finding.Finding{Threat: sqli, Alerts: true, Place: c.place, Field: c.field, Value: []byte(strings.Replace(c.value, "@", attack, 1)), Start: start, End: start + len(attack)}
		e := verdict.Decide([]finding.Finding{f}, nil)[0].Evidence[0]
		if e.Value != strings.Replace(c.want, "@", attack, 1) || e.Excerpt != attack || e.Value[e.Span[0]:e.Span[1]] != attack {
			t.Errorf("%s: %+v", c.field, e)
		}
	}
}

func TestTokenInsideASpanIsHidden(t *testing.T) {
	value := []byte("Bearer SECRETTOKEN123<script>")
	f := finding.Finding{Threat: xss, Alerts: true, Place: plugin.Place_PLACE_HEADER, Value: value, End: len(value), Reasons: []string{"SECRETTOKEN123<"}}
	if e := verdict.Decide([]finding.Finding{f}, nil)[0].Evidence[0]; e.Value != "Bearer ***<script>" || e.Excerpt != e.Value || e.Reasons[0] != "***<" {
		t.Errorf("%+v", e)
	}
}

func TestLimiter(t *testing.T) {
	limiter, scanner := verdict.NewLimiter(2, time.Minute), verdict.Repeat{Source: netip.MustParseAddr("10.0.0.1"), SID: 1}
	otherClass := scanner
	otherClass.SID = 2
	got := []bool{
		limiter.Allow(scanner, 0), limiter.Allow(scanner, 1), limiter.Allow(scanner, 2),
		limiter.Allow(otherClass, 3), limiter.Allow(scanner, int64(time.Minute)), verdict.NewLimiter(0, time.Minute).Allow(scanner, 0),
	}
	if want := []bool{true, true, false, true, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
