package summary

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryOddityIsExplainedInTheSummaryAndTheManual(t *testing.T) {
	declared := regexp.MustCompile(`Name = "(.+)"`).FindAllStringSubmatch(read(t, "../../reassembly/oddity/oddity.go"), -1)
	if len(declared) == 0 {
		t.Fatal("no oddities were found")
	}
	for _, match := range declared {
		if explain(match[1]).text == "" {
			t.Errorf("%s has no explanation", match[1])
		}
	}
	manual := read(t, "../../docs/events.md") + read(t, "../../docs/plugins.md")
	for name := range meanings {
		if !strings.Contains(manual, "| `"+string(name)+"` |") {
			t.Errorf("%s is not in the manual", name)
		}
	}
}
