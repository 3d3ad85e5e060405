package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"weir/detectors/payload"
	"weir/reassembly/synth"
)

func TestModelsListsTheBundlesInUse(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, payload.Embedded()); err != nil {
		t.Fatal(err)
	}
	settings := saveFile(t, "weir.yaml", []byte("detectors: {payload: {bundle: "+folder+"}}"))
	for want, args := range map[string][]string{"(built in)": nil, "(" + folder + ")": {"-c", settings}, folder: {folder}} {
		result := runWeir(t, nil, append([]string{"models"}, args...)...)
		first, _, _ := strings.Cut(result.stdout, "\n")
		if result.status != 0 || !strings.HasPrefix(first, "payload ") || !strings.Contains(first, want) || !strings.Contains(result.stdout, "false alarms") {
			t.Errorf("%v: %+v", args, result)
		}
	}
	if result := runWeir(t, nil, "models", filepath.Join(folder, "forest.bin")); result.status != 2 || !strings.Contains(result.stderr, "manifest.json") {
		t.Errorf("%+v", result)
	}
	if err := os.Truncate(filepath.Join(folder, "forest.bin"), 100); err != nil {
		t.Fatal(err)
	}
	if result := runWeir(t, nil, "models", folder); result.status != 2 || !strings.Contains(result.stderr, "forest.bin does not have the SHA-256") {
		t.Errorf("damaged: %+v", result)
	}
}

func TestModelsListsTheFileModels(t *testing.T) {
	result := runWeir(t, nil, "models")
	for _, want := range []string{"header ", "opcode ", "family ", "pdf ", "ember is not installed"} {
		if result.status != 0 || !strings.Contains(result.stdout, "\n"+want) {
			t.Errorf("no %q in %+v", want, result)
		}
	}
}

func TestPullRefusesWhatIsNotTheModel(t *testing.T) {
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "tree") }))
	defer hub.Close()
	t.Setenv("HF_ENDPOINT", hub.URL)
	impostor := saveFile(t, "EMBER2024_all.model", []byte("tree"))
	for want, args := range map[string][]string{
		hub.URL + "/joyce8/":      {"pull", "ember2024"},
		"does not have the SHA":   {"pull", "EMBER2024", "--from", filepath.Dir(impostor)},
		"published EMBER2024":     {impostor},
		"holds no EMBER2024_all":  {"pull", "ember2024", "--from", t.TempDir()},
		"can be pulled is ember2": {"pull", "other"},
	} {
		if result := runWeir(t, nil, append([]string{"models"}, args...)...); result.status != 2 || !strings.Contains(result.stderr, want) {
			t.Errorf("%v: %+v", args, result)
		}
	}
}

func TestFeaturesAreTheSameFromAFileAndACapture(t *testing.T) {
	const request = "POST /cart?note=it%27s HTTP/1.1\r\nHost: a.example\r\nContent-Length: 11\r\n\r\n" + `{"a":"b c"}`
	capture := saveFile(t, "site.pcap", pcapOf(t, synth.NewConn(1).Exchange(request, "HTTP/1.1 204 No Content\r\n\r\n")...))
	row := `{"label": 0, "raw_b64": "` + base64.StdEncoding.EncodeToString([]byte(request)) + `"}`
	labelled := saveFile(t, "site.jsonl.zst", zstd.EncodeTo(nil, []byte(row)))
	fromCapture, fromFile := runWeir(t, nil, "features", "--benign-capture", capture), runWeir(t, nil, "features", labelled)
	if fromCapture != fromFile || fromFile.status != 0 || !strings.Contains(fromFile.stdout, `"value":"it's"`) {
		t.Errorf("%+v\n%+v", fromCapture, fromFile)
	}
}
