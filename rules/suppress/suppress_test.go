package suppress_test

import (
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"weir/reassembly/subject"
	"weir/rules/suppress"
	"weir/rules/verdict"
)

var client, server = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.80")

func newStore(t *testing.T) suppress.Store {
	return suppress.Store(filepath.Join(t.TempDir(), "data", "suppressions.json"))
}

func setOf(t *testing.T, scopes ...suppress.Scope) *suppress.Set {
	t.Helper()
	store := newStore(t)
	if _, _, err := store.Add(scopes, "", nil); err != nil {
		t.Fatal(err)
	}
	set, err := store.Load()
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func inField(path string) suppress.Scope {
	return suppress.Scope{Site: "Wiki.example", Path: path, Pattern: strings.Contains(path, "*"), Field: "query:q", Class: "SQLi"}
}

func request(target string, headers ...string) *suppress.Subject {
	r := &subject.Request{Target: []byte(target)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Headers = append(r.Headers, subject.Header{Name: []byte(name), Value: []byte(value)})
	}
	return &suppress.Subject{Request: r, Source: client, Destination: server}
}

func excused(set *suppress.Set, s *suppress.Subject, field, class string) bool {
	test := set.Excuses(s)
	return test != nil && test(field, class)
}

func TestPathsAreComparedAsTheyWereSent(t *testing.T) {
	for path, targets := range map[string]map[string]bool{
		"/edit": {
			"/edit": true, "/edit?q=1": true, "http://wiki.example/edit?q": true, "/edit/": false, "/Edit": false, "/edit/../admin": false,
			"/admin/../edit": false, "/edit;/x": false, "//edit": false, "/%65dit": false, "/editor": false, "http://other.example/edit": false,
		},
		"/pages/*/edit": {
			"/pages/7/edit": true, "/pages/../edit": false, "/pages/%2e%2e/edit": false, "/pages/a%2f..%2f..%2fadmin/edit": false, "/pages//edit": false,
			`/pages/a\..\../edit`: false, "/pages/a;b/edit": false, "/pages/1/2/edit": false, "/pages/7": false, "/pages/7/edit/x": false,
		},
		"/docs/**":         {"/docs/": true, "/docs/a/b.html": true, "/docs": false, "/docs/../admin": false, "/docs/a/..;/..;/admin": false, "/other": false},
		suppress.EveryPath: {"/": true, "/a%20b/../c": true},
	} {
		set := setOf(t, inField(path))
		for target, want := range targets {
			if got := excused(set, request(target, "Host: wiki.example:8080"), "query:q", "sqli"); got != want {
				t.Errorf("%s on %s: got %v", path, target, got)
			}
		}
	}
}

func TestOnlyTheNamedFieldClassAndSiteAreExcused(t *testing.T) {
	set, host := setOf(t, inField("/edit")), "Host: WIKI.example"
	if !excused(set, request("/edit", host), "query:q", "sqli") {
		t.Error("the false alarm itself is not excused")
	}
	for name, got := range map[string]bool{
		"another field": excused(set, request("/edit", host), "query:q.x", "sqli"),
		"another class": excused(set, request("/edit", host), "query:q", "xss"),
		"another site":  excused(set, request("/edit", "Host: shop.example"), "query:q", "sqli"),
		"two hosts":     excused(set, request("/edit", host, "Host: shop.example"), "query:q", "sqli"),
		"an empty host": excused(set, request("/edit", "Host: ", host), "query:q", "sqli"),
		"no host":       excused(set, request("/edit"), "query:q", "sqli"),
		"a rewrite":     excused(set, request("/edit", host, "X-Original-URL: /admin"), "query:q", "sqli"),
	} {
		if got {
			t.Errorf("%s is excused", name)
		}
	}
}

func TestAStarInAnAlertsPathIsNoPattern(t *testing.T) {
	seen := suppress.Sighting{SID: 1990001, Class: "sqli", Fields: []string{"query:q"}, Destination: server}
	seen.SetPage("wiki.example", "/**?q=1")
	set := setOf(t, seen.Scopes(false)...)
	if set.Covering(&seen) == nil || excused(set, request("/login", "Host: wiki.example"), "query:q", "sqli") {
		t.Errorf("%+v", set.All)
	}
}

func TestAlertsAreSiftedByTheirSID(t *testing.T) {
	file := &subject.File{SHA256: [32]byte{0xAB}}
	set := setOf(t,
		suppress.Scope{SID: 1, SHA256: "AB" + strings.Repeat("0", 62)},
		suppress.Scope{SID: 2, Site: "wiki.example", Path: "/edit"},
		suppress.Scope{SID: 3, Source: client, Destination: server},
		suppress.Scope{SID: 4, Source: client, Measures: []string{"peers", "bytes_sent"}},
		suppress.Scope{SID: 5, Source: client, Destination: server, Measures: []string{"regular"}},
	)
	episode := func(measures ...string) verdict.Alert {
		e := &verdict.Episode{}
		for _, name := range measures {
			e.Measures = append(e.Measures, verdict.Measure{Name: name})
		}
		return verdict.Alert{SID: 4, Evidence: []verdict.Evidence{{Episode: e}}}
	}
	beacon := func(peer netip.Addr) verdict.Alert {
		alert := episode("regular")
		alert.SID, alert.Evidence[0].Episode.Peers = 5, []verdict.Peer{{Address: peer}}
		return alert
	}
	between := &suppress.Subject{Source: client, Destination: server}
	for name, c := range map[string]struct {
		about *suppress.Subject
		alert verdict.Alert
		want  int
	}{
		"the file":               {&suppress.Subject{File: file}, verdict.Alert{SID: 1}, 1},
		"another file":           {&suppress.Subject{File: &subject.File{}}, verdict.Alert{SID: 1}, 0},
		"the file, later listed": {&suppress.Subject{File: file}, verdict.Alert{SID: verdict.ListedFileSID}, 0},
		"the page":               {request("/edit?a", "Host: wiki.example"), verdict.Alert{SID: 2}, 1},
		"another page":           {request("/view", "Host: wiki.example"), verdict.Alert{SID: 2}, 0},
		"the hosts":              {between, verdict.Alert{SID: 3, Action: "drop"}, 1},
		"the other way":          {&suppress.Subject{Source: server, Destination: client}, verdict.Alert{SID: 3}, 0},
		"what a rule blocked":    {&suppress.Subject{Source: client, Destination: server, Inline: true}, verdict.Alert{SID: 3, Action: "drop"}, 0},
		"one of the measures":    {between, episode("peers"), 1},
		"a further measure":      {between, episode("peers", "dns"), 0},
		"the peer":               {&suppress.Subject{Source: client}, beacon(server), 1},
		"another peer":           {&suppress.Subject{Source: client}, beacon(server.Next()), 0},
		"another host":           {&suppress.Subject{Source: server}, episode("peers"), 0},
	} {
		if kept, got := set.Sift(c.about, []verdict.Alert{c.alert}); got != c.want || len(kept) != 1-c.want {
			t.Errorf("%s: %d suppressed", name, got)
		}
	}
}

func TestScopesThatAreNotNarrowAreRefused(t *testing.T) {
	for _, scope := range []suppress.Scope{
		{}, {SID: 1}, {Site: "a", Class: "sqli"}, {SID: 1, Source: client}, {SID: 1, SHA256: "abc"},
		{Site: "http://a", Path: "/", Field: "path", Class: "sqli"}, {Site: "a", Path: "/?q=1", Field: "path", Class: "sqli"},
	} {
		if _, _, err := newStore(t).Add([]suppress.Scope{scope}, "", nil); err == nil {
			t.Errorf("%+v was stored", scope)
		}
	}
}

func TestWritersDoNotLoseEachOthersChanges(t *testing.T) {
	store := newStore(t)
	var writers sync.WaitGroup
	for i := range 16 {
		writers.Go(func() {
			finding := verdict.Evidence{Field: "query:q", Value: "select " + strconv.Itoa(i), Span: []int{0, 6}}
			if _, saved, err := store.Add([]suppress.Scope{inField("/" + strconv.Itoa(i/2))}, "", []verdict.Evidence{finding}); err != nil || saved != 1 {
				t.Error(saved, err)
			}
		})
	}
	writers.Wait()
	lines := func() int {
		text, _ := os.ReadFile(store.Examples())
		return strings.Count(string(text), "\n")
	}
	set, err := store.Load()
	if err != nil || len(set.All) != 8 || lines() != 16 {
		t.Fatalf("%+v, %v, %d examples", set, err, lines())
	}
	if _, err := store.Remove([]string{set.All[0].ID, "unknown"}, false); !errors.Is(err, suppress.ErrUnknown) || lines() != 16 {
		t.Errorf("%v, %d examples", err, lines())
	}
	for i, keep := range []bool{false, true} {
		if _, err := store.Remove([]string{set.All[i].ID}, keep); err != nil || lines() != 14 {
			t.Errorf("%v, %d examples", err, lines())
		}
	}
	for _, path := range []string{string(store), store.Examples()} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o640 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestRedactedValueIsNoExample(t *testing.T) {
	finding := verdict.Evidence{Field: "query:q", Value: "***' OR 1=1", Span: []int{3, 11}}
	if _, saved, err := newStore(t).Add([]suppress.Scope{inField("/")}, "", []verdict.Evidence{finding}); saved != 0 || err != nil {
		t.Error(saved, err)
	}
}

func TestWatcherFollowsChangesAndOutlivesDamage(t *testing.T) {
	store, warnings := newStore(t), 0
	w, err := suppress.Watch(store, func(string) { warnings++ })
	if err != nil || !w.Current().Empty() {
		t.Fatal(err)
	}
	if _, _, err := store.Add([]suppress.Scope{inField("/")}, "", nil); err != nil {
		t.Fatal(err)
	}
	for start := time.Now(); w.Current().Empty(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 5*time.Second {
			t.Fatal("the change went unnoticed")
		}
	}
	for text, want := range map[string]string{
		`{"format":2,"other":1}`: "newer weir", `{"format":1,"suppressions":[{"sid":1}]}`: "suppression 1", `{`: "not a file", `{}`: "no format",
		`{"format":1,"suppressions":[{"sid":1,"site":"a","path":"/","until":"2027"}]}`: "until",
		`{"format":1} {"format":1}`: "more follows",
		"\ufeff" + `{"format":3}`:   "format 3",
	} {
		if err := os.WriteFile(string(store), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		before := warnings
		if w.Refresh(); w.Current().Empty() || warnings != before+1 {
			t.Errorf("%s: %d warnings", text, warnings-before)
		}
		if _, _, err := store.Add([]suppress.Scope{inField("/")}, "", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzPatternsNeverLeaveTheirFolder(f *testing.F) {
	f.Add("/docs/a/b?x")
	f.Add("http://wiki.example/docs/%2e%2e/admin")
	store := suppress.Store(filepath.Join(f.TempDir(), "s.json"))
	_, _, _ = store.Add([]suppress.Scope{inField("/docs/**")}, "", nil)
	set, err := store.Load()
	if err != nil || set.Empty() {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, target string) {
		if parsed, err := url.ParseRequestURI(target); err == nil && excused(set, request(target, "Host: wiki.example"), "query:q", "sqli") {
			if resolved := path.Clean(parsed.Path); !strings.HasPrefix(resolved+"/", "/docs/") {
				t.Errorf("%q leads to %q", target, resolved)
			}
		}
	})
}

func TestFormat1KeepsItsIDsAndItsMeaning(t *testing.T) {
	const released = "testdata/version1.json"
	set, err := suppress.Store(released).Load()
	if err != nil || len(set.All) != 4 {
		t.Fatal(set, err)
	}
	text, _ := os.ReadFile(released)
	for _, s := range set.All {
		if !strings.Contains(string(text), s.ID) {
			t.Errorf("%s has the new ID %s", s, s.ID)
		}
	}
	if !excused(set, request("/pages/7/edit", "Host: wiki.example"), "body:text", "xss") {
		t.Error("the pattern no longer applies")
	}
}
