//go:build corpus

package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"weir/detectors/pe/petest"
)

func TestPulledModelIsUsedByDefault(t *testing.T) {
	copied := filepath.Join(os.Getenv("WEIR_SHARED"), "data", "ember2024")
	// The hub's name does not resolve, so the download succeeds only through the proxy.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(copied, filepath.Base(r.URL.Path)+".zst"))
	}))
	defer proxy.Close()
	program := saveFile(t, "inert.exe", petest.Image{}.Build())
	for _, source := range [][]string{nil, {"--from", copied}} {
		env := []string{"XDG_DATA_HOME=" + t.TempDir(), "HF_ENDPOINT=http://hub.invalid", "HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
		for _, args := range [][]string{append([]string{"models", "pull", "ember2024"}, source...), {"models"}, {"scan", "--json", program}} {
			command := weirProcess(t, args...)
			command.Env = append(command.Env, env...)
			if out, err := command.CombinedOutput(); err != nil || !regexp.MustCompile(`ember all@af4ec038|"ember":0\.`).Match(out) {
				t.Errorf("%v: %v: %s", args, err, out)
			}
		}
	}
}
