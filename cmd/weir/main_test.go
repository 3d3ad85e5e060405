package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"weir/reassembly/synth"
)

// TestMain lets the test binary stand in for weir, as the sensor and as its detectors.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		main()
		return
	}
	os.Exit(m.Run())
}

type outcome struct {
	stdout, stderr string
	status         int
}

// weirProcess is weir, apart from the user's own hash database.
func weirProcess(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), self, args...)
	// The race detector otherwise sleeps for a second at exit.
	command.Env = append(os.Environ(), "XDG_DATA_HOME="+t.TempDir(), "TZ=UTC", "GORACE=atexit_sleep_ms=0")
	return command
}

func runWeir(t *testing.T, stdin io.Reader, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	command := weirProcess(t, args...)
	command.Stdin, command.Stdout, command.Stderr = stdin, &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func saveFile(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func pcapOf(t *testing.T, frames ...[]byte) []byte {
	t.Helper()
	var capture bytes.Buffer
	w := synth.NewWriter(&capture)
	w.Add(frames...)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return capture.Bytes()
}

type event map[string]any

// at follows a dotted path, through the first element of any array.
func (e event) at(path string) any {
	var value any = map[string]any(e)
	for key := range strings.SplitSeq(path, ".") {
		if array, ok := value.([]any); ok && len(array) > 0 {
			value = array[0]
		}
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// eventsIn reads folder's eve.json, and keeps one type of event or, for "", all.
func eventsIn(t *testing.T, folder, eventType string) (events []event) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(folder, "eve.json"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		var e event
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		if eventType == "" || e["event_type"] == eventType {
			events = append(events, e)
		}
	}
	return events
}
