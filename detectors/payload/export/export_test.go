package export_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"weir/detectors/payload"
	"weir/detectors/payload/export"
	"weir/reassembly/subject"
)

// asTarget stands in for the HTTP parser.
func asTarget(raw []byte) *subject.Request {
	if !bytes.HasPrefix(raw, []byte("/")) {
		return nil
	}
	return &subject.Request{Target: raw}
}

func exported(t *testing.T, input string, options export.Options) (string, error) {
	t.Helper()
	var out strings.Builder
	w, err := export.NewWriter(&out, options)
	if err != nil {
		t.Fatal(err)
	}
	err = w.Samples(strings.NewReader(input), asTarget)
	return out.String(), err
}

func TestEachValueIsWrittenOnce(t *testing.T) {
	raw := base64.StdEncoding.EncodeToString([]byte("/a.js?id=1%27+or+1%3D1--&n=5"))
	out, err := exported(t, `{"raw_b64": "L2EuanM=", "label": 0, "split": "valid", "source": "s"}
		{"raw_b64": "`+raw+`", "label": 1, "category": "SQLi"}`, export.Options{Scores: true})
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if err != nil || len(lines) != 5 || !strings.Contains(lines[0], payload.FeatureVersion) {
		t.Fatalf("%s, %v", out, err)
	}
	if lines[2] != `{"label":0,"source":"s","split":"valid","request":true,"values":[0]}` ||
		lines[4] != `{"label":1,"category":"sqli","request":true,"values":[0,1]}` {
		t.Errorf("samples %s and %s", lines[2], lines[4])
	}
	var value struct {
		Value, Place, Field string
		Terms               []byte
		Counts              []int
		Score               float64
	}
	if err := json.Unmarshal([]byte(lines[3]), &value); err != nil || value.Value != "1' or 1=1--" || value.Place != "query" ||
		value.Field != "query:id" || len(value.Terms) == 0 || value.Counts[0] != 11 || value.Score < 0.5 {
		t.Errorf("value %+v, %v", value, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "text,label\n\"a, \"\"b\"\"\",0\né' or 1,1\n"
	want, err := exported(t, clean, export.Options{})
	if err != nil || strings.Count(want, "\n") != 5 || !strings.Contains(want, `"a, \"b\""`) {
		t.Fatalf("%s, %v", want, err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, input := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		wide,
		"My samples, May\n\n" + clean + ",\n\n",
		" Label ;TEXT;note\nBenign;\"a, \"\"b\"\"\";x\n1.0;é' or 1\n",
		"\"text\"\t\"label\"\n\"a, \"\"b\"\"\"\tFALSE\né' or 1\tTRUE",
		"\n" + `{"Text": "a, \"b\"", "label": false}` + "\r\n\r\n" + `{"text": "\u00e9' or 1", "label": "1", "source": null}`,
	} {
		if got, err := exported(t, input, export.Options{}); got != want || err != nil {
			t.Errorf("%q gave %s, %v", input, got, err)
		}
	}
}

func TestBadRowIsNamed(t *testing.T) {
	for input, want := range map[string]string{
		"":                                 "neither JSON Lines nor a table",
		"payload,class\nx,1":               "neither JSON Lines nor a table",
		"title\ntext,label\na,0\nb,maybe":  `line 4: label "maybe"`,
		"text,label\ra,1\rb,0":             "carriage return",
		"text,label\na,1,0":                "line 2: more cells than columns",
		"text,label\n\n<a href=\"x\">,1":   `line 3: bare "`,
		"text,label,split\na,1,dev":        `line 2: split "dev"`,
		"text,label,place\na,1,url":        `line 2: place "url"`,
		`{"label":0,"text":""}` + "\n{bad": "line 2: invalid character",
		`{"label":0}`:                      "line 1: neither text nor raw_b64",
		`{"label":0,"raw_b64":"!"}`:        "line 1: raw_b64: illegal",
		`{"label":0,"raw_b64":"eA=="}`:     "line 1: raw_b64 holds no HTTP request",
	} {
		if _, err := exported(t, input, export.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", input, err, want)
		}
	}
}
