package subject_test

import (
	"testing"

	"weir/reassembly/subject"
)

func TestTextKeepsEveryByteAndPrintableDisarmsIt(t *testing.T) {
	const raw = "é\xff\x1b[2J\u202e'\n"
	if got, want := subject.Text([]byte(raw)), "é\\xff\x1b[2J\u202e'\n"; got != want {
		t.Errorf("Text: got %q, want %q", got, want)
	}
	if got, want := subject.Printable(raw), `é\xff\x1b[2J\u202e'\n`; got != want {
		t.Errorf("Printable: got %q, want %q", got, want)
	}
}
