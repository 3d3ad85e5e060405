package hashes_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"weir/rules/hashes"
	"weir/rules/hashes/digest"
)

func newDatabase(t *testing.T) hashes.Database {
	return hashes.Database(filepath.Join(t.TempDir(), "hashes.db"))
}

func listOf(contents ...string) (text string) {
	for _, content := range contents {
		text += hashOf(content, digest.SHA256) + "\n"
	}
	return text
}

func expect(t *testing.T, db hashes.Database, want string) {
	t.Helper()
	if got := verdicts(open(t, hashes.Sources{Database: string(db)}), "x", "y", "z"); got != want {
		t.Errorf("verdicts on x, y and z are %s, want %s", got, want)
	}
}

func TestImportAndRemove(t *testing.T) {
	db := newDatabase(t)
	must(db.Import(hashes.Import{Paths: []string{saveList(t, "one", listOf("x")), saveList(t, "two", listOf("x", "y"))}}))
	must(db.Import(hashes.Import{Paths: []string{saveList(t, "two", listOf("z"))}}))
	expect(t, db, "bbb")
	must(db.Import(hashes.Import{Paths: []string{saveList(t, "two", listOf("x", "z"))}, Replace: true}))
	expect(t, db, "b-b")
	if _, err := db.Import(hashes.Import{Paths: []string{saveList(t, "good", listOf("y")), saveList(t, "bad", "junk")}}); err == nil {
		t.Error("a list without hashes was imported")
	}
	must(db.Remove(digestsOf("z"), "one"))
	expect(t, db, "b-b")
	must(db.RemoveSource("two"))
	expect(t, db, "b--")
	must(db.Remove(digestsOf("x"), ""))
	expect(t, db, "---")
	if _, err := db.RemoveSource("two"); err == nil {
		t.Error("an unknown source was removed")
	}
}

func serve(t *testing.T, name string, handler http.HandlerFunc) hashes.Feed {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return hashes.Feed{Name: name, URL: server.URL}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		must(io.WriteString(w, body))
	}
}

func answerRaw(response string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		connection, _, err := http.NewResponseController(w).Hijack()
		defer must(connection, err).Close()
		must(io.WriteString(connection, response))
	}
}

func TestUpdateReplacesOnlyTheFeed(t *testing.T) {
	db := newDatabase(t)
	must(db.Import(hashes.Import{Paths: []string{saveList(t, "feed", listOf("x"))}}))
	must(db.Update(t.Context(), []hashes.Feed{serve(t, "feed", answer(200, listOf("x", "y")))}))
	expect(t, db, "bb-")
	next := serve(t, "feed", answer(200, listOf("z")))
	must(db.Update(t.Context(), []hashes.Feed{next}))
	expect(t, db, "b-b")
	next.Allow = true
	must(db.Update(t.Context(), []hashes.Feed{next}))
	if expect(t, db, "b-a"); len(must(db.Sources())) != 2 {
		t.Errorf("sources: %v", must(db.Sources()))
	}
}

func TestFailedFeedKeepsItsHashes(t *testing.T) {
	body := listOf("y", "w")
	for name, handler := range map[string]http.HandlerFunc{
		"error status":     answer(503, body),
		"partial content":  answer(206, body),
		"empty":            answer(200, ""),
		"login page":       answer(200, "<html>\n"+body+"</html>"),
		"error in JSON":    answer(200, `{"query_status": "unknown_auth_key"}`),
		"half-written":     answer(200, body[:120]),
		"no answer":        answerRaw(""),
		"short of length":  answerRaw("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + body),
		"last chunk lost":  answerRaw(fmt.Sprintf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", len(body), body)),
		"cut like an MD5":  answerRaw("HTTP/1.0 200 OK\r\n\r\n" + body[:65+32]),
		"endless redirect": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t)
			must(db.Update(t.Context(), []hashes.Feed{serve(t, "failing", answer(200, listOf("x")))}))
			outcomes := must(db.Update(t.Context(), []hashes.Feed{serve(t, "failing", handler), serve(t, "sound", answer(200, listOf("z")))}))
			if expect(t, db, "b-b"); outcomes[0].Err == nil || outcomes[0].Source.Total() != 1 || outcomes[1].Err != nil {
				t.Errorf("outcomes: %+v", outcomes)
			}
		})
	}
}

func TestKeyReachesOnlyItsServer(t *testing.T) {
	const key = "s3cret"
	t.Setenv("FEED_KEY", key)
	elsewhere := serve(t, "", func(w http.ResponseWriter, r *http.Request) {
		if seen := fmt.Sprint(r.URL, r.Header); strings.Contains(seen, key) {
			t.Errorf("the other server saw %s", seen)
		}
		answer(200, listOf("x"))(w, r)
	})
	for name, handler := range map[string]http.HandlerFunc{
		"redirect":  func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) },
		"echo":      answer(200, "unknown key "+key),
		"bad reply": answerRaw(key + "\r\n\r\n"),
		"hang-up":   answerRaw(""),
	} {
		feed := serve(t, name, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Auth-Key") != key || r.URL.Path != "/"+key {
				t.Errorf("the feed's server saw %v %v", r.URL, r.Header)
			}
			handler(w, r)
		})
		feed.URL, feed.Headers, feed.KeyEnv = feed.URL+"/{key}", map[string]string{"Auth-Key": "{key}"}, "FEED_KEY"
		outcome := must(newDatabase(t).Update(t.Context(), []hashes.Feed{feed}))[0]
		if said := fmt.Sprint(outcome.Err, outcome.Report); strings.Contains(said, key) || (outcome.Err == nil) != (name == "redirect") {
			t.Errorf("%s: %s", name, said)
		}
	}
}

func TestFeedSettingsAreChecked(t *testing.T) {
	for cause, feed := range map[string]hashes.Feed{
		"name":              {URL: "https://feed.test"},
		"https://":          {Name: "a", URL: "file:///etc/list"},
		"password":          {Name: "a", URL: "https://me:s3cret@feed.test"},
		"key-env must name": {Name: "a", URL: "https://feed.test/{key}"},
		"neither":           {Name: "a", URL: "https://feed.test", KeyEnv: "K"},
		"unencrypted":       {Name: "a", URL: "http://feed.test/{key}", KeyEnv: "K"},
		"not valid":         {Name: "a", URL: "https://feed.test", Headers: map[string]string{"A": "s3cret\r\nB: c"}},
	} {
		if err := feed.Validate(); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestRedirectToPlainHTTPIsRefused(t *testing.T) {
	plain := serve(t, "", answer(200, listOf("x")))
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL, http.StatusFound))
	defer secure.Close()
	defer func(original http.RoundTripper) { http.DefaultTransport = original }(http.DefaultTransport)
	http.DefaultTransport = secure.Client().Transport
	outcome := must(newDatabase(t).Update(t.Context(), []hashes.Feed{{Name: "feed", URL: secure.URL}}))[0]
	if outcome.Err == nil || !strings.Contains(outcome.Err.Error(), "from https to http") {
		t.Errorf("got %v", outcome.Err)
	}
}
