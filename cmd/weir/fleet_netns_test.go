//go:build netns

package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"weir/detectors/header/headertest"
	"weir/sensor/fleet/natstest"
	"weir/sensor/live/lab"
)

// relayTo makes a server reachable from the sensor's network. While stall is locked, the sensor's bytes go nowhere.
func (b *testbed) relayTo(server *natstest.Server, stall *sync.RWMutex) (url string) {
	listener, err := b.Sensor.Listen("127.0.0.1:4222")
	succeed(b.t, err)
	b.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "nats://"))
			if err != nil {
				near.Close()
				continue
			}
			go func() {
				defer near.Close()
				_, _ = io.Copy(near, far)
			}()
			go func() {
				defer far.Close()
				_, _ = io.Copy(stalling{far, stall}, near)
			}()
		}
	}()
	return "nats://" + listener.Addr().String()
}

type stalling struct {
	io.Writer
	stall *sync.RWMutex
}

func (s stalling) Write(data []byte) (int, error) {
	s.stall.RLock()
	defer s.stall.RUnlock()
	return s.Writer.Write(data)
}

func TestInlineTakesOverListsAndKeepsItsDeadlineWhenNATSStalls(t *testing.T) {
	b, server := newTestbed(t, lab.Inline), natstest.Start(t)
	const detectors = "detectors: {payload: {enabled: false}, behaviour: {enabled: false}}\n"
	listed, first, second := b.publish("listed", 5000), headertest.Suspect([]byte("1")), headertest.Suspect(make([]byte, 1<<20))
	succeed(t, errors.Join(os.WriteFile(filepath.Join(b.www, "1.exe"), first, 0o600), os.WriteFile(filepath.Join(b.www, "2.exe"), second, 0o600)))
	worker, _ := startWeir(t, "worker", "--nats", server.URL, "-l", t.TempDir(), "-c", saveFile(t, "worker.yaml", []byte(detectors)))
	worker.Await(t, "ready")
	var stall sync.RWMutex
	s := b.sensor(detectors, "inline", "left", "right", "--block-models", "--nats", b.relayTo(server, &stall), "--sensor-name", "gate")

	b.fetch(listed, site+"/listed")
	mustRun(t, "fleet", "publish", "hashes", saveFile(t, "new.txt", hashList(listed)), "--nats", server.URL)
	succeed(t, s.Await("hashes from your lists: 1"))
	b.refused(listed, site+"/listed")
	b.refused(first, site+"/1.exe")
	if byWorker, items := s.metric(`fleet_files_total{by="worker"}`), s.metric(`fleet_items{state="in_use"}`); byWorker != 1 || items != 1 {
		t.Errorf("workers judged %v files, and %v items are in use", byWorker, items)
	}

	stall.Lock()
	b.refused(second, site+"/2.exe")
	succeed(t, s.Await("no answer came within"))
	succeed(t, s.Await("is away"))
	stall.Unlock()
	succeed(t, s.Await("is back"))
	s.finish()
	wantStreamed(t, server, "gate", s.logs)
}
