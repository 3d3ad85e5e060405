//go:build netns

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"weir/sensor/live/lab"
)

// refused fails the test unless curl's connection is reset before it has all of content.
func (b *testbed) refused(content []byte, args ...string) []byte {
	b.t.Helper()
	got, err := b.curl(args...)
	if err == nil || !strings.Contains(err.Error(), "reset by peer") && !strings.Contains(err.Error(), "Broken pipe") || bytes.HasSuffix(got, content) {
		b.t.Errorf("curl %v got %d bytes of %d: %v", args, len(got), len(content), err)
	}
	return got
}

func (b *testbed) awaitNoConnections() {
	b.t.Helper()
	b.until("the server's connections have ended", func() bool {
		open, err := b.Server.Output("ss", "--no-header", "--tcp", "state", "connected", "exclude", "time-wait")
		return err == nil && len(open) == 0
	})
}

func (s *sensorProcess) actions() map[any]int {
	actions := map[any]int{}
	for _, alert := range eventsIn(s.bed.t, s.logs, "alert") {
		actions[alert.at("alert.action")]++
	}
	return actions
}

func TestInlineBlocksListedFilesAndPassesTheRest(t *testing.T) {
	b := newTestbed(t, lab.Inline)
	listed, benign := map[string][]byte{}, map[string][]byte{}
	var list []byte
	for _, size := range []int{69, 50000, 2 << 20} {
		bad, good := fmt.Sprint("listed", size), fmt.Sprint("benign", size)
		listed[bad], benign[good] = b.publish(bad, size), b.publish(good, size)
		list = append(list, hashList(listed[bad])...)
	}
	s := b.sensor(hashesOnly, "inline", "left", "right", "--hashes", saveFile(t, "hashes.txt", list))
	blocks := 0
	try := func(prefixes ...string) {
		for _, prefix := range prefixes {
			for name, content := range listed {
				b.refused(content, prefix+name)
				blocks++
			}
			for name, content := range benign {
				b.fetch(content, prefix+name)
			}
		}
	}
	try(site+"/", site+"/chunked/", site+"/closed/", "http://["+lab.ServerIPv6+"]/")

	b.refused(listed["listed50000"], "--compressed", site+"/packed/listed50000")
	b.fetch(benign["benign50000"], "--compressed", site+"/packed/benign50000")
	b.refused(listed["listed50000"][49990:], "--range", "20000-", site+"/listed50000")
	b.refused([]byte("Created"), "--include", site+"/put/bad", "--upload-file", filepath.Join(b.www, "listed50000"))
	b.fetch(nil, site+"/put/good", "--upload-file", filepath.Join(b.www, "benign2097152"))
	b.fetch(benign["benign2097152"], site+"/good")
	if _, err := os.Stat(filepath.Join(b.www, "bad")); err == nil {
		t.Error("the listed upload arrived")
	}
	blocks += 3

	// Now in frames of the size that a cable carries, and in a tunnel, whose frames the kernel joins.
	for host, ends := range map[*lab.Host][2]string{b.Client: {lab.ServerIP, "198.51.100.1"}, b.Server: {lab.ClientIP, "198.51.100.2"}} {
		succeed(t, host.Run("ip link add name tunnel0 up type vxlan id 1 dstport 4789 dev eth0 remote "+ends[0], "ip address add "+ends[1]+"/24 dev tunnel0"))
	}
	b.fetch(benign["benign2097152"], "http://198.51.100.2/benign2097152")
	succeed(t, b.Server.Run("ip link set eth0 gso_max_segs 1"))
	try(site+"/", site+"/chunked/", site+"/closed/")

	b.awaitNoConnections()
	if s.metric("inline_unsent_packets_total") != 0 {
		t.Error("some frames could not be sent")
	}
	if s.finish(); len(s.actions()) != 1 || s.actions()["blocked"] != blocks {
		t.Errorf("alerts by action: %v, want %d blocked", s.actions(), blocks)
	}
}

