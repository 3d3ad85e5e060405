package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"weir/sensor/fleet/natstest"
)

func TestTheConsoleReadsTheStreamThatTheSettingsName(t *testing.T) {
	t.Parallel()
	settings := saveFile(t, "weir.yaml", fmt.Appendf(nil, "fleet: {url: %q}", natstest.Start(t).URL))
	mustRun(t, "replay", demoCapture, "-c", settings, "-l", t.TempDir())
	console, _ := startWeir(t, "console", "-c", settings, "--stream", "--listen", "127.0.0.1:0")
	console.Await(t, "Press Ctrl-C")
	address, token, _ := strings.Cut(regexp.MustCompile(`http://\S+`).FindString(console.said()), "#token=")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+"api/state", nil)
	natstest.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	natstest.Until(t, "the console has the alerts", func() bool {
		response, err := http.DefaultClient.Do(request)
		natstest.Must(t, err)
		defer response.Body.Close()
		state, _ := io.ReadAll(response.Body)
		return strings.Contains(string(state), `"alerts":2,`)
	})
}
