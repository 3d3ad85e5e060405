package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"weir/detectors/header/headertest"
	"weir/detectors/pdf/pdftest"
	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

// storedZip is zipped without compression.
func storedZip(members ...packed) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, m := range members {
		entry, _ := w.CreateHeader(&zip.FileHeader{Name: m.name})
		_, _ = entry.Write(m.content)
	}
	w.Close()
	return out.Bytes()
}

func tarHeader(size int64) []byte {
	var out bytes.Buffer
	_ = tar.NewWriter(&out).WriteHeader(&tar.Header{Name: "padding", Size: size})
	return out.Bytes()
}

// zstdRuns returns a zstd frame of blocks of 128 KiB of zeros, each of which takes 4 bytes.
func zstdRuns(blocks int) []byte {
	const run, lastRun = "\x02\x00\x10\x00", "\x03\x00\x10\x00"
	return []byte("\x28\xb5\x2f\xfd\x00\x38" + strings.Repeat(run, blocks-1) + lastRun)
}

// zstdRaw returns a zstd frame that holds up to 128 KiB as it is.
func zstdRaw(content []byte) []byte {
	header := len(content)<<3 | 1
	return slices.Concat([]byte("\x28\xb5\x2f\xfd\x00\x38"), []byte{byte(header), byte(header >> 8), byte(header >> 16)}, content)
}

func TestBombsAndPaddingAreReportedAndHideNothingElse(t *testing.T) {
	listed, suspect := packed{"listed", []byte("a listed file")}, packed{"a.exe", headertest.Suspect(nil)}
	bomb := packed{"bomb", zstdRuns(8000)}

	padded := slices.Concat(zstdRaw(tarHeader(20<<20)), zstdRuns(160), zstdRaw(tarred(listed)))

	loops := pdftest.OnOpen(pdftest.ObfuscatedScript)
	loops.Trailer, loops.Page = "/Prev 9", "/Kids [2 0 R 3 0 R] /AA 6 0 R"
	loops.Objects = append(loops.Objects, "7 0 R", "6 0 R")
	chain := loops
	chain.Catalog += " /XFA 8 0 R"
	chain.Objects = append(chain.Objects, pdftest.Stream("/Filter ["+strings.Repeat("/RL ", 6)+"]", []byte("\x81\x81")))

	tables := petest.Image{DLL: true, Is64: true, Overlay: storedZip(listed), Edit: func(f *pe.File) {
		for i := range f.Directories {
			f.Directories[i] = pe.Directory{VirtualAddress: petest.FirstRVA, Size: 1<<31 - 1}
		}
	}}

	checkFileCases(t, map[string]fileCase{
		"bomb.zst":      {bomb.content, "archive.too_large"},
		"nested.zip":    {storedZip(packed{"in", storedZip(bomb, bomb)}, listed), "1990900 listed archive.too_large"},
		"padded.tar":    {padded, "1990900 listed archive.too_large"},
		"loops.pdf":     {loops.Build(), "1990101"},
		"chain.pdf":     {chain.Build(), "1990101 pdf.over_limit"},
		"tables.exe":    {tables.Build(), "1990900 listed"},
		"neighbour.exe": {suspect.content, "1990100"},
		"neighbour.txt": {listed.content, "1990900"},
	}, "block: ["+saveFile(t, "block", fmt.Appendf(nil, "%x\n", sha256.Sum256(listed.content)))+"]")
}

func TestListedMemberPastWhatIsHeldAlertsWithOrWithoutADisk(t *testing.T) {
	padding := slices.Concat(zstdRaw(append(tarHeader(1<<20+512), "MZ"+strings.Repeat(" ", 510)...)), zstdRuns(8))
	last := tarred(packed{"a.7z", []byte("7z\xbc\xaf\x27\x1c")}, packed{"eicar", []byte(eicar)})
	path := saveFile(t, "many.tar.zst", append(bytes.Repeat(padding, 17), zstdRaw(last)...))
	// The second is too long for sockets, which then go elsewhere.
	for folder, want := range map[string]string{t.TempDir(): "archive.unopened", os.DevNull + strings.Repeat("/", 60): "archive.no_room"} {
		t.Setenv("TMPDIR", folder)
		if result := scanned(t, path)[0]; len(result.Alerts) != 1 || result.Error != "not inspected: "+want {
			t.Errorf("%+v", result)
		}
	}
}
