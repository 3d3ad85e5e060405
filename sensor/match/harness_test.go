package match_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"weir/reassembly/synth"
	"weir/sensor/capture"
	"weir/sensor/config"
	"weir/sensor/pipeline"
)

var askSuricata = flag.Bool("suricata", false, "check the expected results against the installed Suricata too")

// site is a folder with rules, the files that they name, and a capture.
type site struct {
	t      testing.TB
	folder string
}

func newSite(t testing.TB, files map[string]string, frames [][]byte) site {
	t.Helper()
	s := site{t, t.TempDir()}
	var pcap bytes.Buffer
	w := synth.NewWriter(&pcap)
	w.Add(frames...)
	s.must(w.Flush())
	s.must(os.WriteFile(s.path("test.pcap"), pcap.Bytes(), 0o600))
	for name, text := range files {
		s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
	}
	return s
}

func (s site) path(name string) string { return filepath.Join(s.folder, name) }

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// sighting is a signature's alert on the flows of the nth client.
type sighting struct{ sid, client int }

// weir replays the capture with no detectors, and counts the alerts.
func (s site) weir(workers int) (map[sighting]int, *pipeline.Report) {
	s.t.Helper()
	c := config.Default()
	c.LogDir, c.Workers, c.Rules.Files, c.HomeNet = s.t.TempDir(), workers, []string{s.folder}, config.HomeNet{"10.0.0.0/8"}
	c.Hashes, c.Detectors = config.Hashes{Database: s.path("none")}, config.Detectors{}
	complain := func(line string) { s.t.Error(line) }
	judges, err := pipeline.OpenJudges(s.t.Context(), c, complain)
	s.must(err)
	defer judges.Close()
	sources, _, err := capture.Find([]string{s.path("test.pcap")})
	s.must(err)
	report, err := (&pipeline.Replay{Sources: sources, Config: c, Judges: judges, Warn: complain}).Run(s.t.Context())
	s.must(err)
	return s.alertsIn(c.LogDir), report
}

func (s site) suricata() map[sighting]int {
	s.t.Helper()
	logs := s.t.TempDir()
	settings, err := filepath.Abs("testdata/suricata.yaml")
	s.must(err)
	command := exec.Command("suricata", "-c", settings, "-r", "test.pcap", "-S", s.path("test.rules"), "-l", logs, "--runmode", "single",
		"--init-errors-fatal", "--set", "threshold-file=threshold.config", "--set", "default-rule-path="+s.folder)
	command.Dir = s.folder
	if output, err := command.CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, output)
	}
	return s.alertsIn(logs)
}

func (s site) alertsIn(folder string) map[sighting]int {
	s.t.Helper()
	log, err := os.ReadFile(filepath.Join(folder, "eve.json"))
	s.must(err)
	counts := map[sighting]int{}
	for line := range bytes.Lines(log) {
		var e struct {
			Source      netip.Addr `json:"src_ip"`
			Destination netip.Addr `json:"dest_ip"`
			Alert       *struct {
				SID int `json:"signature_id"`
			}
		}
		if s.must(json.Unmarshal(line, &e)); e.Alert == nil {
			continue
		}
		client := e.Source.As4()
		if client[0] != 10 {
			client = e.Destination.As4()
		}
		counts[sighting{e.Alert.SID, int(client[2])<<8 | int(client[3])}]++
	}
	return counts
}
