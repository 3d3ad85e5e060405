package main

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"weir/reassembly/synth"
)

const (
	demoCapture = "../../docs/demo/demo.pcap"
	demoHashes  = "../../docs/demo/hashes.txt"
	injection   = "1' UNION SELECT name, password FROM users--"
)

func served(body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func replayed(t *testing.T, capture []byte, args ...string) (logs string, result outcome) {
	t.Helper()
	logs = t.TempDir()
	if result = runWeir(t, bytes.NewReader(capture), append([]string{"replay", "-", "-l", logs}, args...)...); result.status != 0 {
		t.Fatalf("%+v", result)
	}
	return logs, result
}

func TestDemoShowsItsAlertsWithEvidence(t *testing.T) {
	logs := t.TempDir()
	result := runWeir(t, nil, "replay", demoCapture, "--hashes", demoHashes, "-l", logs)
	var got []string
	for _, alert := range eventsIn(t, logs, "alert") {
		url, _, _ := strings.Cut(alert.at("http.url").(string), "?")
		got = append(got, fmt.Sprintln(int(alert.at("alert.signature_id").(float64)), url, alert.at("http.status"),
			alert.at("alert.metadata.basis"), alert.at("alert.context.findings.field"), alert.at("direction")))
	}
	want := []string{
		"1990001 /product 200 [ml] query:id to_server\n",
		"1990002 /review 200 [ml] body:text to_server\n",
		"1990900 /downloads/invoice.bin 200 [hash] <nil> to_client\n",
	}
	if result.status != 0 || !slices.Equal(got, want) {
		t.Errorf("%+v\n%q", result, got)
	}
	for _, shown := range []string{"3 alerts", "Hashes from your lists: 1.", "query:id = 7' UNION SELECT name, password FROM users--", "«UNION SELECT»",
		"body:text = <script>alert(document.cookie)</script>", "Demo.Harmless.Invoice"} {
		if !strings.Contains(result.stdout, shown) {
			t.Errorf("the summary lacks %q:\n%s", shown, result.stdout)
		}
	}
	alerted := slices.DeleteFunc(eventsIn(t, logs, "flow"), func(e event) bool { return e.at("flow.alerted") == false })
	if info, _ := os.Stat(filepath.Join(logs, "eve.json")); len(alerted) != 3 || info.Mode()&0o117 != 0 {
		t.Errorf("%d flows alerted, and the log has mode %v", len(alerted), info.Mode())
	}
}

func TestInputThatIsNoCaptureGetsOneLineAndStatus2(t *testing.T) {
	notes := saveFile(t, "notes.pcap", []byte("just some text"))
	for want, args := range map[string][]string{
		notes + ": not a pcap or pcapng capture":       {demoCapture, notes},
		"absent.pcap: no such file or directory":       {"absent.pcap"},
		"standard input: not a pcap or pcapng capture": {"-"},
	} {
		logs := t.TempDir()
		result := runWeir(t, strings.NewReader("text"), append([]string{"replay", "-l", logs}, args...)...)
		if left, _ := os.ReadDir(logs); result != (outcome{stderr: "weir: " + want + "\n", status: 2}) || len(left) > 0 {
			t.Errorf("%+v, leaving %v", result, left)
		}
	}
}

func TestCutCaptureGivesWhatCameBeforeAndAWarning(t *testing.T) {
	capture := pcapOf(t, synth.NewConn(1).Exchange("GET /before HTTP/1.1\r\n\r\n", served("body"))...)
	logs, result := replayed(t, capture[:len(capture)-5])
	events := eventsIn(t, logs, "")
	if !strings.Contains(result.stderr, "cut short; the 7 packets before that were read") || !strings.Contains(result.stdout, "capture.cut_short") ||
		len(events) != 4 || events[1].at("http.url") != "/before" || events[3].at("stats.decoder.pkts") != 7.0 {
		t.Errorf("%+v\n%v", result, events)
	}
}

func TestReplayAppendsAfterATornLine(t *testing.T) {
	log := saveFile(t, "eve.json", []byte(`{"torn":`))
	runWeir(t, bytes.NewReader(pcapOf(t)), "replay", "-", "-l", filepath.Dir(log))
	if text, _ := os.ReadFile(log); !bytes.HasPrefix(text, []byte("{\"torn\":\n{\"timestamp\"")) {
		t.Errorf("%s", text)
	}
}

func TestLogThatCannotBeWrittenIsAnError(t *testing.T) {
	logs := t.TempDir()
	if err := os.Symlink("/dev/full", filepath.Join(logs, "eve.json")); err != nil {
		t.Fatal(err)
	}
	if result := runWeir(t, nil, "replay", demoCapture, "-l", logs); result.status != 2 || !strings.Contains(result.stderr, "no space left") {
		t.Errorf("%+v", result)
	}
}

func TestTrafficStaysTextAndSecretsStayOut(t *testing.T) {
	body := `{"user":"` + injection + `","password":"hunter2secret"}`
	request := fmt.Sprintf("POST /\x1b[2J\xff\"\\ HTTP/1.1\r\nAuthorization: Bearer hunter2secret\r\nCookie: sid=hunter2secret\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	logs, result := replayed(t, pcapOf(t, synth.NewConn(1).Exchange(request, served(""))...))
	alerts := eventsIn(t, logs, "alert")
	if len(alerts) == 0 || alerts[0].at("http.url") != "/\x1b[2J\\xff\"\\" || strings.ContainsAny(result.stdout, "\x1b") {
		t.Errorf("%v\n%q", alerts, result.stdout)
	}
	if everything := fmt.Sprint(eventsIn(t, logs, ""), result); strings.Contains(everything, "hunter2") {
		t.Error(everything)
	}
}

func TestMD5ListAndAllowList(t *testing.T) {
	const content = "a small file"
	capture := pcapOf(t, synth.NewConn(1).Exchange("GET /f HTTP/1.1\r\n\r\n", served(content))...)
	list := saveFile(t, "list.md5", fmt.Appendf(nil, "%x\n", md5.Sum([]byte(content))))
	for want, args := range [][]string{{"--hashes", list, "--allow-hashes", list}, {"--hashes", list}} {
		if logs, _ := replayed(t, capture, args...); len(eventsIn(t, logs, "alert")) != want {
			t.Errorf("%v: want %d alerts", args, want)
		}
	}
}

func TestInterruptStillWritesWhatWasRead(t *testing.T) {
	logs := t.TempDir()
	command := weirProcess(t, "replay", "-", "-l", logs)
	pipe, _ := command.StdinPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = pipe.Write(pcapOf(t, synth.NewConn(1).Exchange("GET / HTTP/1.1\r\n\r\n", served(""))...))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if text, _ := os.ReadFile(filepath.Join(logs, "eve.json")); len(text) > 0 {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("nothing is written while the pipe stays open")
		}
	}
	_ = command.Process.Signal(syscall.SIGINT)
	_ = command.Wait()
	if events := eventsIn(t, logs, ""); command.ProcessState.ExitCode() != 130 || len(events) != 3 || events[2]["event_type"] != "stats" {
		t.Errorf("%v after %v", events, command.ProcessState)
	}
}

func TestConfigIsPrintedAndChecked(t *testing.T) {
	printed := runWeir(t, nil, "config", "--workers", "3")
	if result := runWeir(t, nil, "config", "check", saveFile(t, "weir.yaml", []byte(printed.stdout))); result.status != 0 || !strings.Contains(printed.stdout, "workers: 3") {
		t.Errorf("%+v on\n%s", result, printed.stdout)
	}
	for want, text := range map[string]string{
		`line 2: unknown key "colour"`: "workers: 1\ncolour: red",
		"detector /absent":             "detectors: {plugins: [{command: [/absent]}]}",
	} {
		if result := runWeir(t, nil, "config", "check", "-c", saveFile(t, "weir.yaml", []byte(text))); result.status != 2 || !strings.Contains(result.stderr, want) {
			t.Errorf("%+v", result)
		}
	}
}
