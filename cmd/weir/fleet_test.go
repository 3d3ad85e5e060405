package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"weir/detectors/header"
	"weir/detectors/header/headertest"
	"weir/detectors/plugin"
	"weir/reassembly/synth"
	"weir/sensor/fleet/natstest"
)

// withTransformer is set where the tests have ONNX Runtime. Without it only files travel.
var withTransformer = os.Getenv("WEIR_ONNXRUNTIME") != ""

// programCounter is a plugin that alerts on every program and logs it. In a worker, the first
// process to get one that ends in "stall" never answers.
type programCounter struct{}

func init() {
	if len(os.Args) == 2 && os.Args[1] == "program-counter" {
		plugin.Serve(programCounter{})
	}
}

func (programCounter) Describe() *plugin.Description {
	return &plugin.Description{
		Name: "counter", Model: "1", FileTypes: []string{"application/x-dosexec"},
		Threats: []*plugin.Threat{{Class: "program", Sid: 1000002, Signature: "LOCAL program", Category: "Policy", Severity: 3}},
	}
}

func (programCounter) Judge(ctx context.Context, batch *plugin.Batch) (findings []*plugin.Finding, _ error) {
	for i, file := range batch.Files {
		content, err := file.Bytes(ctx)
		if err != nil {
			return nil, err
		}
		if bytes.HasSuffix(content, []byte("stall")) && os.Mkdir(os.Getenv("STALLED"), 0o700) == nil {
			fmt.Fprintln(os.Stderr, "stalling in mid-file")
			select {}
		}
		findings = append(findings, &plugin.Finding{Subject: plugin.Subject_SUBJECT_FILE, Index: uint32(i), Class: "program", Score: 1, Threshold: 1})
	}
	return findings, nil
}

// background is a weir process with what it has written.
type background struct {
	*exec.Cmd
	natstest.Lines
}

func startWeir(t testing.TB, args ...string) (*background, io.WriteCloser) {
	t.Helper()
	p := &background{Cmd: weirProcess(t, args...)}
	p.Stdout, p.Stderr = &p.Lines, &p.Lines
	input, err := p.StdinPipe()
	natstest.Must(t, err)
	natstest.Must(t, p.Start())
	t.Cleanup(func() {
		if _ = p.Wait(); t.Failed() {
			t.Logf("%v: %s", args, &p.Lines)
		}
	})
	return p, input
}

func (p *background) said() string { return p.Lines.String() }

func mustRun(t *testing.T, args ...string) string {
	t.Helper()
	result := runWeir(t, nil, args...)
	if result.status != 0 {
		t.Fatalf("%v: %+v", args, result)
	}
	return result.stdout + result.stderr
}

func wantSaid(t *testing.T, said string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(said, text) {
			t.Errorf("%q is not in\n%s", text, said)
		}
	}
}

// startRestricted returns a server, and the URL of a user with the permissions that the manual gives a sensor.
func startRestricted(t *testing.T) (_ *natstest.Server, sensorURL string) {
	manual, err := os.ReadFile("../../docs/fleet.md")
	natstest.Must(t, err)
	_, permissions, _ := strings.Cut(string(manual), "```conf\n")
	permissions, _, _ = strings.Cut(permissions, "```")
	const users = `no_auth_user: admin
		authorization: {users: [{user: admin, password: admin}, {user: sensor, password: s3cret, permissions: $SENSOR}]}`
	server := natstest.Start(t, func(o *natsserver.Options) { natstest.Must(t, o.ProcessConfigString(permissions+users)) })
	return server, strings.Replace(server.URL, "://", "://sensor:s3cret@", 1)
}

// wantStreamed checks that the stream holds a sensor's logs, byte for byte.
func wantStreamed(t *testing.T, server *natstest.Server, name, folder string) {
	t.Helper()
	for _, log := range []string{"eve", "health"} {
		local, err := os.ReadFile(filepath.Join(folder, log+".json"))
		if streamed := server.Text("weir.events." + log + "." + name + ".*"); err != nil || len(local) == 0 || !bytes.Equal(streamed, local) {
			t.Errorf("%s of %s: the stream has %d bytes and the file %d: %v", log, name, len(streamed), len(local), err)
		}
	}
}

