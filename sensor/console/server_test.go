package console_test

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"weir/rules/suppress"
	"weir/sensor/console"
	"weir/sensor/console/index"
)

func TestOnlyLoopbackIsListenedOn(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "8470"} {
		if _, err := console.Listen(address, &console.Logs{}); err == nil || !strings.Contains(err.Error(), "loopback") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestDataNeedsTheTokenAndTheConsolesOwnOrigin(t *testing.T) {
	logs := &console.Logs{Index: index.New(), Title: "private", Store: suppress.Store(filepath.Join(t.TempDir(), "s.json"))}
	logs.Suppressions, _ = suppress.Watch(logs.Store, nil)
	server, err := console.Listen("localhost:0", logs)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- server.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	origin, token, _ := strings.Cut(server.Link(), "/#token=")
	for _, c := range []struct {
		request, host, origin, token string
		want                         int
	}{
		{"GET /", "", "", "", 200},
		{"GET /api/state", "", origin, token, 200},
		{"GET /api/state", "localhost:9000", "http://localhost:9000", token, 200},
		{"GET /api/state", "", "", "", 401},
		{"GET /api/state?token=" + token, "", "", token[1:], 401},
		{"POST /api/alerts/1/false-alarm", "", origin, "", 401},
		{"DELETE /api/suppressions/1", "", origin, "", 401},
		{"GET /", "rebound.example", "", "", 403},
		{"GET /api/state", "127.0.0.1.example", "", token, 403},
		{"GET /api/state", "", "null", token, 403},
		{"DELETE /api/suppressions/1", "", "http://127.0.0.1:1", token, 403},
		{"DELETE /api/suppressions/1", "", origin, token, 404},
		{"GET /api/alerts/zz", "", "", token, 404},
		{`GET /api/table?from={"rows":-1}`, "", "", token, 200},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, origin+path, nil)
		request.Host, request.Header = c.host, http.Header{"Origin": {c.origin}, "Authorization": {"Bearer " + c.token}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		hasData := strings.Contains(string(body), logs.Title)
		if response.StatusCode != c.want || hasData != (c.want == 200 && path == "/api/state") || strings.Contains(string(body), token) ||
			!strings.HasPrefix(response.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'sha256-") {
			t.Errorf("%+v: %s, %.80s", c, response.Status, body)
		}
	}
}
