package host_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"weir/detectors/host"
)

// playSensor runs command as a detector, and prints the process number that it gives as its model
// or as its output. A detector that starts is left frozen in a call.
func playSensor(command []string) {
	spec := host.Spec{Command: command, Log: func(line string) { fmt.Println(line) }}
	detector, err := host.Start(context.Background(), spec)
	if err != nil {
		panic(err)
	}
	go detector.Judge(context.Background(), values("!freeze"), nil)
	for processStatus(pid(detector), "State") != "T (stopped)" {
		time.Sleep(time.Millisecond)
	}
	fmt.Println(pid(detector))
	time.Sleep(time.Minute)
}

// processStatus returns one field of /proc/PID/status, or nothing if the process is gone.
func processStatus(pid int, field string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func isRunning(pid int) bool {
	state := processStatus(pid, "State")
	return state != "" && state != "Z (zombie)"
}

func TestKilledSensorLeavesNoOrphan(t *testing.T) {
	for name, command := range map[string][]string{
		"frozen":                 fakeSpec().Command,
		"frozen behind a script": append([]string{"sh", "-c", `"$@"; exit`, "sh"}, fakeSpec().Command...),
		"no SDK, closes all":     {"sh", "-c", "exec 3<&- 4<&-; echo $$; exec sleep 60"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sensor := exec.CommandContext(t.Context(), self, append([]string{"sensor"}, command...)...)
			sensor.Dir = t.TempDir()
			sensor.Env = append(os.Environ(), "TMPDIR=.")
			output, err := sensor.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := sensor.Start(); err != nil {
				t.Fatal(err)
			}
			var detector int
			if _, err := fmt.Fscan(output, &detector); err != nil || !isRunning(detector) {
				t.Fatalf("detector %d is not running: %v", detector, err)
			}
			if err := sensor.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			_ = sensor.Wait()
			eventually(t, "the detector is gone", func() bool { return !isRunning(detector) })
		})
	}
}

func TestSignalsMeantForTheSensorSpareTheDetector(t *testing.T) {
	t.Parallel()
	detector := start(t, fakeSpec())
	if group, err := syscall.Getpgid(pid(detector)); err != nil || group == syscall.Getpgrp() {
		t.Errorf("it shares the process group that gets Ctrl-C (%v)", err)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if err := syscall.Kill(pid(detector), signal); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, detector.Judge(t.Context(), values("!work 50ms", "!find a"), nil), "VALUE 1 a")
	expectRestarts(t, detector, 0)
}

func TestDetectorInheritsLittle(t *testing.T) {
	t.Setenv("SENSOR_SECRET", "x")
	process := pid(start(t, fakeSpec("GIVEN=1")))
	const none = "0000000000000000"
	for field, want := range map[string]string{"NoNewPrivs": "1", "CapPrm": none, "CapEff": none, "CapInh": none, "CapAmb": none} {
		if got := processStatus(process, field); got != want {
			t.Errorf("%s is %q", field, got)
		}
	}
	if input, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", process)); input != os.DevNull {
		t.Errorf("its input is %q (%v)", input, err)
	}
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", process))
	if text := string(environment); strings.Contains(text, "SENSOR_SECRET") || !strings.Contains(text, "GIVEN=1") {
		t.Errorf("its environment is %q (%v)", text, err)
	}
}
