//go:build corpus

package pdf

import (
	"bytes"
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"weir/detectors/archive"
)

// unpack returns the members of an archive in the shared folder.
func unpack(t testing.TB, name string) (members [][]byte) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(os.Getenv("WEIR_SHARED"), "data", "pdf", name))
	if err != nil {
		t.Fatalf("set WEIR_SHARED: %v", err)
	}
	archive.Walk(name, data, archive.NewBudget(archive.DefaultLimits(), int64(len(data))), func(m *archive.Member) {
		var content bytes.Buffer
		if _, err := m.WriteTo(&content); err != nil {
			t.Fatal(err)
		}
		members = append(members, content.Bytes())
	})
	return members
}

func table(t *testing.T, name string) (columns []string, rows [][]string) {
	t.Helper()
	rows, err := csv.NewReader(bytes.NewReader(unpack(t, name)[0])).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows[0], rows[1:]
}

func TestBenignFilesAgreeWithTheirManifestAndRaiseNoAlert(t *testing.T) {
	m, described := defaultModel(t), map[string]Row{}
	for _, data := range unpack(t, "benign_pdfs.tar.zst") {
		described[fmt.Sprintf("%x", sha256.Sum256(data))] = m.Describe("", data)
	}
	columns, files := table(t, "benign_pdfs.csv.zst")
	var differences []string
	compared := 0
	for _, cells := range files {
		row := described[cells[slices.Index(columns, "sha256")]]
		var want []archive.Reason
		if cells[slices.Index(columns, "needs_password")] == "1" {
			want = append(want, Encrypted)
		}
		if row.Alerts || !slices.Equal(row.Skipped, want) {
			t.Errorf("%s: score %v, findings %v, skipped %v", cells[0], row.Score, row.Findings, row.Skipped)
		}
		for i, column := range columns {
			if column == "js_objects" {
				column = "parsed_js_objects"
			}
			if got, has := row.Features[column]; has {
				if compared++; strconv.FormatFloat(got, 'f', -1, 64) != cells[i] && strconv.FormatFloat(got, 'f', 1, 64) != cells[i] {
					differences = append(differences, cells[0]+" "+column)
				}
			}
		}
	}
	// The length of the text is estimated without the fonts' tables, by which one of this file's glyphs is several characters.
	if want := []string{"py-pdf/56329f1e-habibi-rotated.pdf cic_text"}; compared != 152*68 || !slices.Equal(differences, want) {
		t.Errorf("of %d values these differ: %v", compared, differences)
	}
}

func TestRecallOnDistinctMaliciousRows(t *testing.T) {
	m := defaultModel(t)
	columns, rows := table(t, "rit_pdfmal2026.csv.zst")
	found := map[string]bool{}
	for _, cells := range rows {
		if cells[len(cells)-1] != "test" || cells[len(cells)-2] != "1" {
			continue
		}
		var x []float32
		for _, name := range m.trees.Names() {
			value, _ := strconv.ParseFloat(cells[slices.Index(columns, name[len(ritGroup):])], 32)
			x = append(x, float32(value))
		}
		found[fmt.Sprint(x)] = m.trees.Score(x) >= m.Threshold
	}
	detected := 0
	for _, flagged := range found {
		detected += count(flagged)
	}
	if t.Logf("%d of %d", detected, len(found)); detected*10 < len(found)*9 || len(found) == 0 {
		t.Error("fewer than 90% are flagged")
	}
}

// BenchmarkBenignFiles reports the median and the mean of each file's best time.
func BenchmarkBenignFiles(b *testing.B) {
	m, files := defaultModel(b), unpack(b, "benign_pdfs.tar.zst")
	best := slices.Repeat([]time.Duration{time.Hour}, len(files))
	for b.Loop() {
		for i, data := range files {
			start := time.Now()
			m.Judge(Read(data))
			best[i] = min(best[i], time.Since(start))
		}
	}
	slices.Sort(best)
	var total time.Duration
	for _, d := range best {
		total += d
	}
	b.ReportMetric(best[len(best)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(total.Seconds()*1000/float64(len(best)), "mean-ms")
	b.ReportMetric(best[len(best)-1].Seconds()*1000, "slowest-ms")
}
