package header_test

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"weir/detectors/header"
	"weir/detectors/header/export"
	"weir/detectors/header/headertest"
	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

func builtIn(tb testing.TB) *header.Model {
	tb.Helper()
	model, err := header.Load(header.Embedded())
	if err != nil {
		tb.Fatal(err)
	}
	return model
}

func parse(tb testing.TB, content []byte) *pe.File {
	tb.Helper()
	f, err := pe.Parse(content)
	if err != nil {
		tb.Fatal(err)
	}
	return f
}

func TestScoreRestsOnHeadersAloneAndNotOnDates(t *testing.T) {
	model, suspect := builtIn(t), headertest.Suspect(nil)
	whole, reasons := model.Score(parse(t, suspect))
	if library, _ := model.Score(parse(t, petest.Image{DLL: true, Is64: true}.Build())); whole < model.Threshold || library > 0.5 || len(reasons()) == 0 {
		t.Errorf("the suspect scores %v for %q, and a library %v", whole, reasons(), library)
	}
	later := parse(t, suspect[:1024])
	later.COFF.TimeDateStamp = math.MaxInt32
	if score, _ := model.Score(later); score != whole {
		t.Errorf("%v, but %v when cut short and dated later", whole, score)
	}
}

func TestAFileGivesEveryFieldAndTheSameRowAsATable(t *testing.T) {
	content := headertest.Suspect(nil)
	fields := header.FieldsOf(parse(t, content))
	if at := slices.IndexFunc(fields.Features(), func(x float32) bool { return math.IsNaN(float64(x)) }); at >= 0 {
		t.Errorf("%s is missing", header.FeatureNames()[at])
	}
	names, cells := "label", "1"
	for name, value := range maps.All(fields) {
		names, cells = names+","+name, fmt.Sprintf("%s,%.0f", cells, value)
	}
	var out bytes.Buffer
	w := export.NewWriter(&out)
	for _, err := range []error{w.File(content), w.Table(strings.NewReader(names + "\n" + cells)), w.Flush()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if rows := strings.Fields(out.String()); strings.SplitN(rows[1], ",", 5)[4] != strings.SplitN(rows[2], ",", 5)[4] {
		t.Error(rows)
	}
}

func FuzzScore(f *testing.F) {
	model := builtIn(f)
	f.Add(petest.Image{}.Build())
	f.Add(headertest.Suspect(nil)[:1024])
	f.Fuzz(func(t *testing.T, content []byte) {
		if file, err := pe.Parse(content); err == nil {
			if score, reasons := model.Score(file); !(score >= 0 && score <= 1) {
				t.Error(score, reasons())
			}
		}
	})
}

func BenchmarkScore(b *testing.B) {
	model, file := builtIn(b), parse(b, headertest.Suspect(nil))
	for b.Loop() {
		model.Score(file)
	}
}