func TestInlineBlocksRequestsByModelOnlyWhenAsked(t *testing.T) {
	b := newTestbed(t, lab.Inline)
	const settings = "detectors: {files: {enabled: false}}\n"
	rules := saveFile(t, "local.rules", []byte(`reject http any any -> any any (msg:"Forbidden path"; http.uri; content:"forbidden"; sid:1000001;)`))
	page, _ := os.ReadFile(filepath.Join(b.www, "page"))

	s := b.sensor(settings, "inline", "left", "right", "-S", rules)
	b.fetch(page, injectionURL+"&passes")
	b.refused(page, site+"/page?forbidden")
	if s.finish(); s.actions()["allowed"] != 1 || s.actions()["blocked"] != 1 {
		t.Errorf("alerts by action: %v", s.actions())
	}

	s = b.sensor(settings, "inline", "left", "right", "--block-models")
	b.refused(page, injectionURL)
	b.refused(page, injectionURL, "--data", "comment=fine")
	b.refused(page, site+"/put/script", "-X", "PUT", "--data", "comment=<script>alert(document.cookie)</script>")
	b.fetch(page, site+"/page?q=garden+spade")
	b.awaitNoConnections()
	if s.finish(); len(s.actions()) != 1 || s.actions()["blocked"] != 3 {
		t.Errorf("alerts by action: %v", s.actions())
	}
	served, _ := os.ReadFile(filepath.Join(b.www, "access.log"))
	for line := range strings.Lines(string(served)) {
		if !strings.Contains(line, `" 400 `) && !strings.Contains(line, "passes") && !strings.Contains(line, "spade") {
			t.Errorf("nginx served %s", line)
		}
	}
}

// converse keeps a connection to an echo server. The function that it returns reports whether a line comes back in time.
func (b *testbed) converse() (answers func(within time.Duration) bool) {
	listener, err := b.Server.Listen(lab.ServerIP + ":7")
	succeed(b.t, err)
	client, err := b.Client.Dial(listener.Addr().String())
	succeed(b.t, err)
	server, err := listener.Accept()
	succeed(b.t, errors.Join(err, listener.Close()))
	b.t.Cleanup(func() { _ = errors.Join(client.Close(), server.Close()) })
	go func() { _, _ = io.Copy(server, server) }()
	return func(within time.Duration) bool {
		_, err := client.Write([]byte("\n"))
		succeed(b.t, errors.Join(err, client.SetReadDeadline(time.Now().Add(within))))
		_, err = client.Read(make([]byte, 1))
		return err == nil
	}
}

func TestInlineFailsOpen(t *testing.T) {
	b := newTestbed(t, lab.Inline)
	listed, long := b.publish("listed", 5000), b.publish("long", 1500e3)
	args := []string{"inline", "left", "right", "--hashes", saveFile(t, "hashes.txt", hashList(listed))}
	s := b.sensor(hashesOnly+"inline: {stall-timeout: 500ms}\n", args...)
	answers, transferred := b.converse(), make(chan struct{})
	carriesOn := func(after string) {
		t.Helper()
		if !answers(10 * time.Second) {
			t.Fatal("the open connection did not survive " + after)
		}
	}
	go func() {
		defer close(transferred)
		b.fetch(long, site+"/slow/long")
	}()
	defer func() { <-transferred }()
	b.until("the transfer has begun", func() bool { return s.metric("bytes_total") > 100e3 })

	s.signal(syscall.SIGSTOP, "")
	b.until("the sensor has stopped", func() bool { return strings.Contains(threadsOf(t, s.Process.Pid, "status")[0], "(stopped)") })
	carriesOn("a stopped sensor")
	s.signal(syscall.SIGCONT, "because the sensor had stalled")
	s.Stop(os.Kill)
	carriesOn("kill -9")
	b.fetch(listed, site+"/listed")

	s = b.sensor(hashesOnly, args...)
	carriesOn("a restart")
	b.refused(listed, site+"/listed")
	<-transferred
	s.finish()
	carriesOn("the sensor's end")

	detach, err := b.Sensor.Launch(weirProcess(t, "inline", "--detach", "left", "right"), "off left and right")
	if succeed(t, err); detach.Stop(nil) != 0 || answers(200*time.Millisecond) {
		t.Error("traffic still passes after --detach")
	}
}

