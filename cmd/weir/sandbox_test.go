package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/detectors/header/headertest"
)

// confinedChildren names the detectors under a process that have a filter and no privileges.
func confinedChildren(pid int) (names []string) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			status, _ := os.ReadFile("/proc/" + child + "/status")
			command, _ := os.ReadFile("/proc/" + child + "/cmdline")
			has := func(line string) bool { return strings.Contains(string(status), line) }
			if arguments := strings.Split(string(command), "\x00"); len(arguments) > 2 && has("Seccomp:\t2") && has("CapPrm:\t0000000000000000") && !has("Uid:\t0") {
				names = append(names, arguments[2])
			}
		}
	}
	slices.Sort(names)
	return names
}

func TestBuiltInDetectorsWorkConfined(t *testing.T) {
	// The transformer runs only where its runtime is at hand, as it is under make test.
	want, settings := []string{"files", "payload"}, "detectors: {codebert: {enabled: false}}"
	if runtime := os.Getenv("WEIR_ONNXRUNTIME"); runtime != "" {
		want, settings = append([]string{"codebert"}, want...), fmt.Sprintf("detectors: {codebert: {runtime: %s}}", runtime)
	}
	// A full batch of files, then standard input, which keeps the scan from ending.
	programs := slices.Repeat([]string{saveFile(t, "a.exe", headertest.Suspect(nil))}, 32)
	process := weirProcess(t, slices.Concat([]string{"scan", "-c", saveFile(t, "weir.yaml", []byte(settings)), "--text", injection}, programs, []string{"-"})...)
	var output strings.Builder
	input, _ := process.StdinPipe()
	process.Stdout, process.Stderr = &output, &output
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	var got []string
	for limit := time.Now().Add(20 * time.Second); !slices.Equal(got, want) && time.Now().Before(limit); time.Sleep(10 * time.Millisecond) {
		got = confinedChildren(process.Process.Pid)
	}
	input.Close()
	_ = process.Wait()
	if text := output.String(); !slices.Equal(got, want) || !strings.Contains(text, "1 clean, 33 found, 0 errors") ||
		strings.Contains(text, "weir: ") || strings.Contains(text, "codebert scored") != (len(want) == 3) {
		t.Errorf("confined: %v\n%s", got, text)
	}
}
