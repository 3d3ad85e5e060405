package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/sensor/config"
)

func load(t *testing.T, folder, text string) (*config.Config, error) {
	t.Helper()
	path := filepath.Join(folder, "weir.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path)
}

func printed(t *testing.T, c *config.Config) string {
	t.Helper()
	var text strings.Builder
	if err := c.Print(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestFileIsLaidOverTheDefaults(t *testing.T) {
	folder := t.TempDir()
	c, err := load(t, folder, "\ufeff---\r\nmemory: 1.5 gib\r\nfiles: {store: ALL, md5: yes}\r\nflows:\r\n  timeouts: {new: 2m}\r\n"+
		"hashes:\r\n  block: [bad.txt]\r\ndetectors:\r\n  plugins:\r\n    - command: [./mine, x/y]\r\n    - command: [python3]\r\n")
	if err != nil {
		t.Fatal(err)
	}
	if c.Memory != 3<<29 || c.Files != (config.Files{Store: config.StoreAll, MD5: true}) || c.LogDir != "." || !c.Detectors.Payload.Enabled ||
		c.Flows.Timeouts.New != 2*time.Minute || c.Flows.Timeouts.Established != 10*time.Minute || c.Hashes.Block[0] != filepath.Join(folder, "bad.txt") ||
		strings.Join(c.Detectors.Plugins[0].Command, " ") != folder+"/mine x/y" || c.Detectors.Plugins[1].Command[0] != "python3" {
		t.Errorf("%+v", c)
	}
	c.LogDir = "/var/log/weir"
	if again, err := load(t, folder, printed(t, c)); err != nil || printed(t, again) != printed(t, c) {
		t.Errorf("a printed configuration does not read back: %v", err)
	}
	if empty, err := load(t, folder, "# nothing\n"); err != nil || printed(t, empty) != printed(t, config.Default()) {
		t.Errorf("an empty file is not the defaults: %v", err)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"workers: 2\nwokers: 3":                 `line 2: unknown key "wokers"`,
		"flows:\n  timeouts:\n    old: 1s":      `line 3: unknown key "old"`,
		"flows:\n  timeouts:\n    new: 30":      "line 3: expected a duration such as 30s, found `30`",
		"workers: many":                         "line 1: expected a whole number without quotes, found `many`",
		"hashes:\n  block: a.txt":               "line 2: expected a list such as [a, b], found `a.txt`",
		"files:\n\tmd5: true":                   "line 2: a tab, @ or backtick stands where YAML allows none; indent with spaces",
		"files: all":                            "line 1: expected keys with values, found `all`",
		"\nmemory: lots":                        `line 2: "lots" is not a size such as 512MiB`,
		"\nmemory: 512":                         "line 2: memory: must be at least 16MiB",
		"files:\n  md5: true\n  store: some":    `line 3: files.store: "some" is not one of none, alerts, all`,
		"detectors:\n  plugins:\n    - env: []": "line 2: detectors.plugins: a plugin has no command",
		"workers: 1\nworkers: 2":                `line 2: mapping key "workers" already defined at line 1`,
		"workers: 1\n---\nmemory: 2GiB":         "line 3: a second document begins; remove the --- above it",
		strings.Repeat("#", 2<<20):              "a configuration may be at most 1 MiB",
	} {
		if _, err := load(t, t.TempDir(), text); err == nil || !strings.HasSuffix(err.Error(), "weir.yaml: "+want) {
			t.Errorf("%.60q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}
