package opcode_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"weir/detectors/bundle"
	"weir/detectors/opcode"
	"weir/detectors/pe/petest"
)

// stump suspects a file in which the first column is above a half.
const stump = `tree
num_class=1
max_feature_idx=0
objective=binary sigmoid:1
feature_names=a
Tree=0
num_leaves=2
split_feature=0
threshold=0.5
decision_type=2
left_child=-1
right_child=-2
leaf_value=-3 3
end of trees
`

func stumpBundle(t *testing.T, grams string) fstest.MapFS {
	files := fstest.MapFS{
		"trees.txt":       {Data: []byte(stump)},
		"vocabulary.json": {Data: []byte(`{"method": "sweep", "sets": [{"unit": "mnemonics", "n": 2, "frequencies": true, "grams": ` + grams + `}]}`)},
	}
	m := bundle.Manifest{Format: bundle.Format, Detector: opcode.Name, Features: opcode.Features, Threshold: 0.5, Files: map[string]string{}, Settings: []byte("{}")}
	for name, file := range files {
		m.Files[name] = fmt.Sprintf("%x", sha256.Sum256(file.Data))
	}
	text, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	files["manifest.json"] = &fstest.MapFile{Data: text}
	return files
}

func TestABundleJudgesAndExplains(t *testing.T) {
	m, err := opcode.Load(stumpBundle(t, `["xor rol"]`))
	if err != nil {
		t.Fatal(err)
	}
	o, ok := m.Judge(build(t, petest.Image{Is64: true}, code("31 c0 d1 c0 31 c0 d1 c0")))
	if !ok || m.EvidenceOnly || o.Score < m.Threshold || !slices.Equal(o.Reasons, []string{"«xor rol» is 67% of its instructions"}) {
		t.Errorf("got %+v, %t", o, ok)
	}
	if o, ok := m.Judge(build(t, petest.Image{}, code("50 c3"))); !ok || o.Score >= m.Threshold {
		t.Errorf("of plain code, got %+v, %t", o, ok)
	}
}

func TestTreesMustFitTheVocabulary(t *testing.T) {
	if _, err := opcode.Load(stumpBundle(t, `[]`)); !errors.Is(err, bundle.ErrMismatch) {
		t.Errorf("got %v", err)
	}
}

func TestTheBuiltInModelKeepsToWhatItKnows(t *testing.T) {
	m, err := opcode.Load(opcode.Embedded())
	if err != nil {
		t.Fatal(err)
	}
	if !m.EvidenceOnly {
		t.Error("it may alert")
	}
	long := bytes.Repeat(code("55 8b ec 85 c0 74 00 5d"), 200)
	for _, c := range []struct {
		is64   bool
		text   []byte
		judged bool
	}{{false, long, true}, {true, long, false}, {false, long[:80], false}} {
		if _, ok := m.Judge(build(t, petest.Image{Is64: c.is64}, c.text)); ok != c.judged {
			t.Errorf("64-bit %t, %d bytes: judged %t", c.is64, len(c.text), ok)
		}
	}
}
