package console

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/rules/suppress"
	"weir/sensor/console/index"
)

// No request gets data without the token, and what is called JSON is JSON.
func FuzzRequests(f *testing.F) {
	events := filepath.Join(f.TempDir(), "eve.json")
	const alert = `{"timestamp":"2027-01-02T10:00:00.000000+0000","flow_id":1,"event_type":"alert","src_ip":"192.0.2.1","alert":{"signature":"private"}}` + "\n"
	if err := os.WriteFile(events, []byte(alert), 0o600); err != nil {
		f.Fatal(err)
	}
	sources, _ := index.Files(events, func(string) {})
	logs := &Logs{Index: index.New(sources...), Title: "private", Store: suppress.Store(filepath.Join(f.TempDir(), "s.json"))}
	defer logs.Index.Close()
	logs.Suppressions, _ = suppress.Watch(logs.Store, nil)
	if err := logs.Index.Update(f.Context()); err != nil {
		f.Fatal(err)
	}
	logs.Index.Samples(1, func(a *index.Alert) bool {
		f.Add(false, "/api/alerts/"+a.ID, "", "")
		f.Add(true, "/api/alerts/"+a.ID+"/false-alarm", "", `{"every_path":true,"note":"n"}`)
		return true
	})
	f.Add(false, "/api/table", `{"epoch":1,"rows":1,"words":-1,"kinds":9}`, "")
	f.Add(false, "/api/hosts/2001:db8::1", "", "")
	handler := (&Server{logs: logs, token: "token"}).handler()
	f.Fuzz(func(t *testing.T, post bool, path, from, body string) {
		for _, token := range []string{"token", "other"} {
			request := httptest.NewRequest(map[bool]string{false: http.MethodGet, true: http.MethodPost}[post], "http://localhost/", strings.NewReader(body))
			request.URL.Path, request.URL.RawQuery = path, url.Values{"from": {from}}.Encode()
			request.Header.Set("Authorization", "Bearer "+token)
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, request)
			if token == "other" && path != "/" && answer.Code != http.StatusUnauthorized ||
				answer.Header().Get("Content-Type") == "application/json" && !json.Valid(answer.Body.Bytes()) {
				t.Errorf("%d: %.200s", answer.Code, answer.Body)
			}
		}
	})
}
