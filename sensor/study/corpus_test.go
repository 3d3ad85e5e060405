//go:build corpus

package study

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"weir/detectors/behaviour/series"
)

func publicTable(tb testing.TB, name string) *Table {
	tb.Helper()
	if os.Getenv("WEIR_SHARED") == "" {
		tb.Fatal("WEIR_SHARED must name the folder with the public data")
	}
	file, err := os.Open(filepath.Join(os.Getenv("WEIR_SHARED"), "data", "behaviour", name+".csv.zst"))
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	text, _ := zstd.NewReader(file)
	defer text.Close()
	table, _, err := Read(text)
	if err != nil {
		tb.Fatal(err)
	}
	return table
}

func TestSeraphimdroidsExportIsRead(t *testing.T) {
	table := publicTable(t, "seraphimdroid_native_example")
	if len(table.Rows) != 2079 || len(table.Measures) != 8 || table.Measures[3] != "Memory used (kB)" || table.Rows[0].Values[3] != 951408 {
		t.Errorf("%d rows of %q, the first %v", len(table.Rows), table.Measures, table.Rows[0])
	}
}

type scored struct {
	scores series.Scores
	label  Label
}

// f1 counts rows, with no point adjustment: at the best of all thresholds, and at one.
func f1(rows []scored, model int, threshold float64) (best, atThreshold float64) {
	slices.SortFunc(rows, func(a, b scored) int { return cmp.Compare(b.scores[model], a.scores[model]) })
	anomalous, found := 0, 0
	for _, row := range rows {
		anomalous += int(row.label)
	}
	for i, row := range rows {
		found += int(row.label)
		here := 2 * float64(found) / float64(i+1+anomalous)
		if best = max(best, here); row.scores[model] > threshold {
			atThreshold = here
		}
	}
	return best, atThreshold
}

// BenchmarkLabelledServers learns each server's unlabelled rows, and scores the rest.
func BenchmarkLabelledServers(b *testing.B) {
	for _, name := range []string{"asd", "smd"} {
		for rows := publicTable(b, name).Rows; len(rows) > 0; {
			size := slices.IndexFunc(append(rows, Row{}), func(r Row) bool { return r.Series != rows[0].Series })
			server := &Table{Rows: rows[:size]}
			b.Run(rows[0].Series, func(b *testing.B) {
				values, _ := server.values("")
				learn := slices.IndexFunc(server.Rows, func(r Row) bool { return r.Label != Unlabelled })
				for b.Loop() {
					model, results := series.Learn(values[:learn]), []scored{}
					for _, row := range server.Rows[learn:] {
						results = append(results, scored{model.Next(row.Values), row.Label})
					}
					for k, name := range series.Names {
						best, atThreshold := f1(results, k, model.Thresholds[k])
						b.ReportMetric(best, name+"-best-F1")
						b.ReportMetric(atThreshold, name+"-F1")
					}
				}
			})
			rows = rows[size:]
		}
	}
}
