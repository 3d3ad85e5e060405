package bundle_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"weir/detectors/bundle"
)

var manifest = fmt.Sprintf(`{"format": 1, "detector": "d", "version": "7", "features": "f/2", "threshold": 0.6, "doubt": 0.2,
	"files": {"model.bin": "%x"}, "data": [{"name": "a", "benign": 10, "attacks": 4}, {"name": "b", "benign": 5}],
	"rates": [{"name": "test\u001b[2J", "false_alarms": 1, "benign": 4000}]}`, sha256.Sum256([]byte("weights")))

func folder(manifest, model string) fstest.MapFS {
	return fstest.MapFS{"manifest.json": {Data: []byte(manifest)}, "model.bin": {Data: []byte(model)}, "other.bin": {}}
}

func TestOpenAndRead(t *testing.T) {
	b, err := bundle.Open(folder(manifest, "weights"), "d", "f/2")
	if err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintf("7@%x", sha256.Sum256([]byte(manifest)))[:10]; b.ID != want || b.Threshold != 0.6 {
		t.Errorf("%+v, want the ID %s", b, want)
	}
	if content, err := b.Read("model.bin"); string(content) != "weights" {
		t.Errorf("read %q, %v", content, err)
	}
}

func TestMismatchIsRefused(t *testing.T) {
	for cause, c := range map[string]struct{ from, to, model, read string }{
		"format 2":          {`"format": 1`, `"format": 2`, "weights", "model.bin"},
		`detector "e"`:      {`"d"`, `"e"`, "weights", "model.bin"},
		`features "f/1"`:    {"f/2", "f/1", "weights", "model.bin"},
		"SHA-256":           {"", "", "tampered", "model.bin"},
		"not list other.bi": {"", "", "weights", "other.bin"},
	} {
		b, err := bundle.Open(folder(strings.Replace(manifest, c.from, c.to, 1), c.model), "d", "f/2")
		if err == nil {
			_, err = b.Read(c.read)
		}
		if !errors.Is(err, bundle.ErrMismatch) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want a mismatch naming %s, got %v", cause, err)
		}
	}
}

func TestImpossibleThresholdsAreRefused(t *testing.T) {
	for _, threshold := range []string{"0", "0.1", "60"} {
		if _, err := bundle.Inspect(folder(strings.Replace(manifest, "0.6", threshold, 1), "")); err == nil {
			t.Errorf("threshold %s was accepted", threshold)
		}
	}
}

func TestSummary(t *testing.T) {
	b, err := bundle.Inspect(folder(manifest, ""))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := b.Summarise(&out, "here"); err != nil || strings.Contains(out.String(), "\x1b") {
		t.Fatalf("%q, %v", &out, err)
	}
	for _, want := range []string{"d " + b.ID + " (here)", "threshold 0.600", "15 benign and 4 attack values from 2", "0.025% (1 of 4000)"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in %s", want, &out)
		}
	}
}
