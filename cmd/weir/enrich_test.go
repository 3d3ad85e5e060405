package main

import (
	"bytes"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func suricataLine(eventType string, flow int, rest string) string {
	return fmt.Sprintf(`{"timestamp":"2027-01-02T10:00:00.000000+0000","flow_id":%d,"event_type":%q,"src_ip":"192.0.2.%[1]d","src_port":40000,`+
		`"dest_ip":"192.0.2.250","dest_port":80,"proto":"TCP",%[3]s}`+"\n", flow, eventType, rest)
}

func attackEvent(flow int) string {
	return suricataLine("http", flow, `"tx_id":0,"http":{"hostname":"wiki.example","url":"/edit?text=`+url.QueryEscape(injection)+`","http_method":"GET"}`)
}

func (a analyst) appendTo(path, text string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	a.must(err)
	_, err = file.WriteString(text)
	a.must(errors.Join(err, file.Close()))
}

// start runs a command until the test ends, or until it is stopped.
func (a analyst) start(command *exec.Cmd) (stop func(syscall.Signal)) {
	a.must(command.Start())
	stop = func(signal syscall.Signal) {
		_ = command.Process.Signal(signal)
		_ = command.Wait()
	}
	a.Cleanup(func() { stop(syscall.SIGKILL) })
	return stop
}

func (a analyst) awaitInFile(path, text string, times int) {
	a.Helper()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		content, _ := os.ReadFile(path)
		if bytes.Count(content, []byte(text)) >= times {
			return
		}
		if time.Since(start) > 30*time.Second {
			a.Fatalf("%s does not have %s %d times:\n%s", path, text, times, content)
		}
	}
}

func alertedFlows(t *testing.T, logs string) (flows []any) {
	for _, alert := range eventsIn(t, logs, "alert") {
		flows = append(flows, alert["flow_id"])
	}
	return flows
}

func TestEnrichNeitherLosesNorDoublesThroughRotationAndKill(t *testing.T) {
	t.Parallel()
	a, theirs, logs := newAnalyst(t), filepath.Join(t.TempDir(), "eve.json"), t.TempDir()
	ours, torn := filepath.Join(logs, "eve.json"), attackEvent(2)
	stop := a.start(a.command("enrich", theirs, "-l", logs))
	a.appendTo(theirs, attackEvent(1)+"not an event\n"+torn[:90])
	a.awaitInFile(ours, "\n", 1)
	if out, err := a.command("enrich", theirs, "-l", logs, "--once").CombinedOutput(); err == nil || !bytes.Contains(out, []byte("another weir enrich")) {
		t.Errorf("%v: %s", err, out)
	}
	a.must(os.Rename(theirs, theirs+".1"))
	a.appendTo(theirs+".1", torn[90:])
	a.appendTo(theirs, attackEvent(3))
	a.awaitInFile(ours, "\n", 3)
	stop(syscall.SIGKILL)

	// Suricata's own alert repeats the third request.
	a.appendTo(theirs, strings.Replace(attackEvent(3), `"event_type":"http"`, `"event_type":"alert"`, 1)+attackEvent(4))
	a.must(errors.Join(os.Rename(theirs+".1", theirs+".2"), os.Rename(theirs, theirs+".1")))
	a.appendTo(theirs, attackEvent(5))
	a.run("enrich", theirs, "-l", logs, "--once")
	a.run("suppress", "add", "--site", "wiki.example", "--path", "/edit", "--field", "query:text", "--class", "sqli")
	a.appendTo(theirs, attackEvent(6))
	summary := a.run("enrich", theirs, "-l", logs, "--once")
	if got := alertedFlows(t, logs); !slices.Equal(got, []any{1.0, 2.0, 3.0, 4.0, 5.0}) || !strings.Contains(summary, "1 request and 0 files: 0 alerts") || !strings.Contains(summary, "1 false alarm suppressed") {
		t.Error(got, summary)
	}
}

func TestEnrichFinishesAWriteThatWasCutShort(t *testing.T) {
	t.Parallel()
	a, theirs, logs := newAnalyst(t), saveFile(t, "eve.json", nil), t.TempDir()
	const earlier, one, two = "{\"flow_id\":0}\n", "{\"flow_id\":1}\n", "{\"flow_id\":2}\n"
	state, _ := json.Marshal(map[string]any{"format": 1, "pending": []byte(one + two), "log_size": len(earlier)})
	a.appendTo(filepath.Join(logs, "enrich.state"), string(state))
	a.appendTo(filepath.Join(logs, "eve.json"), earlier+one+two[:5])
	a.run("enrich", theirs, "-l", logs, "--once")
	if got, _ := os.ReadFile(filepath.Join(logs, "eve.json")); string(got) != earlier+one+two[:5]+"\n"+two {
		t.Errorf("%s", got)
	}
}

func TestEnrichJudgesHashesAndHeadersAndRepeatsNoSecret(t *testing.T) {
	t.Parallel()
	a, logs, sum := newAnalyst(t), t.TempDir(), fmt.Sprintf("%x", md5.Sum([]byte("listed")))
	theirs := saveFile(t, "eve.json", []byte(
		suricataLine("fileinfo", 1, `"fileinfo":{"filename":"/a","state":"CLOSED","size":6,"md5":"`+sum+`"}`)+
			suricataLine("fileinfo", 2, `"fileinfo":{"filename":"/b","state":"CLOSED","size":6,"stored":true,"sha256":"../../eve.json"}`)+
			suricataLine("http", 3, `"http":{"url":"/","request_headers":[{"name":"Cookie","value":"session=hunter2; id=`+url.PathEscape(injection)+`"}]}`)+
			suricataLine("http", 4, `"http":{"url":"/?id=1'","protocol":"UNION SELECT name, password FROM users-- HTTP/1.1"}`)))
	summary := a.run("enrich", filepath.Dir(theirs), "-l", logs, "--once", "--hashes", saveFile(t, "list.txt", []byte(sum)))
	written, _ := os.ReadFile(filepath.Join(logs, "eve.json"))
	if !slices.Equal(alertedFlows(t, logs), []any{1.0, 3.0, 4.0}) || bytes.Contains(written, []byte("hunter2")) || !strings.Contains(summary, "1  enrich.file_not_hashed") {
		t.Errorf("%s%s", written, summary)
	}
	if got := runWeir(t, nil, "enrich", theirs, "-l", filepath.Dir(theirs)); got.status != 2 || !strings.Contains(got.stderr, "Suricata's own log folder") {
		t.Errorf("%+v", got)
	}
}
