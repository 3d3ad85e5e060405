package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"weir/detectors/pe/petest"
)

func pushingProgram(t *testing.T) string {
	text := petest.Section{Name: ".text", Characteristics: petest.Code, Data: []byte{0x50, 0x50, 0x50, 0xc3, 0x6c}}
	return saveFile(t, "a.exe", petest.Image{Sections: []petest.Section{text}}.Build())
}

func TestOpcodeFeaturesAccountForEveryFileInAFolder(t *testing.T) {
	folder, link := filepath.Dir(pushingProgram(t)), filepath.Join(t.TempDir(), "link")
	for _, err := range []error{
		os.WriteFile(filepath.Join(folder, "b.txt"), []byte("text"), 0o600),
		syscall.Mkfifo(filepath.Join(folder, "c.pipe"), 0o600),
		os.Symlink(folder, link),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	got := runWeir(t, nil, "features", "opcodes", "--method", "follow", link)
	var rows []event
	for line := range strings.Lines(got.stdout) {
		var row event
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	if len(rows) != 3 || rows[0].at("grams.mnemonics-2.counts.push push") != 2.0 || rows[0].at("grams.bytes-1.total") != 4.0 ||
		rows[1].at("skipped") != "not a PE file" || rows[2].at("skipped") != "not a PE file" {
		t.Errorf("got %+v", got)
	}
}

func TestOpcodeFeaturesRefuseWrongOptions(t *testing.T) {
	path := pushingProgram(t)
	for cause, args := range map[string][]string{
		"not sweep or follow":    {"--method", "guess", path},
		"not mnemonics or bytes": {"--units", "words", path},
		"at least 1":             {"--top", "0", path},
		"need a vocabulary":      {"--family", path},
		"no such file":           {path + ".missing"},
	} {
		if got := runWeir(t, nil, append([]string{"features", "opcodes"}, args...)...); got.status != 2 || !strings.Contains(got.stderr, cause) {
			t.Errorf("%q: got %+v, want %s", args, got, cause)
		}
	}
}
