package service

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestABuildInACheckoutManagesNoService(t *testing.T) {
	if Installed().Managed() {
		t.Error("a test would change the machine's service")
	}
}

func TestOwnsWhatIsYetToBeMadeInItsFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "models", "ember2024")
	if !(&Service{uid: os.Getuid()}).Owns(path) || (&Service{uid: os.Getuid() + 1}).Owns(path) {
		t.Error("the folder's owner, and nobody else, owns what will be in it")
	}
}

func TestReloadSignalsOnlyASensorThatHoldsItsFile(t *testing.T) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR2)
	defer signal.Stop(signals)
	path := filepath.Join(t.TempDir(), "weir.pid")
	if Reload(path) {
		t.Error("reloaded without a file")
	}
	file := must(os.Create(path))
	defer file.Close()
	must(fmt.Fprintln(file, os.Getpid()))
	if Reload(path) {
		t.Error("reloaded through the file of a sensor that has crashed")
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil || !Reload(path) {
		t.Fatalf("did not reload a running sensor: %v", err)
	}
	select {
	case <-signals:
	case <-time.After(10 * time.Second):
		t.Error("no signal came")
	}
}

func TestNotifyReadyTellsSystemd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notify")
	socket := must(net.ListenPacket("unixgram", path))
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", path)
	NotifyReady()
	_ = socket.SetDeadline(time.Now().Add(10 * time.Second))
	message := make([]byte, 64)
	if n, _, err := socket.ReadFrom(message); string(message[:max(n, 0)]) != "READY=1" {
		t.Errorf("got %q, %v", message, err)
	}
}
