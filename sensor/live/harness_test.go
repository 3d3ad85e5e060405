//go:build netns

package live

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"weir/reassembly/packet"
	"weir/sensor/live/lab"
)

// TestMain runs the tests again in a network namespace of their own, with no link to the outside.
func TestMain(m *testing.M) {
	const sealed = "WEIR_TEST_SEALED"
	if os.Getenv(sealed) != "" {
		_ = os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0)
		os.Exit(m.Run())
	}
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), sealed+"=1", "GORACE=atexit_sleep_ms=0"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := again.Run(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ip(t *testing.T, arguments string) {
	t.Helper()
	if said, err := exec.Command("ip", strings.Fields(arguments)...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v: %s", arguments, err, said)
	}
}

// cable makes an interface, and returns its far end, which is named with "far" after it.
func cable(t *testing.T, name string, settings ...string) *os.File {
	t.Helper()
	ip(t, "link add name "+name+" "+strings.Join(settings, " ")+" up mtu 9000 type veth peer name "+name+"far mtu 9000")
	ip(t, "link set dev "+name+"far up")
	t.Cleanup(func() { _ = exec.Command("ip", "link", "del", name).Run() })
	far, err := lab.RawLink(name + "far")
	must(t, err)
	t.Cleanup(func() { far.Close() })
	return far
}

func send(t *testing.T, link *os.File, frames ...[]byte) {
	t.Helper()
	for _, frame := range frames {
		_, err := link.Write(frame)
		must(t, err)
	}
}

// roomyRing is for frames that may take seconds to send, since every blockTimeout uses up a block.
const roomyRing = 256 << 20

type tester struct {
	*Wire
	t        *testing.T
	warnings chan string
	hung     atomic.Bool
	closed   bool
}

func start(t *testing.T, o Options) *tester {
	t.Helper()
	w := &tester{t: t, warnings: make(chan string, 100)}
	o.RingSize, o.Warn = cmp.Or(o.RingSize, 8<<20), func(line string) { w.warnings <- line }
	var err error
	w.Wire, err = Open(o)
	must(t, err)
	t.Cleanup(w.close)
	var beats uint64
	must(t, w.Start(func() uint64 {
		if !w.hung.Load() {
			beats++
		}
		return beats
	}, func(err error) { w.warnings <- err.Error() }))
	return w
}

func (w *tester) close() {
	if !w.closed {
		w.closed = true
		w.Close()
	}
}

// all returns copies of the frames that the kernel has captured and that are not read yet.
func (w *tester) all() (all []packet.Frame) {
	w.t.Helper()
	for quiet := time.Now(); time.Since(quiet) < 3*blockTimeout; {
		frames, release, err := w.Read(nil, blockTimeout)
		must(w.t, err)
		for _, frame := range frames {
			frame.Data, quiet = bytes.Clone(frame.Data), time.Now()
			all = append(all, frame)
		}
		if release != nil {
			release()
		}
	}
	return all
}

func (w *tester) expect(want ...[]byte) []packet.Frame {
	w.t.Helper()
	got := w.all()
	for start := time.Now(); len(got) < len(want) && time.Since(start) < 3*time.Second; {
		got = append(got, w.all()...)
	}
	if !slices.EqualFunc(got, want, func(f packet.Frame, data []byte) bool { return bytes.Equal(f.Data, data) && int(f.Length) == len(data) }) {
		w.t.Fatalf("got %d frames, want %d:\n%.80x\n%.80x", len(got), len(want), dataOf(got[:min(len(got), 8)]), want[:min(len(want), 8)])
	}
	return got
}

func dataOf(frames []packet.Frame) (data [][]byte) {
	for _, frame := range frames {
		data = append(data, frame.Data)
	}
	return data
}

func (w *tester) awaitWarning(text string) {
	w.t.Helper()
	for deadline := time.After(5 * time.Second); ; {
		select {
		case line := <-w.warnings:
			if strings.Contains(line, text) {
				return
			}
		case <-deadline:
			w.t.Fatalf("no warning says %q", text)
		}
	}
}

// withAndWithoutEBPF runs a test on both kinds of socket filter.
func withAndWithoutEBPF(t *testing.T, test func(t *testing.T, o Options)) {
	for _, bypass := range []bool{true, false} {
		t.Run(fmt.Sprint("eBPF=", bypass), func(t *testing.T) { test(t, Options{Bypass: bypass, Promiscuous: true}) })
	}
}
