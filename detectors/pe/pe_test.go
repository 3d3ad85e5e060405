package pe_test

import (
	"bytes"
	stdpe "debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

const (
	text = petest.FirstRVA
	// data is the second section of fullImage. It begins with sound unwind data.
	data     = text + 0x1000
	unmapped = 0x100000
)

var le = binary.LittleEndian

func fullImage(is64 bool) petest.Image {
	return petest.Image{
		Is64: is64, DLL: true,
		Sections: []petest.Section{
			{Name: ".text", Characteristics: petest.Code, Data: bytes.Repeat([]byte{0xc3}, 600)},
			{Name: ".data", Characteristics: petest.Writable, Data: []byte{1, 0, 0, 0}, VirtualSize: 0x2000},
		},
		Imports: []pe.Library{
			{Name: "KERNEL32.dll", Imports: []pe.Import{{Name: "Sleep"}, {Name: "ExitProcess"}}},
			{Name: "ws2_32.dll", Imports: []pe.Import{{Ordinal: 23}}},
		},
		DelayImports: []pe.Library{{Name: "user32.dll", Imports: []pe.Import{{Name: "MessageBoxW"}}}},
		Exports:      []pe.Export{{Name: "Start", Ordinal: 1, RVA: text}, {Ordinal: 2, RVA: text + 1}},
		Functions:    []pe.Function{{Begin: text, End: text + 2, UnwindInfo: data}},
		TLSCallbacks: []uint32{text + 2, text + 3},
		Relocations:  []uint32{text + 16, data + 8},
		Rich:         []pe.RichEntry{{Tool: 0x1047809, Count: 7}},
		Overlay:      []byte("appended"),
		Signature:    []byte("signature"),
	}
}

func parse(t testing.TB, file []byte) *pe.File {
	t.Helper()
	f, err := pe.Parse(file)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// reading is all that can be had from a file.
type reading struct {
	Imports, DelayImports     []pe.Library
	Exports                   []pe.Export
	Functions                 []pe.Function
	TLSCallbacks, Relocations []uint32
	Rich                      []pe.RichEntry
	Certificates              []pe.Certificate
	Overlay                   int
	Relocatable, Dynamic      bool
	Flaws                     pe.Flaws
}

func readAll(f *pe.File) reading {
	r := reading{
		Functions: slices.Collect(f.Functions()), TLSCallbacks: f.TLSCallbacks(), Relocations: slices.Collect(f.Relocations()),
		Overlay: len(f.Overlay()), Relocatable: f.Relocatable(), Dynamic: f.HasDynamicRelocations(),
	}
	var flaws [4]pe.Flaws
	r.Imports, flaws[0] = f.Imports()
	r.DelayImports, flaws[1] = f.DelayImports()
	r.Exports, flaws[2] = f.Exports()
	r.Rich, flaws[3] = f.Rich()
	r.Certificates, _ = f.Certificates()
	r.Flaws = f.Flaws | f.Audit() | flaws[0] | flaws[1] | flaws[2] | flaws[3]
	return r
}

func TestSoundFilesAreReadWhole(t *testing.T) {
	for _, is64 := range []bool{false, true} {
		image := fullImage(is64)
		f := parse(t, image.Build())
		got := readAll(f)
		if slot := f.At(got.Imports[0].Imports[1].Slot); !bytes.HasPrefix(f.At(le.Uint32(slot)), []byte("\x00\x00ExitProcess")) {
			t.Errorf("the slot holds %x", slot[:4])
		}
		for _, library := range slices.Concat(got.Imports, got.DelayImports) {
			for i := range library.Imports {
				library.Imports[i].Slot = 0
			}
		}
		want := reading{
			Imports: image.Imports, DelayImports: image.DelayImports, Exports: image.Exports, TLSCallbacks: image.TLSCallbacks,
			Relocations: image.Relocations, Rich: image.Rich, Certificates: []pe.Certificate{{Revision: 0x200, Type: 2, Content: image.Signature}}, Overlay: 32, Relocatable: true,
		}
		if is64 {
			want.Functions = image.Functions
		}
		if !reflect.DeepEqual(got, want) || f.Is64() != is64 || !f.IsDLL() {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestHeadersAgreeWithTheStandardLibrary(t *testing.T) {
	for _, is64 := range []bool{false, true} {
		image := fullImage(is64)
		file, random := image.Build(), rand.NewChaCha8([32]byte{})
		// All between the magic number and NumberOfRvaAndSizes.
		start := int(le.Uint32(file[60:])) + 26
		_, _ = random.Read(file[start : start+int(parse(t, file).COFF.SizeOfOptionalHeader)-134])
		standard, err := stdpe.NewFile(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		f := parse(t, file)
		got := reflect.ValueOf(f.Optional)
		for field, want := range reflect.ValueOf(standard.OptionalHeader).Elem().Fields() {
			if field.Name != "DataDirectory" && got.FieldByName(field.Name).Uint() != want.Uint() {
				t.Errorf("%s is %v, want %v", field.Name, got.FieldByName(field.Name), want)
			}
		}
		if stdpe.FileHeader(f.COFF) != standard.FileHeader {
			t.Errorf("%+v, want %+v", f.COFF, standard.FileHeader)
		}
	}
}

func TestAddresses(t *testing.T) {
	f := parse(t, fullImage(false).Build())
	for rva, want := range map[uint32]int{0: len(f.Data), text: 1024, text + 1000: 24, data + 511: 1, data + 512: 0, data + 0x1fff: 0} {
		if got := f.At(rva); got == nil || len(got) != want {
			t.Errorf("%d bytes at %#x, want %d", len(got), rva, want)
		}
	}
	if f.At(unmapped) != nil || f.SectionAt(text-1) != nil || f.SectionAt(data+0x1fff).Name != ".data" {
		t.Error("wrong sections")
	}
	for address, want := range map[uint64]bool{0x3fffff: false, 0x401000: true, 0x100401000: false} {
		if rva, ok := f.RVA(address); ok != want || ok && rva != text {
			t.Errorf("%#x is %#x, %v", address, rva, ok)
		}
	}
}

func words(values ...uint32) []byte {
	b, _ := binary.Append(nil, le, values)
	return b
}

func TestFlaws(t *testing.T) {
	const subdirectory = 1 << 31
	point := func(directory int, rva, size uint32) func(*pe.File) {
		return func(f *pe.File) { f.Directories[directory] = pe.Directory{VirtualAddress: rva, Size: size} }
	}
	for i, c := range []struct {
		want pe.Flaws
		edit func(*pe.File)
		// table goes to data+4.
		table []byte
	}{
		{pe.SectionWritableCode, func(f *pe.File) { f.Sections[0].Characteristics |= pe.SectionWrite }, nil},
		{pe.EntryInHeaders | pe.EntryOutsideSections, func(f *pe.File) { f.Optional.AddressOfEntryPoint = 0 }, nil},
		{pe.EntryOutsideFile, func(f *pe.File) { f.Optional.AddressOfEntryPoint = data + 0x1fff }, nil},
		{pe.BlankSection, func(f *pe.File) { f.COFF.NumberOfSections = 0xffff }, nil},
		{pe.TooManyDirectories, func(f *pe.File) { f.Optional.NumberOfRvaAndSizes = 0x7fffffff }, nil},
		{pe.SectionEndsPastFile, func(f *pe.File) { f.Sections[2].SizeOfRawData = 0xffffffff }, nil},
		{pe.SectionMisaligned, func(f *pe.File) { f.Sections[2].PointerToRawData++ }, nil},
		{pe.SectionHuge, func(f *pe.File) { f.Sections[0].VirtualSize = 0xffffffff }, nil},
		{pe.ImportDirectoryUnmapped, point(pe.DirImport, unmapped, 20), nil},
		{pe.CutStructure, point(pe.DirImport, data+500, 20), nil},
		{pe.ImportTableUnmapped | pe.ImportTablesMissing, point(pe.DirImport, data+4, 20), words(unmapped, 0, 0, text, unmapped)},
		{pe.ImportNamesUnreadable, point(pe.DirImport, data+4, 20), words(data+44, 0, 0, text, data+44, 0, 0, 0, 0, 0, unmapped)},
		{pe.DelayImportsUnreadable, point(pe.DirDelayImport, unmapped, 32), nil},
		{pe.ExportDirectoryUnmapped, point(pe.DirExport, unmapped, 40), nil},
		{pe.ExportNamesUnreadable, point(pe.DirExport, data+4, 40), words(0, 0, 0, 0, 1, 1, 1, data+44, data+44, data+48, text)},
		{pe.RelocationsOutsideImage, point(pe.DirRelocation, text, 8), nil},
		{pe.RelocationsOverlap, point(pe.DirRelocation, data+4, 12), words(text, 12, 0xa001a001)},
		{pe.ResourceDirectoryHuge, point(pe.DirResource, text, 16), nil},
		{pe.ResourceDirectoryUnmapped, point(pe.DirResource, data+4, 24), words(0, 0, 0, 1<<16, 3, subdirectory|unmapped)},
		{0, point(pe.DirResource, data+4, 24), words(0, 0, 0, 1<<16, 3, subdirectory)}, // a loop
		{pe.VersionInvalid, point(pe.DirResource, data+4, 88), words(0, 0, 0, 1<<16, 16, subdirectory|24, 0, 0, 0, 1<<16, 1, subdirectory|48, 0, 0, 0, 1<<16, 1, 72, text, 64)},
		{pe.UnwindVersionUnknown, point(pe.DirException, data+4, 12), words(text, text+1, text)},
		{pe.UnwindChainBroken, point(pe.DirException, data+4, 12), words(text, text+1, data+16, 0x21, text+9)},
		{pe.TLSUnmapped, point(pe.DirTLS, unmapped, 40), nil},
	} {
		image := fullImage(true)
		image.Edit, image.Sections[1].Data = c.edit, append(image.Sections[1].Data, c.table...)
		if got := readAll(parse(t, image.Build())).Flaws; got != c.want {
			t.Errorf("case %d: flaws %#x, want %#x", i, got, c.want)
		}
	}
}

func TestDynamicRelocations(t *testing.T) {
	image := fullImage(true)
	image.Sections[1].Data = slices.Concat(words(0x100), make([]byte, 0xe0-4), words(0xe8, 2, 1, 12, 3, 0, 0))
	image.Edit = func(f *pe.File) { f.Directories[pe.DirLoadConfig].VirtualAddress = data }
	if !parse(t, image.Build()).HasDynamicRelocations() {
		t.Error("none found")
	}
}

func TestCutFilesGiveWhatIsLeft(t *testing.T) {
	whole := fullImage(true).Build()
	full := parse(t, whole)
	importsEnd, _ := full.Offset(full.Directory(pe.DirImport).VirtualAddress + full.Directory(pe.DirImport).Size)
	for size := range whole {
		f, err := pe.Parse(whole[:size:size])
		if errors.Is(err, pe.ErrNotPE) != (size < int(full.DOS.Lfanew)+24+73) {
			t.Fatalf("%d bytes: %v", size, err)
		}
		if err != nil {
			continue
		}
		if r := readAll(f); f.COFF != full.COFF || size >= importsEnd && len(r.Imports) != 2 || size < len(whole)-32 && r.Flaws == 0 {
			t.Fatalf("%d bytes: %+v", size, r)
		}
	}
}

func TestLongTablesAreCut(t *testing.T) {
	image := petest.Image{Imports: []pe.Library{{Name: "a.dll"}}}
	for i := range 17000 {
		image.Imports[0].Imports = append(image.Imports[0].Imports, pe.Import{Ordinal: 1})
		image.Exports = append(image.Exports, pe.Export{Name: fmt.Sprint("f", i), RVA: uint32(text + i)})
	}
	r := readAll(parse(t, image.Build()))
	if len(r.Imports[0].Imports) != 8193 || len(r.Exports) != 2*8192 || r.Flaws != pe.TooManyImports|pe.TooManyExportNames|pe.TooManyExportOrdinals {
		t.Errorf("%d imports, %d exports, flaws %#x", len(r.Imports[0].Imports), len(r.Exports), r.Flaws)
	}
}

func readIfPE(t *testing.T, file []byte) {
	t.Helper()
	f, err := pe.Parse(slices.Clip(file))
	if err != nil {
		return
	}
	if r := readAll(f); len(r.Relocations) > len(file) || len(r.Functions) > len(file) {
		t.Errorf("%d relocations and %d functions in %d bytes", len(r.Relocations), len(r.Functions), len(file))
	}
}

func TestEveryWordMayBeDamaged(t *testing.T) {
	for _, is64 := range []bool{false, true} {
		whole := fullImage(is64).Build()
		for at := 0; at < len(whole); at += 4 {
			for _, value := range []uint32{0, 1, text, data, 1 << 31, 0xffffffff} {
				damaged := slices.Clone(whole)
				le.PutUint32(damaged[at:], value)
				readIfPE(t, damaged)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fullImage(false).Build())
	f.Add(fullImage(true).Build())
	f.Fuzz(readIfPE)
}

func BenchmarkHeaders(b *testing.B) {
	for file := fullImage(true).Build(); b.Loop(); {
		parse(b, file)
	}
}

func BenchmarkDirectories(b *testing.B) {
	for f := parse(b, fullImage(true).Build()); b.Loop(); {
		readAll(f)
	}
}
