package suppress

import (
	"encoding/json"
	"os"
	"testing"
)

// A suppression keeps its ID, and so its meaning, when its file is written again.
func FuzzFile(f *testing.F) {
	released, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(released)
	f.Add([]byte(`{"format":1,"suppressions":[{"site":"[::1]:80","path":"/a/*/**","pattern":true,"field":"Header:X","class":"SQLI"}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		all, err := parse(text)
		if err != nil {
			return
		}
		text, _ = json.Marshal(document{Format, all})
		again, err := parse(text)
		if err != nil || len(again) != len(all) {
			t.Fatalf("%s: %v", text, err)
		}
		for i, s := range all {
			if s.coversPath("/a/b/c"); again[i].ID != s.ID {
				t.Errorf("%s became %s", s, again[i])
			}
		}
	})
}
