package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"weir/detectors/pdf"
	"weir/detectors/pdf/pdftest"
)

func TestPDFFeaturesOfAFolder(t *testing.T) {
	path := saveFile(t, "a.bin", pdftest.OnOpen(pdftest.ObfuscatedScript).Build())
	if err := os.WriteFile(path+".pdf", []byte("no document"), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := weirProcess(t, "features", "pdf", filepath.Dir(path)).Output()
	if err != nil {
		t.Fatal(err)
	}
	var row pdf.Row
	if err := json.Unmarshal(out, &row); err != nil {
		t.Fatalf("want one line, got %s", out)
	}
	if row.Path != path || !row.Alerts || row.Features["cic_openaction"] != 1 || len(row.Features) != len(pdf.Columns()) {
		t.Errorf("got %s", out)
	}
}
