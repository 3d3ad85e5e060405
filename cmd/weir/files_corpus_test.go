//go:build corpus

package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestNoBenignPDFAlertsWholeOrCutShort(t *testing.T) {
	compressed, err := os.Open(filepath.Join(corpusFolder(t), "../data/pdf/benign_pdfs.tar.zst"))
	if err != nil {
		t.Fatal(err)
	}
	defer compressed.Close()
	stream, _ := zstd.NewReader(compressed)
	defer stream.Close()
	folder := t.TempDir()
	for entries := tar.NewReader(stream); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		content, readErr := io.ReadAll(entries)
		if err = errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(entry.Name, ".pdf") {
			continue
		}
		for i, length := range []int{len(content), min(1460, len(content)/2), len(content) / 10} {
			if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(i, "-", filepath.Base(entry.Name))), content[:length], 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	results := scanned(t, folder)
	if len(results) != 3*152 {
		t.Errorf("%d files were scanned", len(results))
	}
	for _, result := range results {
		if whole := strings.HasPrefix(filepath.Base(result.Path), "0-"); len(result.Alerts) > 0 || whole && result.Error != "" && result.Error != "not inspected: pdf.encrypted" {
			t.Errorf("%+v", result)
		}
	}
}
