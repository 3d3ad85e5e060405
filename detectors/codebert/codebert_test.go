package codebert_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/detectors/codebert"
)

func TestStudentIsSmall(t *testing.T) {
	entries, err := fs.ReadDir(codebert.Embedded(), ".")
	if err != nil {
		t.Fatal(err)
	}
	var size int64
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			t.Fatal(err)
		}
		size += info.Size()
	}
	if size > 12e6 {
		t.Errorf("the embedded bundle has %d bytes", size)
	}
}

func TestLibraryIsNotTakenFromTheWorkingDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("libonnxruntime.so", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, installed := os.Stat("/usr/lib/weir/libonnxruntime.so")
	_, err := codebert.New(codebert.Options{})
	if installed != nil && !errors.Is(err, codebert.ErrNoRuntime) {
		t.Errorf("got %v, want ErrNoRuntime", err)
	}
	if installed == nil && err != nil && !errors.Is(err, codebert.ErrNoRuntime) {
		t.Errorf("with a library installed: %v", err)
	}
}

func TestRefusesUnknownDevice(t *testing.T) {
	if _, err := codebert.New(codebert.Options{Device: "tpu"}); err == nil || !strings.Contains(err.Error(), "cpu nor cuda") {
		t.Errorf("got %v", err)
	}
}

func TestRefusesWrongBundle(t *testing.T) {
	for _, test := range []struct{ file, old, changed, want string }{
		{"manifest.json", `"codebert"`, `"payload"`, `for detector "payload"`},
		{"manifest.json", `"bpe-1"`, `"bpe-0"`, "train it again"},
		{"manifest.json", `"forest":`, `"wood":`, "not calibrated"},
		{"vocabulary.json", `"start":0`, `"start":1`, "SHA-256"},
		{"model.onnx", "logit", "digit", "SHA-256"},
	} {
		folder := t.TempDir()
		if err := os.CopyFS(folder, codebert.Embedded()); err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(folder, test.file)
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.Replace(string(content), test.old, test.changed, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err = codebert.New(codebert.Options{Bundle: folder, Runtime: "unread.so"})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s with %s: got %v, want %q", test.file, test.changed, err, test.want)
		}
	}
}
