//go:build corpus

package header

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/klauspost/compress/zstd"

	"weir/detectors/bundle"
)

func TestRateOnTheTestSplitIsTheManifests(t *testing.T) {
	model, err := Load(Embedded())
	if err != nil {
		t.Fatal(err)
	}
	table, err := os.Open(filepath.Join(os.Getenv("WEIR_SHARED"), "data/pe/pe_headers_2022.csv.zst"))
	if err != nil {
		t.Fatal("WEIR_SHARED must name the folder with the public data: ", err)
	}
	defer table.Close()
	text, _ := zstd.NewReader(table)
	defer text.Close()
	rows, err := csv.NewReader(text).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	got := bundle.Rate{Name: "pe_headers_2022, test"}
	for _, row := range rows[1:] {
		if row[slices.Index(rows[0], "split")] != "test" {
			continue
		}
		fields := Fields{}
		for i, name := range rows[0] {
			fields[name], _ = strconv.ParseFloat(row[i], 64)
		}
		all, flagged := &got.Benign, &got.FalseAlarms
		if fields["label"] == 1 {
			all, flagged = &got.Attacks, &got.Detected
		}
		if *all++; model.trees.Score(fields.Features()) >= model.Threshold {
			*flagged++
		}
	}
	if !slices.Contains(model.Rates, got) || got.Detected*100 < got.Attacks*85 {
		t.Errorf("%+v, and the manifest has %+v", got, model.Rates)
	}
}
