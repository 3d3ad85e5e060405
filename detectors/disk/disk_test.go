package disk_test

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/detectors/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listed(files iter.Seq2[disk.File, error]) string {
	var names []string
	for file, err := range files {
		if err != nil {
			file.Path += "!"
		} else if file.Type == fs.ModeSymlink {
			file.Path += "@"
		}
		names = append(names, file.Path)
	}
	return strings.Join(names, " ")
}

func TestOnlyTheRootIsFollowedOrMayBeHidden(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{".top/a", ".top/.b", ".top/.git/c", ".top/sub/d"} {
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)))
	}
	must(t, errors.Join(os.Symlink(".top", "link"), os.Symlink("..", ".top/sub/loop"), os.Symlink(".top/a", "one")))
	for got, want := range map[string]string{
		listed(disk.Files("link")):        "link/.b link/.git/c link/a link/sub/d link/sub/loop@",
		listed(disk.VisibleFiles(".top")): ".top/a .top/sub/d .top/sub/loop@",
		listed(disk.Files("one")):         "one",
		listed(disk.Files("missing")):     "missing!",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, err := range disk.Files("link") {
		must(t, err)
		break // the runtime panics if the walk goes on
	}
}

func TestReplaceLeavesTheOldOrTheNewAndNoDraft(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile(".state.draftKILLED", nil, 0o600))
	must(t, disk.WriteFile("state", []byte("old"), 0o600))
	full := errors.New("full")
	err := disk.Replace("state", 0o600, func(file *os.File) error {
		_, _ = file.WriteString("half")
		return full
	})
	if content, _ := os.ReadFile("state"); !errors.Is(err, full) || string(content) != "old" || listed(disk.Files(".")) != "state" {
		t.Errorf("%v, %q, %s", err, content, listed(disk.Files(".")))
	}
}