// alertsIn returns the alerts in log folders, sorted, and without their places in a capture.
func alertsIn(t *testing.T, folders ...string) (alerts []string) {
	for _, folder := range folders {
		for _, e := range eventsIn(t, folder, "alert") {
			for _, key := range []string{"timestamp", "flow_id", "flow", "pcap_cnt", "pcap_filename"} {
				delete(e, key)
			}
			text, _ := json.Marshal(e)
			alerts = append(alerts, string(text))
		}
	}
	slices.Sort(alerts)
	return alerts
}

func TestTwoSensorsAndTwoWorkersGiveTheAlertsOfOneMachine(t *testing.T) {
	t.Parallel()
	self, _ := os.Executable()
	cases, block, allow := fileCases()
	for _, dear := range []string{"bomb.zip", "deep.zip"} {
		delete(cases, dear)
	}
	settings := func(env string) string {
		return saveFile(t, "weir.yaml", fmt.Appendf(nil, "workers: 2\nhashes: {block: [%s], allow: [%s]}\ndetectors: {deadline: 1m, behaviour: {enabled: false}, codebert: {enabled: %t, runtime: %q}, plugins: [{command: [%s, program-counter], env: [%s]}]}",
			saveFile(t, "block", []byte(block)), saveFile(t, "allow", []byte(allow)), withTransformer, os.Getenv("WEIR_ONNXRUNTIME"), self, env))
	}
	sensorSettings, workerSettings := settings(""), settings("STALLED="+filepath.Join(t.TempDir(), "stalled"))

	// Each sensor's traffic comes in three acts. Both see the same files in the first.
	var everything [][]byte
	var acts [2][3][]byte
	connections := uint32(0)
	for sensor := range acts {
		var capture bytes.Buffer
		writer := synth.NewWriter(&capture)
		exchange := func(target string, content []byte) {
			connections++
			frames := synth.NewConn(connections).Exchange("GET "+target+" HTTP/1.1\r\nHost: shop.example\r\n\r\n", served(string(content)))
			writer.Add(frames...)
			everything = append(everything, frames...)
		}
		for act := range acts[sensor] {
			for _, name := range slices.Sorted(maps.Keys(cases)) {
				if act == 0 {
					exchange("/"+name, cases[name].content)
				}
			}
			for n := range 100 {
				exchange(fmt.Sprintf("/page?n=%d", n), []byte("a page"))
			}
			exchange("/?id="+url.QueryEscape(fmt.Sprint(connections, "' UNION SELECT name, password FROM users--")), nil)
			ending := []string{"", "stall", ""}[act]
			exchange("/new.exe", headertest.Suspect(fmt.Append(make([]byte, 3<<19), sensor, act, ending)))
			natstest.Must(t, writer.Flush())
			acts[sensor][act] = bytes.Clone(capture.Bytes())
			capture.Reset()
		}
	}

	server, sensorURL := startRestricted(t)
	workerFolder := t.TempDir()
	var workers, sensors [2]*background
	var inputs [2]io.WriteCloser
	names, folders := []string{"east", "west"}, []string{t.TempDir(), t.TempDir()}
	for i := range workers {
		workers[i], _ = startWeir(t, "worker", "--nats", server.URL, "-c", workerSettings, "-l", workerFolder)
	}
	alone := t.TempDir()
	mustRun(t, "replay", saveFile(t, "all.pcap", pcapOf(t, everything...)), "-c", sensorSettings, "-l", alone)
	for _, worker := range workers {
		worker.Await(t, "ready")
	}
	for i := range sensors {
		sensors[i], inputs[i] = startWeir(t, "replay", "-", "--nats", sensorURL, "--sensor-name", names[i], "-c", sensorSettings, "-l", folders[i])
	}
	play := func(act int) {
		for i, input := range inputs {
			_, err := input.Write(acts[i][act])
			natstest.Must(t, err)
		}
	}
	awaitPrograms := func(count int) {
		for _, folder := range folders {
			natstest.Until(t, "the act's last program is judged", func() bool {
				logged, _ := os.ReadFile(filepath.Join(folder, "eve.json"))
				return bytes.Count(logged, []byte(`"url":"/new.exe"`)) >= 4*count // an http event, a fileinfo and two alerts
			})
		}
	}
	play(0)
	awaitPrograms(1)

	play(1)
	stalled := -1
	natstest.Until(t, "a worker is in mid-file", func() bool {
		stalled = slices.IndexFunc(workers[:], func(w *background) bool { return strings.Contains(w.said(), "stalling") })
		return stalled >= 0
	})
	natstest.Must(t, workers[stalled].Process.Kill())
	awaitPrograms(2)

	server.Stop()
	play(2)
	awaitPrograms(3)
	server.Restart()
	for i, sensor := range sensors {
		sensor.Await(t, "is back")
		inputs[i].Close()
		natstest.Must(t, sensor.Wait())
		// Only the last program, by both detectors: the survivor took over the killed worker's file.
		wantSaid(t, sensor.said(), "judged here: 2.")
		if withTransformer {
			wantSaid(t, sensor.said(), "Doubtful values judged by workers: 2, here: 1.")
		}
		wantStreamed(t, server, names[i], folders[i])
	}
	if got, want := alertsIn(t, folders...), alertsIn(t, alone); !slices.Equal(got, want) || len(want) < 50 {
		t.Errorf("the fleet has %d alerts, and one machine %d:\n%s\n\n%s", len(got), len(want), strings.Join(got, "\n"), strings.Join(want, "\n"))
	}

	survivor := workers[1-stalled]
	survivor.Await(t, "is back")
	natstest.Until(t, "the worker is known again", func() bool {
		return strings.Contains(mustRun(t, "fleet", "status", "--nats", server.URL), "Workers: 1.")
	})
	natstest.Must(t, survivor.Process.Signal(syscall.SIGTERM))
	natstest.Must(t, survivor.Wait())
	wantSaid(t, survivor.said(), "Jobs left to their sensors: 0.")
}