func TestInlineTransferSurvivesKillAtFullSpeed(t *testing.T) {
	b := newTestbed(t, lab.Inline)
	large := b.publish("large", 40<<20)
	s, transferred := b.sensor(hashesOnly, "inline", "left", "right"), make(chan struct{})
	saved := filepath.Join(t.TempDir(), "large")
	go func() {
		defer close(transferred)
		b.fetch(nil, site+"/large", "--limit-rate", "40M", "-o", saved)
	}()
	b.until("the transfer has begun", func() bool {
		info, err := os.Stat(saved)
		return err == nil && info.Size() > 1<<20
	})
	s.Stop(os.Kill)
	<-transferred
	if got, _ := os.ReadFile(saved); !bytes.Equal(got, large) {
		t.Errorf("got %d bytes of %d", len(got), len(large))
	}
}

func TestInlineCarriesTrafficThatOverflowsItsRing(t *testing.T) {
	b := newTestbed(t, lab.Inline)
	large := b.publish("large", 4<<20)
	s, loaded := b.sensor(hashesOnly+"live: {ring: 8MiB}\ninline: {stall-timeout: 1m}\n", "inline", "left", "right"), make(chan error)
	// Whether TCP alone fills the ring depends on the machine, so datagrams do while the sensor stands still.
	b.fetch(large, site+"/large")
	s.signal(syscall.SIGSTOP, "")
	b.until("the sensor has stopped", func() bool { return strings.Contains(threadsOf(t, s.Process.Pid, "status")[0], "(stopped)") })
	// It ends when the first datagram gets through, and is refused.
	_, _ = b.Client.Output("bash", "-c", "dd if=/dev/zero bs=1400 count=50000 >/dev/udp/"+lab.ServerIP+"/9")
	b.fetch(large, site+"/large")
	s.signal(syscall.SIGCONT, "")
	go func() {
		report, err := b.Client.Output("wrk", "-t1", "-c64", "-d1s", "--timeout", "20s", site+"/large")
		if err == nil && bytes.Contains(report, []byte("errors")) {
			err = errors.New(string(report))
		}
		loaded <- err
	}()
	for range 3 {
		b.fetch(large, site+"/large")
	}
	succeed(t, <-loaded)
	if s.metric(`capture_drops_total{reason="ring_full"}`) == 0 || s.metric("inline_unsent_packets_total") != 0 {
		t.Error("the ring never overflowed, or frames were lost")
	}

	b.fetch(make([]byte, 2e6), "--insecure", b.serveTLS())
	s.finish()
	stats := eventsIn(t, s.logs, "stats")
	if bypassed := stats[len(stats)-1].at("stats.flow_bypassed.bytes").(float64); bypassed < 500e3 {
		t.Errorf("the kernel forwarded only %v bytes of TLS by itself", bypassed)
	}
}

func TestInlineFailsClosedWhenAsked(t *testing.T) {
	b := newTestbed(t, lab.Inline)
	s := b.sensor(hashesOnly, "inline", "left", "right", "--fail-closed")
	answers := b.converse()
	if !answers(10 * time.Second) {
		t.Fatal("nothing passes")
	}
	if s.Stop(os.Kill); answers(200 * time.Millisecond) {
		t.Error("traffic passes with no sensor")
	}
	if b.sensor(hashesOnly, "inline", "left", "right", "--fail-closed"); !answers(15 * time.Second) {
		t.Error("the connection did not go on after a restart")
	}
}
