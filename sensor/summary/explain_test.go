package summary

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, pattern string) string {
	t.Helper()
	var all strings.Builder
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all.Write(text)
	}
	return all.String()
}

func TestEveryOddityIsExplainedInTheSummaryAndTheManual(t *testing.T) {
	declared := regexp.MustCompile(`Name = "(.+)"`).FindAllStringSubmatch(read(t, "../../reassembly/oddity/*.go"), -1)
	if len(declared) == 0 {
		t.Fatal("no oddities were found")
	}
	for _, match := range declared {
		if explain(match[1]).text == "" {
			t.Errorf("%s has no explanation", match[1])
		}
	}
	manual := read(t, "../../docs/*.md")
	for name := range meanings {
		if !strings.Contains(manual, "| `"+string(name)+"` |") {
			t.Errorf("%s is not in the manual", name)
		}
	}
}

func TestWhatEveryCaptureHasIsLeftOutOfTheSummary(t *testing.T) {
	var out strings.Builder
	printOddities(&out, nil, map[string]uint64{"packet.bad_checksum": 14, "tcp.resent_unchecked": 9, "http.malformed_header": 1})
	if text := out.String(); strings.Contains(text, "checksum") || strings.Contains(text, "resent") || !strings.Contains(text, "http.malformed_header") {
		t.Error(text)
	}
}
