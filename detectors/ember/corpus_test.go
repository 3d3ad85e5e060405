//go:build corpus

package ember

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"weir/detectors/pe"
)

// debianFolders are where nsis-common and python3-distlib put 79 of the reference files.
const debianFolders = "/usr/share/nsis:/usr/lib/python3/dist-packages/distlib"

func shared(t testing.TB, name string) string {
	t.Helper()
	if os.Getenv("WEIR_SHARED") == "" {
		t.Fatal("WEIR_SHARED is not set")
	}
	return filepath.Join(os.Getenv("WEIR_SHARED"), "data", name)
}

func decompressed(t testing.TB, name string) *bytes.Reader {
	t.Helper()
	packed, err := os.ReadFile(shared(t, name))
	check(t, err)
	plain, err := zstd.DecodeTo(nil, packed)
	check(t, err)
	return bytes.NewReader(plain)
}

// realPrograms returns the PE files from Debian, or those under the folders in WEIR_PE_FILES.
func realPrograms(t testing.TB) (files [][]byte) {
	t.Helper()
	for _, folder := range filepath.SplitList(cmp.Or(os.Getenv("WEIR_PE_FILES"), debianFolders)) {
		check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			if bytes.HasPrefix(data, []byte("MZ")) {
				files = append(files, data)
			}
			return err
		}))
	}
	return files
}

func referenceFiles(t *testing.T) map[string][]byte {
	t.Helper()
	files := realPrograms(t)
	for pdfs := tar.NewReader(decompressed(t, "pdf/benign_pdfs.tar.zst")); ; {
		if _, err := pdfs.Next(); errors.Is(err, io.EOF) {
			break
		}
		data, err := io.ReadAll(pdfs)
		check(t, err)
		files = append(files, data)
	}
	byHash := map[string][]byte{}
	for _, data := range files {
		byHash[fmt.Sprintf("%x", sha256.Sum256(data))] = data
	}
	return byHash
}

func TestReferenceVectors(t *testing.T) {
	model, err := Open(shared(t, "ember2024"))
	check(t, err)
	files, programs, others := referenceFiles(t), 0, 0
	for rows := json.NewDecoder(decompressed(t, "ember2024/vectors.jsonl.zst")); rows.More(); {
		var row struct {
			Path, SHA256 string
			Vector       struct {
				Index []int
				Value []float32
			}
			Score struct{ All float64 }
		}
		check(t, rows.Decode(&row))
		var want Vector
		for i, index := range row.Vector.Index {
			want[index] = row.Vector.Value[i]
		}
		booster := model.boosters[variantAll]
		if score := booster.Score(want[:]); math.Abs(score-row.Score.All) > 1e-9 {
			t.Errorf("%s: its reference vector scores %v, want %v", row.Path, score, row.Score.All)
		}
		data := files[row.SHA256]
		if data == nil {
			continue
		}
		got := featuresOf(data)
		for i := range got {
			if !near(float64(got[i]), float64(want[i])) {
				t.Errorf("%s: feature %d is %v, want %v", row.Path, i, got[i], want[i])
			}
		}
		if score := booster.Score(got[:]); math.Abs(score-row.Score.All) > 1e-4 {
			t.Errorf("%s: score %v, want %v", row.Path, score, row.Score.All)
		}
		f, err := pe.Parse(data)
		if err != nil {
			others++
			continue
		}
		programs++
		if result, _ := model.Judge(f); result.Score >= result.Threshold {
			t.Errorf("%s is flagged: %v, for %s", row.Path, result.Score, strings.Join(result.Reasons(), "; "))
		}
	}
	if t.Logf("compared %d PE files and %d PDFs", programs, others); programs < 75 || others != 152 {
		t.Error("reference files are missing: install Debian 12's nsis-common and python3-distlib")
	}
}

func TestWritableCodeIsAReason(t *testing.T) {
	model, err := Open(shared(t, "ember2024"))
	check(t, err)
	image := sample()
	image.DLL, image.Signature = false, nil
	result := judge(t, model, image)
	if reasons := result.Reasons(); !slices.Contains(reasons, "a section is both writable and executable") {
		t.Errorf("score %v, for %q", result.Score, reasons)
	}
}

func BenchmarkRealFiles(b *testing.B) { benchmarkExtract(b, realPrograms(b)...) }

func BenchmarkModel(b *testing.B) {
	model, err := Open(shared(b, "ember2024"))
	check(b, err)
	var vectors []*Vector
	for _, data := range realPrograms(b) {
		vectors = append(vectors, featuresOf(data))
	}
	for i := 0; b.Loop(); i++ {
		model.boosters[variantAll].Score(vectors[i%len(vectors)][:])
	}
}
