//go:build netns

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"weir/sensor/config"
	"weir/sensor/live/lab"
)

const (
	site         = "http://" + lab.ServerIP
	injectionURL = site + "/page?id=7%27+UNION+SELECT+name%2c+password+FROM+users--"
	// hashesOnly starts no detector, which saves seconds under the race detector.
	hashesOnly = "detectors: {payload: {enabled: false}, files: {enabled: false}}\n"
)

// testbed is a network whose server runs nginx. Each file is also served in chunks under
// /chunked/, ended by closing under /closed/, in gzip under /packed/, and slowly under /slow/.
type testbed struct {
	*lab.Network
	t   *testing.T
	www string
}

func newTestbed(t *testing.T, build func() (*lab.Network, error)) *testbed {
	t.Parallel()
	n, err := build()
	succeed(t, err)
	b := &testbed{Network: n, t: t, www: t.TempDir()}
	t.Cleanup(n.Close)
	succeed(t, n.Server.Nginx(b.www, fmt.Sprintf(`client_max_body_size 0; ssi_types *;
		location /chunked/ { alias %[1]s/; ssi on; }
		location /closed/ { alias %[1]s/; ssi on; chunked_transfer_encoding off; }
		location /packed/ { alias %[1]s/; gzip on; gzip_types *; }
		location /slow/ { alias %[1]s/; limit_rate 500k; }
		location /put/ { alias %[1]s/; dav_methods PUT; }`, b.www)))
	b.publish("page", 600)
	return b
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// publish puts a file of noise on the server.
func (b *testbed) publish(name string, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(content)
	succeed(b.t, os.WriteFile(filepath.Join(b.www, name), content, 0o600))
	return content
}

func hashList(contents ...[]byte) (list []byte) {
	for _, content := range contents {
		list = fmt.Appendf(list, "%x\n", sha256.Sum256(content))
	}
	return list
}

func (b *testbed) curl(args ...string) ([]byte, error) {
	return b.Client.Output("curl", append([]string{"-q", "--silent", "--show-error", "--max-time", "20"}, args...)...)
}

// fetch fails the test unless curl gets just what is wanted.
func (b *testbed) fetch(want []byte, args ...string) {
	b.t.Helper()
	if got, err := b.curl(args...); err != nil || want != nil && !bytes.Equal(got, want) {
		b.t.Errorf("curl %v got %d bytes of %d: %v", args, len(got), len(want), err)
	}
}

func (b *testbed) until(what string, done func() bool) {
	b.t.Helper()
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			b.t.Fatal("never: " + what)
		}
	}
}

type sensorProcess struct {
	*lab.Job
	bed  *testbed
	logs string
}

// command prepares weir with a configuration. Its time limits allow for the race detector on a busy machine.
func (b *testbed) command(settings string, args ...string) (command *exec.Cmd, logs string) {
	if !regexp.MustCompile("(?m)^inline:").MatchString(settings) {
		settings += "inline: {stall-timeout: 10s, verdict-deadline: 10s}\n"
	}
	logs = filepath.Join(b.t.TempDir(), "logs")
	return weirProcess(b.t, append(args, "-l", logs, "-c", saveFile(b.t, "weir.yaml", []byte(settings)))...), logs
}

func (b *testbed) sensor(settings string, args ...string) *sensorProcess {
	b.t.Helper()
	return b.launch(b.command(settings, args...))
}

func (b *testbed) launch(command *exec.Cmd, logs string) *sensorProcess {
	b.t.Helper()
	p, err := b.Sensor.Launch(command, "weir: ready: ")
	succeed(b.t, err)
	b.t.Cleanup(func() {
		if p.Stop(os.Kill); b.t.Failed() {
			health, _ := os.ReadFile(filepath.Join(logs, "health.json"))
			b.t.Logf("%s\n%.3000s", p.Said(), health)
		}
	})
	return &sensorProcess{p, b, logs}
}

// signal sends one, and waits for the sensor to answer with a text.
func (s *sensorProcess) signal(signal syscall.Signal, answer string) {
	s.bed.t.Helper()
	succeed(s.bed.t, s.Process.Signal(signal))
	succeed(s.bed.t, s.Await(answer))
}

func (s *sensorProcess) finish() {
	s.bed.t.Helper()
	if status := s.Stop(syscall.SIGTERM); status != 0 {
		s.bed.t.Fatalf("exit status %d", status)
	}
}

func (s *sensorProcess) awaitLogged(text string) {
	s.bed.t.Helper()
	s.bed.until(text+" is logged", func() bool {
		logged, _ := os.ReadFile(filepath.Join(s.logs, "eve.json"))
		return bytes.Contains(logged, []byte(text))
	})
}

func (s *sensorProcess) metric(name string) float64 {
	s.bed.t.Helper()
	page, err := s.bed.Sensor.Output("curl", "-q", "--silent", "--fail", "http://"+config.DefaultMetrics+"/metrics")
	succeed(s.bed.t, err)
	match := regexp.MustCompile("(?m)^weir_" + regexp.QuoteMeta(name) + " (.+)$").FindSubmatch(page)
	if match == nil {
		s.bed.t.Fatalf("no %s in\n%s", name, page)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	succeed(s.bed.t, err)
	return value
}
