package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStateThatIsDamagedIsSetAsideAndStopsNothing(t *testing.T) {
	t.Parallel()
	settings := saveFile(t, "weir.yaml", []byte("detectors: {codebert: {enabled: false}, files: {enabled: false}}\n"))
	positionPath, hostsPath := saveFile(t, "enrich.state", []byte(`{"format":1,"posi`)), saveFile(t, "behaviour.state", []byte("\xd4\xc3\xb2\xa1"))
	for path, args := range map[string][]string{
		positionPath: {"enrich", "--once", saveFile(t, "eve.json", []byte(attackEvent(1)))},
		hostsPath:    {"replay", demoCapture, "--behaviour-state", hostsPath},
	} {
		logs := filepath.Dir(path)
		result := runWeir(t, nil, append(args, "-l", logs, "-c", settings)...)
		if _, err := os.Stat(path + ".unreadable"); err != nil || result.status != 0 || !strings.Contains(result.stderr, "is damaged") || len(eventsIn(t, logs, "alert")) == 0 {
			t.Errorf("%v: %+v", err, result)
		}
	}
}
