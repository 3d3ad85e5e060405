package pipeline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"weir/detectors/plugin"
	"weir/reassembly/synth"
	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/pipeline"
)

const marker = "<forbidden>"

// slowMarker makes the detector take half a second.
const slowMarker = "<slow>"

// markerDetector finds the marker in values and files, so that these tests do not depend on a model.
type markerDetector struct{}

func (markerDetector) Describe() *plugin.Description {
	return &plugin.Description{
		Name: "marker", Model: "1", Values: plugin.Values_VALUES_UNLESS_PLAIN, FileTypes: []string{"application/x-dosexec"},
		Threats: []*plugin.Threat{{Class: "marker", Sid: 1000001, Signature: "Marker", Category: "Test", Severity: 3}},
	}
}

func (markerDetector) Judge(ctx context.Context, batch *plugin.Batch) (findings []*plugin.Finding, err error) {
	for i, value := range batch.Values {
		if bytes.Contains(value, []byte(slowMarker)) {
			time.Sleep(500 * time.Millisecond)
		}
		if at := bytes.Index(value, []byte(marker)); at >= 0 {
			findings = append(findings, &plugin.Finding{Index: uint32(i), Class: "marker", Score: 1, Start: uint32(at), End: uint32(at + len(marker))})
		}
	}
	for i, file := range batch.Files {
		reader, err := file.Open(ctx)
		if err != nil {
			return nil, err
		}
		content, _ := io.ReadAll(reader)
		if bytes.Contains(content, []byte(slowMarker)) {
			time.Sleep(500 * time.Millisecond)
		}
		if bytes.HasSuffix(content, []byte(marker)) {
			findings = append(findings, &plugin.Finding{Subject: plugin.Subject_SUBJECT_FILE, Index: uint32(i), Class: "marker", Score: 1})
		}
	}
	return findings, nil
}

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "marker-detector") {
		plugin.Serve(markerDetector{})
	}
	os.Exit(m.Run())
}

// sensor replays captures with the marker detector.
type sensor struct {
	t      *testing.T
	config *config.Config
	judges *pipeline.Judges
}

func newSensor(t *testing.T, blocked ...string) *sensor {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	s := &sensor{t: t, config: config.Default()}
	s.config.Hashes = config.Hashes{Database: filepath.Join(t.TempDir(), "none"), Block: blocked}
	s.config.Detectors = config.Detectors{Plugins: []config.Plugin{{Command: []string{self, "marker-detector"}, Env: []string{"GORACE=atexit_sleep_ms=0"}}}}
	if s.judges, err = pipeline.OpenJudges(t.Context(), s.config, func(line string) { t.Error(line) }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.judges.Close() })
	return s
}

// saveCapture writes frames, with pause after each.
func saveCapture(t *testing.T, frames [][]byte, pause time.Duration) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "test.pcap"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w := synth.NewWriter(file)
	for _, frame := range frames {
		w.Add(frame)
		w.Now = w.Now.Add(pause)
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

// replay runs the captures into a new log folder.
func (s *sensor) replay(paths ...string) *pipeline.Report {
	s.t.Helper()
	sources, _, err := capture.Find(paths)
	if err != nil {
		s.t.Fatal(err)
	}
	s.config.LogDir = s.t.TempDir()
	run := pipeline.Replay{Sources: sources, Config: s.config, Judges: s.judges, Warn: func(line string) { s.t.Error(line) }}
	report, err := run.Run(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return report
}

func (s *sensor) log(name string) []byte {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(s.config.LogDir, name))
	if err != nil {
		s.t.Fatal(err)
	}
	return text
}

// content returns the events of some types, without times, IDs and counters.
func (s *sensor) content(types ...string) []string {
	return contentOf(s.t, s.log("eve.json"), types...)
}

func contentOf(t *testing.T, log []byte, types ...string) (lines []string) {
	t.Helper()
	for line := range bytes.Lines(log) {
		var event map[string]any
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		if slices.Contains(types, event["event_type"].(string)) {
			for _, key := range []string{"timestamp", "flow_id", "pcap_cnt", "pcap_filename", "in_iface"} {
				delete(event, key)
			}
			line, _ = json.Marshal(event)
			lines = append(lines, string(line))
		}
	}
	return lines
}