func TestWhatIsPublishedAppliesAlsoWhileNATSIsAway(t *testing.T) {
	t.Parallel()
	server, secret := startRestricted(t)
	logs := t.TempDir()
	settings := saveFile(t, "weir.yaml", fmt.Appendf(nil, "fleet: {url: %q, name: edge}\ndetectors: {payload: {enabled: false}, behaviour: {enabled: false}}", secret))
	sum := func(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

	var said strings.Builder
	for kind, path := range map[string]string{
		"hashes":       saveFile(t, "bad.txt", []byte(sum("listed")+"\n"+sum("allowed")+"\n"+sum("suppressed"))),
		"allow-hashes": saveFile(t, "good.txt", []byte(sum("allowed"))),
		"suppressions": saveFile(t, "s.json", fmt.Appendf(nil, `{"format":1,"suppressions":[{"sid":1990900,"sha256":%q}]}`, sum("suppressed"))),
		"rules":        saveFile(t, "local.rules", []byte(`alert http any any -> any any (msg:"page"; http.uri; content:"/3"; sid:7;)`)),
		"model":        headerModel(t, "version", "published"),
	} {
		said.WriteString(mustRun(t, "fleet", "publish", kind, path, "--nats", server.URL))
	}
	var frames [][]byte
	for i, content := range []string{"listed", "allowed", "suppressed", "ruled", string(headertest.Suspect(nil))} {
		frames = append(frames, synth.NewConn(uint32(i+1)).Exchange(fmt.Sprintf("GET /%d HTTP/1.1\r\n\r\n", i), served(content))...)
	}
	capture, seen := saveFile(t, "a.pcap", pcapOf(t, frames...)), 0
	replay := func(want string) {
		t.Helper()
		said.WriteString(mustRun(t, "replay", capture, "-c", settings, "-l", logs))
		var got []string
		for _, e := range eventsIn(t, logs, "alert")[seen:] {
			model, _, _ := strings.Cut(fmt.Sprint(e.at("alert.context.findings.model")), "@")
			got, seen = append(got, fmt.Sprintf("%v %.0f %t", e.at("http.url"), e.at("alert.signature_id"), model == "published")), seen+1
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
	const all = "/0 1990900 false, /3 7 false, /4 1990100 true"
	replay(all)
	server.Stop()
	replay(all)
	wantSaid(t, said.String(), "is away, so this sensor judges alone", "of events wait in the spool")
	for _, args := range [][]string{{"fleet", "send", "-c", settings, "-l", logs}, {"fleet", "list", "-c", settings}, {"worker", secret}, {"replay", secret}} {
		result := runWeir(t, nil, args...)
		if said.WriteString(result.stderr); result.status != 2 {
			t.Errorf("%v: %+v", args, result)
		}
	}

	server.Restart()
	said.WriteString(mustRun(t, "fleet", "send", "-c", settings, "-l", logs))
	wantStreamed(t, server, "edge", logs)
	mustRun(t, "fleet", "withdraw", "rules", "local", "--nats", server.URL)
	mustRun(t, "fleet", "withdraw", "model", "header", "--nats", server.URL)
	replay("/0 1990900 false, /4 1990100 false")
	wantSaid(t, runWeir(t, nil, "fleet", "withdraw", "hashes", "bad", "-c", settings).stderr, "Permissions Violation")
	if listed := mustRun(t, "fleet", "list", "-c", settings); strings.Count(listed, "\n") != 4 || !strings.Contains(listed, "allow-hashes  good") {
		t.Error(listed)
	}
	if said.WriteString(mustRun(t, "config", "-c", settings)); strings.Contains(said.String(), "s3cret") {
		t.Errorf("the password was shown:\n%s", &said)
	}
}

func TestAWorkerTakesOverAPublishedModel(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	settings := saveFile(t, "weir.yaml", fmt.Appendf(nil, "fleet: {url: %q}\ndetectors: {payload: {enabled: false}}", server.URL))
	worker, _ := startWeir(t, "worker", "-c", settings, "-l", t.TempDir())
	capture := saveFile(t, "a.pcap", pcapOf(t, synth.NewConn(1).Exchange("GET / HTTP/1.1\r\n\r\n", served(string(headertest.Suspect(nil))))...))
	replay := func(want string) {
		t.Helper()
		wantSaid(t, mustRun(t, "replay", capture, "-c", settings, "-l", t.TempDir()), want)
	}
	worker.Await(t, "ready")
	replay("by workers: 1, known to the fleet: 0,")
	replay("by workers: 0, known to the fleet: 1,")
	mustRun(t, "fleet", "publish", "model", headerModel(t, "features", "unknown"), "-c", settings)
	worker.Await(t, "model header is not taken over")
	mustRun(t, "fleet", "publish", "model", headerModel(t, "version", "2"), "-c", settings)
	natstest.Until(t, "the worker has it", func() bool { return strings.Count(worker.said(), "ready") == 3 })
	replay("by workers: 1, known to the fleet: 0,")
}

// headerModel returns a copy of the built-in bundle, with one change to its manifest.
func headerModel(t *testing.T, key, value string) (folder string) {
	folder = filepath.Join(t.TempDir(), "model")
	natstest.Must(t, os.CopyFS(folder, header.Embedded()))
	var manifest map[string]any
	text, _ := os.ReadFile(filepath.Join(folder, "manifest.json"))
	natstest.Must(t, json.Unmarshal(text, &manifest))
	manifest[key] = value
	text, _ = json.Marshal(manifest)
	natstest.Must(t, os.WriteFile(filepath.Join(folder, "manifest.json"), text, 0o600))
	return folder
}

func TestTheBinaryHoldsNoServer(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !bytes.Contains(packages, []byte("nats.go/jetstream")) || bytes.Contains(packages, []byte("nats-server")) {
		t.Errorf("%v: %s", err, packages)
	}
}
