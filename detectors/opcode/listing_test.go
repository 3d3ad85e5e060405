package opcode_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"weir/detectors/opcode"
	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

// code turns hexadecimal into bytes.
func code(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

// address spells the place of an offset into the first section, as the image's code would.
func address(image petest.Image, offset uint64) string {
	whole := binary.LittleEndian.AppendUint64(nil, image.Base()+petest.FirstRVA+offset)
	if !image.Is64 {
		whole = whole[:4]
	}
	return hex.EncodeToString(whole)
}

func build(t testing.TB, image petest.Image, text []byte) *pe.File {
	image.Sections = slices.Insert(image.Sections, 0, petest.Section{Name: ".text", Characteristics: petest.Code, Data: text})
	f, err := pe.Parse(image.Build())
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func listed(f *pe.File, method opcode.Method) (names string) {
	opcode.List(f, method, func(l *opcode.Listing) { names = strings.Trim(fmt.Sprint(l.Ops), "[]") })
	return names
}

func TestMethods(t *testing.T) {
	const first = petest.FirstRVA
	narrow, wide := petest.Image{}, petest.Image{Is64: true}
	data := func(text string) []petest.Section {
		return []petest.Section{{Name: ".data", Characteristics: petest.Writable, Data: code(text)}}
	}
	for name, c := range map[string]struct {
		image               petest.Image
		code, swept, walked string
	}{
		"data after a jump":    {narrow, "eb 02 6c 6d c3", "jmp ins ins ret", "jmp ret"},
		"both ways":            {narrow, "74 02 40 c3 48 c3", "je inc ret dec ret", "je inc ret dec ret"},
		"call":                 {narrow, "e8 02 00 00 00 c3 cc 50 c3", "call ret int3 push ret", "call ret push ret"},
		"loop":                 {narrow, "40 eb fd", "inc jmp", "inc jmp"},
		"jump out of the file": {narrow, "e9 00 00 00 80", "jmp", "jmp"},
		"invalid":              {wide, "50 06 c3", "push (bad) ret", "push"},
		"zeros":                {narrow, "50 00 00 00 00 00 00 00 00 00 c3", "push ret", "push"},
		"callback":             {narrow, "68" + address(narrow, 6) + "c3 40 c3", "push ret inc ret", "push ret inc ret"},
		"export":               {petest.Image{Exports: []pe.Export{{Name: "f", RVA: first + 2}}}, "c3 6c 40 c3", "ret ins inc ret", "ret inc ret"},
		"TLS callback":         {petest.Image{TLSCallbacks: []uint32{first + 2}}, "c3 6c 40 c3", "ret ins inc ret", "ret inc ret"},
		"virtual method":       {petest.Image{Is64: true, Sections: data(address(wide, 2))}, "c3 cc 50 c3", "ret int3 push ret", "ret push ret"},
		"text like a pointer":  {petest.Image{Sections: data(address(narrow, 3) + "00000000")}, "c3 cc 50 50", "ret int3 push push", "ret"},
		"unwind data": {
			petest.Image{Is64: true, Functions: []pe.Function{{Begin: first + 2, End: first + 6}}},
			"c3 cc ff e0 50 c3 6c", "ret int3 jmp push ret ins", "ret jmp push ret",
		},
		"switch": {
			petest.Image{Sections: data(address(narrow, 8) + address(narrow, 10))},
			"ff 24 85" + address(narrow, 0x1000) + "6c 40 f4 48 c3", "jmp ins inc hlt dec ret", "jmp inc hlt dec ret",
		},
		"ARM": {petest.Image{Edit: func(f *pe.File) { f.COFF.Machine = 0xaa64 }}, "50 c3", "", ""},
	} {
		f := build(t, c.image, code(c.code))
		if swept, walked := listed(f, opcode.Sweep), listed(f, opcode.Follow); swept != c.swept || walked != c.walked {
			t.Errorf("%s: swept %q and followed %q, want %q and %q", name, swept, walked, c.swept, c.walked)
		}
	}
}

func TestCodeHoldsOnlyWhatWasListed(t *testing.T) {
	f := build(t, petest.Image{}, code("eb 08 00 00 00 00 00 00 00 00 6a 01 c3 6c"))
	for method, want := range map[opcode.Method]string{opcode.Sweep: "eb 08 6a 01 c3 6c", opcode.Follow: "eb 08 6a 01 c3"} {
		opcode.List(f, method, func(l *opcode.Listing) {
			if !bytes.Equal(l.Code, code(want)) {
				t.Errorf("%s: got % x, want %s", method, l.Code, want)
			}
		})
	}
}

func TestHugeCodeIsCut(t *testing.T) {
	f := build(t, petest.Image{}, append(code("50 c3"), make([]byte, opcode.MaxCode)...))
	opcode.List(f, opcode.Sweep, func(l *opcode.Listing) {
		if !l.Cut || len(l.Ops) != 2 {
			t.Errorf("cut %t, with %d instructions", l.Cut, len(l.Ops))
		}
	})
}

func TestOverlappingSectionsCostNoMoreThanTheFile(t *testing.T) {
	image := petest.Image{Sections: make([]petest.Section, 60), Edit: func(f *pe.File) {
		for i := range f.Sections {
			s, text := &f.Sections[i], f.Sections[0]
			s.Name, s.Characteristics, s.VirtualSize = ".text", petest.Code, text.VirtualSize
			s.PointerToRawData, s.SizeOfRawData = text.PointerToRawData, text.SizeOfRawData
			s.VirtualAddress = petest.FirstRVA + uint32(i)<<16
		}
	}}
	f := build(t, image, bytes.Repeat(code("50"), 1<<16))
	opcode.List(f, opcode.Sweep, func(l *opcode.Listing) {
		if len(f.Sections) < 60 || len(l.Code) > len(f.Data) {
			t.Errorf("%d sections gave %d bytes of code, from a file of %d", len(f.Sections), len(l.Code), len(f.Data))
		}
	})
}

func FuzzList(f *testing.F) {
	narrow := petest.Image{Exports: []pe.Export{{Name: "f", RVA: petest.FirstRVA + 2}}}
	wide := petest.Image{Is64: true, Functions: []pe.Function{{Begin: petest.FirstRVA, End: petest.FirstRVA + 9}}}
	text := code("74 07 ff 24 85" + address(narrow, 15) + "68" + address(narrow, 0) + "c3" + address(narrow, 1))
	f.Add(build(f, narrow, text).Data)
	f.Add(build(f, wide, text).Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := pe.Parse(data)
		if err != nil {
			return
		}
		for _, method := range []opcode.Method{opcode.Sweep, opcode.Follow} {
			opcode.List(file, method, func(l *opcode.Listing) {
				if len(l.Ops) > len(l.Code) || len(l.Code) > len(data) {
					t.Errorf("%s: %d instructions in %d bytes, from a file of %d", method, len(l.Ops), len(l.Code), len(data))
				}
			})
		}
	})
}
