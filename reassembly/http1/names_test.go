package http1

import (
	"strings"
	"testing"

	"weir/reassembly/subject"
)

func TestEachFieldNameIsToldFromTheOthers(t *testing.T) {
	for name, text := range fieldNames {
		for sent, want := range map[string]fieldName{text: fieldName(name), strings.ToUpper(text): fieldName(name), text + strings.Repeat("x", 32): otherField} {
			if got := nameOf(&subject.Header{Name: []byte(sent)}); got != want {
				t.Errorf("%q is taken for %q", sent, fieldNames[got])
			}
		}
	}
}
