//go:build netns

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"weir/detectors/pdf/pdftest"
	"weir/sensor/live/lab"
)

func TestDetectorsThatAreKilledOrFrozenCostNoAlert(t *testing.T) {
	for mode, c := range map[string]struct {
		build func() (*lab.Network, error)
		args  []string
	}{"live": {lab.Span, []string{"-i", "span0"}}, "inline": {lab.Inline, []string{"left", "right"}}} {
		t.Run(mode, func(t *testing.T) {
			b := newTestbed(t, c.build)
			s := b.sensor("detectors: {codebert: {enabled: false}, deadline: 2s}\n", append([]string{mode}, c.args...)...)
			for round, signal := range []syscall.Signal{0, syscall.SIGKILL, syscall.SIGSTOP} {
				for child := range strings.FieldsSeq(strings.Join(threadsOf(t, s.Process.Pid, "children"), " ")) {
					pid, err := strconv.Atoi(child)
					succeed(t, errors.Join(err, syscall.Kill(pid, signal)))
				}
				document := pdftest.OnOpen(fmt.Sprint(pdftest.ObfuscatedScript, ";", round)).Build()
				succeed(t, os.WriteFile(filepath.Join(b.www, "document"), document, 0o600))
				b.fetch(nil, fmt.Sprint(injectionURL, round), site+"/document")
				b.until("both alerts are logged", func() bool {
					logged, _ := os.ReadFile(filepath.Join(s.logs, "eve.json"))
					return strings.Count(string(logged), `"event_type":"alert"`) == 2*(round+1)
				})
			}
			if s.finish(); strings.Count(s.Said(), "started again after: signal: killed") != 2 || strings.Count(s.Said(), "started again after: no answer") < 2 {
				t.Error("the sensor did not say what happened")
			}
		})
	}
}

// smallDisk mounts a file system that only the sensor's host has. It returns its path there, and from outside.
func (b *testbed) smallDisk(size string) (inside, outside string) {
	var err error
	inside = b.t.TempDir()
	b.Sensor.Do(func() {
		outside = fmt.Sprintf("/proc/%d/task/%d/root%s", os.Getpid(), unix.Gettid(), inside)
		if err = unix.Unshare(unix.CLONE_NEWNS); err == nil {
			err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
		}
		if err == nil {
			err = unix.Mount("small", inside, "tmpfs", 0, "size="+size)
		}
	})
	succeed(b.t, err)
	return inside, outside
}

func TestLiveOutlastsAFullDiskAndThenAKill(t *testing.T) {
	b := newTestbed(t, lab.Span)
	inside, logs := b.smallDisk("8m")
	listed, large := b.publish("listed", 100), b.publish("large", 2<<20)
	settings := "home-net: any\nlive: {stats-interval: 1s}\ndetectors: {payload: {enabled: false}, files: {enabled: false}, behaviour: {window: 1s}}\n"
	start := func() *sensorProcess {
		command, _ := b.command(settings, "live", "-i", "span0", "--store", "all", "--pidfile", filepath.Join(inside, "pid"), "--hashes", saveFile(t, "hashes.txt", hashList(listed, large)))
		command.Args = append(command.Args, "-l", inside)
		return b.launch(command, logs)
	}
	s, filler := start(), filepath.Join(logs, "filler")
	b.fetch(listed, site+"/listed?before")
	s.awaitLogged("?before")
	if err := os.WriteFile(filler, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	b.fetch(nil, site+"/page?[1-20]", site+"/large?during")
	succeed(t, errors.Join(s.Await("eve.json cannot be written"), s.Await("learnt of hosts could not be written")))
	b.until("the file is judged", func() bool { return s.metric("alerts_total") == 2 })
	if s.metric("healthy") != 0 || s.metric(`oddities_total{name="file.spool_failed"}`) != 1 || s.metric(`oddities_total{name="file.store_failed"}`) == 0 {
		t.Error("the metrics do not show the trouble")
	}

	succeed(t, os.Remove(filler))
	b.fetch(large, site+"/large?after")
	s.awaitLogged(`"stored":true,"size":2097152`)
	b.until("the sensor is healthy", func() bool { return s.metric("healthy") == 1 })
	s.Stop(os.Kill)
	s = start()
	b.fetch(listed, site+"/listed?restarted")
	if s.finish(); len(eventsIn(t, logs, "alert")) != 4 || len(eventsIn(t, logs, "http")) != 24 {
		t.Errorf("%d alerts, %d requests", len(eventsIn(t, logs, "alert")), len(eventsIn(t, logs, "http")))
	}
}

func TestReplayOnAFullDiskTearsNoLine(t *testing.T) {
	b := newTestbed(t, lab.Span)
	inside, logs := b.smallDisk("8k")
	job, err := b.Sensor.Launch(weirProcess(t, "replay", demoCapture, "-l", inside, "-c", saveFile(t, "weir.yaml", []byte(hashesOnly))), "no space left")
	if succeed(t, err); job.Stop(nil) != 2 || len(eventsIn(t, logs, "")) == 0 {
		t.Error(job.Said())
	}
}

func TestADatabaseThatIsWrittenOverIsLoadedAgain(t *testing.T) {
	b := newTestbed(t, lab.Span)
	first, second := b.publish("first", 100), b.publish("second", 100)
	database := func(listed []byte) (path, settings string) {
		path = filepath.Join(t.TempDir(), "hashes.db")
		settings = hashesOnly + "hashes: {database: " + path + "}\n"
		succeed(t, weirProcess(t, "hashes", "import", saveFile(t, "list", hashList(listed)), "-c", saveFile(t, "weir.yaml", []byte(settings))).Run())
		return path, settings
	}
	path, settings := database(first)
	other, _ := database(second)
	s := b.sensor(settings, "live", "-i", "span0")
	succeed(t, errors.Join(os.Truncate(path, 0), s.Await("the reload failed")))
	b.fetch(first, site+"/first")
	s.awaitLogged(`"event_type":"alert"`)
	content, err := os.ReadFile(other)
	succeed(t, errors.Join(err, os.WriteFile(path, content, 0o600), s.Await("reloaded")))
	b.fetch(second, site+"/second")
	if s.finish(); len(eventsIn(t, s.logs, "alert")) != 2 {
		t.Errorf("%v", eventsIn(t, s.logs, "alert"))
	}
}
