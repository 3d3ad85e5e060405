package x86_test

import (
	"debug/elf"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"weir/detectors/x86"
)

var examples = []struct {
	long       bool
	code, name string
	distance   int32
}{
	{false, "8b 84 24 00 01 00 00", "mov", 0},
	{false, "66 81 c3 34 12", "add", 0},
	{false, "67 8b 06 34 12", "mov", 0},
	{false, "f7 05 00 10 40 00 01 00 00 00", "test", 0},
	{false, "f7 d8", "neg", 0},
	{false, "40", "inc", 0},
	{false, "c4 00", "les", 0},
	{false, "f3 a5", "movs", 0},
	{false, "9b d9 7d fc", "fstcw", 0},
	{false, "9a 00 00 00 00 33 00", "call", 0},
	{false, "0f 0f c1 9e", "pfadd", 0},
	{false, "75 fe", "jne", -2},
	{false, "e8 00 01 00 00", "call", 256},
	{true, "0f 84 f0 ff ff ff", "je", -16},
	{true, "48 b8 01 02 03 04 05 06 07 08", "movabs", 0},
	{true, "48 98", "cdqe", 0},
	{true, "41 90", "xchg", 0},
	{true, "06", "(bad)", 0},
	{true, "f3 0f 1e fa", "endbr64", 0},
	{true, "f2 0f c2 c1 01", "cmpltsd", 0},
	{true, "66 48 0f 3a 16 c0 01", "pextrq", 0},
	{true, "c5 f8 77", "vzeroupper", 0},
	{true, "c4 e2 fd b8 c1", "vfmadd231pd", 0},
	{true, "62 f1 fe 48 6f 44 24 01", "vmovdqu64", 0},
	{true, "62 f3 7d 48 25 c1 96", "vpternlogd", 0},
	{true, "62 f2 7d 49 90 04 88", "vpgatherdd", 0},
	{true, "8f e8 78 c2 c1 07", "vprotd", 0},
}

func bytesOf(t testing.TB, text string) []byte {
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func TestDecode(t *testing.T) {
	for _, e := range examples {
		code, decoder := bytesOf(t, e.code), x86.DecoderFor(e.long)
		op, _ := x86.Lookup(e.name)
		want := x86.Inst{Op: op, Len: uint8(len(code)), Branches: e.distance != 0, Distance: e.distance}
		if got := decoder.Decode(code); got != want || got.Op.String() != e.name {
			t.Errorf("%s: got %+v, want %s %+v", e.code, got, e.name, want)
		}
		if cut := code[:len(code)-1]; len(cut) > 0 && decoder.Decode(cut).Op != x86.Invalid {
			t.Errorf("%s is valid without its last byte", e.code)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, e := range examples {
		f.Add(bytesOf(f, e.code), e.long)
	}
	f.Add(bytesOf(f, strings.Repeat("66", 13)+"48 62 f1 fe 48 6f 84 24"+strings.Repeat("00", 20)), true)
	f.Fuzz(func(t *testing.T, code []byte, long bool) {
		for decoder := x86.DecoderFor(long); len(code) > 0; {
			inst := decoder.Decode(code)
			if inst.Len == 0 || int(inst.Len) > min(len(code), x86.MaxLen) || inst.Op >= x86.MaxOps {
				t.Fatalf("% x: %+v", code, inst)
			}
			if alone := decoder.Decode(code[:inst.Len]); inst.Op != x86.Invalid && alone != inst {
				t.Fatalf("% x is %+v, but %+v without what follows it", code, inst, alone)
			}
			code = code[inst.Len:]
		}
	})
}

// BenchmarkDecode sweeps the test's own code.
func BenchmarkDecode(b *testing.B) {
	self, err := elf.Open(os.Args[0])
	if err != nil {
		b.Fatal(err)
	}
	defer self.Close()
	code, err := self.Section(".text").Data()
	if err != nil {
		b.Fatal(err)
	}
	decoder := x86.DecoderFor(true)
	b.SetBytes(int64(len(code)))
	for b.Loop() {
		for at := 0; at < len(code); {
			at += int(decoder.Decode(code[at:]).Len)
		}
	}
}
