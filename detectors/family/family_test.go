package family_test

import (
	"bytes"
	"slices"
	"testing"

	"weir/detectors/family"
	"weir/detectors/opcode"
	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

// program is push, mov, test and pop many times over, then ret, and 512 bytes of data in a section of 4,096.
func program(t testing.TB, is64 bool, repeats int) *pe.File {
	code := append(bytes.Repeat([]byte{0x55, 0x8b, 0xec, 0x85, 0xc0, 0x5d}, repeats), 0xc3)
	f, err := pe.Parse(petest.Image{Is64: is64, Sections: []petest.Section{
		{Name: ".text", Characteristics: petest.Code, Data: code},
		{Name: ".data", Characteristics: petest.Writable, Data: bytes.Repeat([]byte("AB"), 256), VirtualSize: 4096},
	}}.Build())
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestVector(t *testing.T) {
	v, err := opcode.ParseVocabulary([]byte(`{"method": "follow", "alphabet": {"push": "push", "pop": "pop"}, "sets": [
		{"unit": "mnemonics", "n": 2, "grams": ["push pop"]}, {"unit": "bytes", "n": 2, "grams": ["41 42", "55 8b"]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	f := program(t, false, 10)
	opcode.List(f, v.Method, func(l *opcode.Listing) {
		want := []float32{10, 256, 10, 20, 1024, 3584, 1, 0, 1, 0, 0}
		if got := family.Vector(v, f, l); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAFamilyIsNamedOnlyFromItsThreshold(t *testing.T) {
	m, err := family.Load(family.Embedded())
	if err != nil {
		t.Fatal(err)
	}
	plain := program(t, false, 200)
	if o, ok := m.Judge(plain); ok {
		t.Errorf("a plain program is %+v", o)
	}
	m.Threshold = 0.1 // under a ninth, so some family reaches it
	if o, ok := m.Judge(plain); !ok || o.Family == "" || o.Score < m.Threshold || len(o.Reasons) == 0 {
		t.Errorf("got %+v, %t", o, ok)
	}
	for name, f := range map[string]*pe.File{"64-bit": program(t, true, 200), "tiny": program(t, false, 2)} {
		if o, ok := m.Judge(f); ok {
			t.Errorf("a %s program is %+v", name, o)
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	m, err := family.Load(family.Embedded())
	if err != nil {
		b.Fatal(err)
	}
	f := program(b, false, 50_000)
	b.SetBytes(int64(len(f.Data)))
	for b.Loop() {
		m.Judge(f)
	}
}
