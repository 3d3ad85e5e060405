package carve_test

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"weir/reassembly/carve"
	"weir/reassembly/oddity"
)

type disk struct {
	folder string
	full   error
}

func (d disk) Create() (*os.File, error) { return os.CreateTemp(d.folder, "") }
func (d disk) Room() error               { return d.full }

func keepAll(string) bool { return true }

func TestFilesOfAnySizeAreHashedAndKeptWhole(t *testing.T) {
	carver := carve.New(carve.Options{MD5: true, SHA1: true, Keep: keepAll, Disk: disk{folder: t.TempDir()}})
	for _, size := range []int{1, 69, 1023, 1024, 1025, 1 << 20, 1<<20 + 1, 3<<20 + 5} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{1}).Read(content)
		w := carver.Open()
		for piece := range slices.Chunk(content, 700) {
			if _, _ = w.Write(piece); w.Held() > 2<<20 {
				t.Fatalf("%d bytes held", w.Held())
			}
		}
		file, err := w.Close("name", "")
		kept, _ := io.ReadAll(file.Reader())
		if err != nil || file.Size != int64(size) || !bytes.Equal(kept, content) ||
			file.SHA256 != sha256.Sum256(content) || [20]byte(file.SHA1) != sha1.Sum(content) || [16]byte(file.MD5) != md5.Sum(content) {
			t.Errorf("%d bytes: %v, %d kept", size, err, len(kept))
		}
		file.Release()
	}
}

func TestFullDiskCostsTheContentButNotTheHash(t *testing.T) {
	full, content := errors.New("full"), make([]byte, 2<<20)
	w := carve.New(carve.Options{Keep: keepAll, Disk: disk{full: full}}).Open()
	_, _ = w.Write(content)
	if file, err := w.Close("", ""); !errors.Is(err, full) || file.Kept() || file.SHA256 != sha256.Sum256(content) {
		t.Errorf("%v, kept: %v", err, file.Kept())
	}
}

func TestFileWithAGapSaysSoAndHasNoMD5(t *testing.T) {
	w := carve.New(carve.Options{MD5: true}).Open()
	_, _ = w.Write([]byte("x"))
	w.Gap()
	if file, _ := w.Close("", ""); file.Incomplete != string(oddity.FileGap) || !file.Gaps || file.MD5 != nil || file.Kept() {
		t.Errorf("%+v", file)
	}
}

func TestMediaType(t *testing.T) {
	for content, want := range map[string]string{
		"MZ\x90\x00":                             "application/x-dosexec",
		"\x7fELF\x02":                            "application/x-executable",
		strings.Repeat("junk", 200) + "%PDF-1.7": "application/pdf",
		"PK\x03\x04%PDF-":                        "application/zip",
		strings.Repeat("\x00", 257) + "ustar":    "application/x-tar",
		"\x89PNG\r\n\x1a\n":                      "image/png",
		"<!DOCTYPE html>":                        "text/html",
		`{"ok":true}`:                            "application/json",
		"some words":                             "text/plain",
		"\x00\x01\x02":                           "application/octet-stream",
	} {
		if got := carve.MediaType([]byte(content)); got != want {
			t.Errorf("%.20q: got %s, want %s", content, got, want)
		}
	}
}
