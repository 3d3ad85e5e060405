// Package deploy checks what is shipped beside the program. debian/check.sh tries the whole package.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"weir/sensor/config"
	"weir/sensor/service"
)

// install runs install.sh with root as DESTDIR.
func install(t *testing.T, root, what string) {
	t.Helper()
	command := exec.Command("./install.sh", what)
	command.Env = append(os.Environ(), "PREFIX=/usr/local", "DESTDIR="+root)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func text(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestTheUnitsUseThePathsThatCommandsExpect(t *testing.T) {
	root := t.TempDir()
	install(t, root, "service")
	for _, name := range []string{"weir.service", "weir-inline.service"} {
		unit := text(t, root, "usr/local/lib/systemd/system", name)
		for _, want := range []string{
			"\nExecStart=/usr/local/bin/weir ", " -c " + service.ConfigPath + " --pidfile " + service.PIDFile + "\n",
			"\nStateDirectory=" + strings.TrimPrefix(service.DataFolder, "/var/lib/") + "\n", "\nUser=weir\n",
		} {
			if !strings.Contains(unit, want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
}

func TestInstallingAgainAndRemovingKeepTheConfiguration(t *testing.T) {
	root := t.TempDir()
	install(t, root, "service")
	if err := os.WriteFile(root+service.ConfigPath, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	install(t, root, "service")
	install(t, root, "remove")
	if left, _ := filepath.Glob(root + "/usr/local/lib/systemd/system/*"); len(left) > 0 || text(t, root, service.ConfigPath) != "mine" {
		t.Errorf("left %v, and the configuration %q", left, text(t, root, service.ConfigPath))
	}
}

func TestTheConfigurationNamesNoInterfaceAndItsExamplesAreValid(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weir.yaml")
	uncommented := regexp.MustCompile(`(?m)^#(\S|  )`).ReplaceAllString(text(t, "weir.yaml"), "$1")
	if err := os.WriteFile(path, []byte(uncommented), 0o600); err != nil {
		t.Fatal(err)
	}
	for feeds, path := range []string{"weir.yaml", path} {
		c, err := config.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if len(c.Live.Interfaces) > 0 || len(c.Hashes.Feeds) != feeds {
			t.Errorf("%s has the interfaces %v and the feeds %v", path, c.Live.Interfaces, c.Hashes.Feeds)
		}
		var printed strings.Builder
		_ = c.Print(&printed)
		const noFeeds = "  feeds: []"
		if strings.Contains(printed.String(), "\n"+noFeeds+"\n") != (feeds == 0) || !strings.Contains(text(t, "systemd/weir-feeds.service"), noFeeds) {
			t.Errorf("weir-feeds.service cannot tell that there are %d feeds", feeds)
		}
		if own := c.Judging(); own.LogDir != "." || len(own.Hashes.Feeds) != feeds || len(own.Rules.Files) != feeds {
			t.Errorf("a run by hand has the logs %q and the rules %v", own.LogDir, own.Rules.Files)
		}
	}
}
