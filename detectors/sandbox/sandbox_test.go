package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const memory = 256 << 20

// TestMain plays a confined process when asked to. Its arguments are a role, a folder and an address, both the test's own.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || strings.HasPrefix(os.Args[1], "-test.") {
		os.Exit(m.Run())
	}
	role, folder, address := os.Args[1], os.Args[2], os.Args[3]
	parent := os.Getppid()
	// This thread is older than the sandbox.
	oldThread := make(chan func())
	go func() {
		runtime.LockOSThread()
		for work := range oldThread {
			work()
		}
	}()
	oldThread <- func() {}
	var err error
	switch role {
	case "free":
	case "landlock":
		err = landlock.V5.BestEffort().Restrict()
	case "seccomp":
		err = filterSystemCalls()
	default:
		err = Enter(memory)
	}
	if err != nil {
		panic(err)
	}
	switch role {
	case "greedy":
		var kept [][]byte
		for range 4 * memory >> 24 {
			kept = append(kept, make([]byte, 1<<24))
		}
		fmt.Print("took ", len(kept))
	case "waiting":
		startThreads()
		fmt.Println("confined")
		_, _ = os.Stdin.Read(make([]byte, 1))
	default:
		oldThread <- func() { tryDoors(folder, address, parent) }
		oldThread <- func() {}
	}
	syscall.Exit(0)
}

func startThreads() {
	var running sync.WaitGroup
	for range 16 {
		running.Add(1)
		go func() {
			runtime.LockOSThread()
			running.Done()
			select {}
		}()
	}
	running.Wait()
	runtime.GC()
}

// tryDoors prints the name of each thing that works.
func tryDoors(folder, address string, parent int) {
	_, read := os.ReadFile(filepath.Join(folder, "secret"))
	_, dial := net.Dial("tcp", address)
	_, socket := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	for _, door := range []struct {
		name string
		err  error
	}{
		{"read", read},
		{"write", os.WriteFile(filepath.Join(folder, "new"), nil, 0o600)},
		{"dial", dial},
		{"socket", socket},
		{"run", exec.Command("/bin/true").Run()},
		{"signal", unix.Tgkill(parent, parent, 0)},
	} {
		if door.err == nil {
			fmt.Print(door.name, " ")
		}
	}
}

func play(t *testing.T, role string) *exec.Cmd {
	t.Helper()
	// The folder is open to every user, so that a change of user alone shuts no door.
	folder := t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	for _, err := range []error{err, os.Chmod(filepath.Dir(folder), 0o755), os.Chmod(folder, 0o777), os.WriteFile(filepath.Join(folder, "secret"), nil, 0o644)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { listener.Close() })
	return exec.CommandContext(t.Context(), os.Args[0], role, folder, listener.Addr().String())
}

func TestDoorsAreShut(t *testing.T) {
	const all = "read write dial socket run signal "
	underLandlock := all
	if version, _ := landlocksys.LandlockGetABIVersion(); version >= 4 {
		underLandlock = "socket signal "
	} else if version >= 1 {
		underLandlock = "dial socket signal "
	}
	for role, want := range map[string]string{"free": all, "landlock": underLandlock, "seccomp": "", "confined": ""} {
		if got, err := play(t, role).CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s: could %q (%v), want %q", role, got, err, want)
		}
	}
}

func TestMemoryIsLimited(t *testing.T) {
	output, err := play(t, "greedy").CombinedOutput()
	if text := string(output); err == nil || !strings.Contains(text, "memory") && !strings.Contains(text, "failed to allocate") {
		t.Errorf("%v: %.300s", err, output)
	}
}

func TestEveryThreadIsUnprivilegedAndNewOnesStart(t *testing.T) {
	process := play(t, "waiting")
	input, _ := process.StdinPipe()
	output, _ := process.StdoutPipe()
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := output.Read(make([]byte, 16)); err != nil {
		t.Fatal(err)
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", process.Process.Pid))
	if len(threads) < 16 {
		t.Errorf("%d threads", len(threads))
	}
	for _, path := range threads {
		text, err := os.ReadFile(path)
		status := string(text)
		if err != nil || strings.Contains(status, "Uid:\t0") || !strings.Contains(status, "CapPrm:\t0000000000000000") || !strings.Contains(status, "Seccomp:\t2") {
			t.Fatalf("%v: %s", err, status)
		}
	}
	if input.Close(); process.Wait() != nil {
		t.Error(process.ProcessState)
	}
}
