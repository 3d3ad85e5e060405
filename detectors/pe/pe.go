// Package pe reads Windows executables that may be damaged, cut short or hostile.
//
// Parse reads the headers alone. Each directory is read when it is asked for, gives what
// precedes any damage, and costs bounded time and memory whatever its counts claim.
// Where a damaged file can be read in several ways, the reading is that of Python's pefile,
// with which the models' training data were made. Fields bear their names in the PE format.
package pe

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// Machines that have code which weir can disassemble.
const (
	MachineI386  = 0x14c
	MachineAMD64 = 0x8664
)

// Indexes of the data directories.
const (
	DirExport      = 0
	DirImport      = 1
	DirResource    = 2
	DirException   = 3
	DirCertificate = 4
	DirRelocation  = 5
	DirDebug       = 6
	DirTLS         = 9
	DirLoadConfig  = 10
	DirDelayImport = 13
	DirCLR         = 14
)

const (
	magic32        = 0x10b
	magic64        = 0x20b
	flagDLL        = 0x2000
	maxDirectories = 16

	dosSize  = 64
	coffSize = 20
	// Windows runs files that end this far into their optional header, reading zeros for the rest.
	minOptional32 = 69
	minOptional64 = 73
)

// ErrNotPE means that the bytes do not begin with the headers of a PE file.
var ErrNotPE = errors.New("not a PE file")

var le = binary.LittleEndian

// DOS is the MS-DOS header, without its magic number and reserved words.
type DOS struct {
	Cblp, Cp, Crlc, Cparhdr, Minalloc, Maxalloc uint16
	Ss, Sp, Csum, IP, Cs, Lfarlc, Ovno          uint16
	Oemid, Oeminfo                              uint16
	Lfanew                                      uint32
}

// COFF is the file header.
type COFF struct {
	Machine, NumberOfSections                            uint16
	TimeDateStamp, PointerToSymbolTable, NumberOfSymbols uint32
	SizeOfOptionalHeader, Characteristics                uint16
}

// Optional is the optional header. BaseOfData is 0 in a 64-bit file.
type Optional struct {
	Magic                                                      uint16
	MajorLinkerVersion, MinorLinkerVersion                     uint8
	SizeOfCode, SizeOfInitializedData, SizeOfUninitializedData uint32
	AddressOfEntryPoint, BaseOfCode, BaseOfData                uint32
	ImageBase                                                  uint64
	SectionAlignment, FileAlignment                            uint32
	MajorOperatingSystemVersion, MinorOperatingSystemVersion   uint16
	MajorImageVersion, MinorImageVersion                       uint16
	MajorSubsystemVersion, MinorSubsystemVersion               uint16
	Win32VersionValue, SizeOfImage, SizeOfHeaders, CheckSum    uint32
	Subsystem, DllCharacteristics                              uint16
	SizeOfStackReserve, SizeOfStackCommit                      uint64
	SizeOfHeapReserve, SizeOfHeapCommit                        uint64
	LoaderFlags, NumberOfRvaAndSizes                           uint32
}

// Directory locates a table. VirtualAddress is an RVA, but for the certificates a file offset.
type Directory struct {
	VirtualAddress, Size uint32
}

// File is a parsed file. It and the byte slices that it returns point into Data, which
// must not change; strings are copies. It is safe for concurrent use.
type File struct {
	Data     []byte
	DOS      DOS
	COFF     COFF
	Optional Optional
	// Directories holds the entries that the header has: at most 16.
	Directories []Directory
	// Sections is in order of address. It may be shorter than COFF.NumberOfSections.
	Sections []Section
	// Flaws are those of the headers and the section table.
	Flaws Flaws
}

// Parse reads the headers and the section table. Its only error is ErrNotPE.
func Parse(data []byte) (*File, error) {
	if len(data) < dosSize || string(data[:2]) != "MZ" {
		return nil, ErrNotPE
	}
	f := &File{Data: data, DOS: readDOS(data)}
	nt := from(data, int(f.DOS.Lfanew))
	if len(nt) < 4+coffSize+minOptional32 || string(nt[:4]) != "PE\x00\x00" {
		return nil, ErrNotPE
	}
	r := fields{rest: nt[4:]}
	f.COFF = COFF{r.u16(), r.u16(), r.u32(), r.u32(), r.u32(), r.u16(), r.u16()}
	if le.Uint16(r.rest) == magic64 && len(r.rest) < minOptional64 {
		return nil, ErrNotPE
	}
	f.Optional = readOptional(&r)
	f.Flaws.add(CutStructure, r.short)
	count := min(f.Optional.NumberOfRvaAndSizes&^(1<<31), maxDirectories)
	f.Directories = make([]Directory, 0, count)
	for len(f.Directories) < int(count) && len(r.rest) > 0 {
		f.Directories = append(f.Directories, Directory{r.u32(), r.u32()})
	}
	f.readSections(from(data, f.sectionTable()))
	f.checkHeaders()
	return f, nil
}

func readDOS(data []byte) DOS {
	r := fields{rest: data[2:]}
	return DOS{
		r.u16(), r.u16(), r.u16(), r.u16(), r.u16(), r.u16(), r.u16(), r.u16(), r.u16(), r.u16(), r.u16(), r.u16(), r.u16(),
		le.Uint16(data[36:]), le.Uint16(data[38:]), le.Uint32(data[60:]),
	}
}

func readOptional(r *fields) Optional {
	var o Optional
	o.Magic, o.MajorLinkerVersion, o.MinorLinkerVersion = r.u16(), uint8(r.next(1)), uint8(r.next(1))
	o.SizeOfCode, o.SizeOfInitializedData, o.SizeOfUninitializedData = r.u32(), r.u32(), r.u32()
	o.AddressOfEntryPoint, o.BaseOfCode = r.u32(), r.u32()
	word := 8
	if o.Magic != magic64 {
		word, o.BaseOfData = 4, r.u32()
	}
	o.ImageBase, o.SectionAlignment, o.FileAlignment = r.next(word), r.u32(), r.u32()
	o.MajorOperatingSystemVersion, o.MinorOperatingSystemVersion = r.u16(), r.u16()
	o.MajorImageVersion, o.MinorImageVersion = r.u16(), r.u16()
	o.MajorSubsystemVersion, o.MinorSubsystemVersion = r.u16(), r.u16()
	o.Win32VersionValue, o.SizeOfImage, o.SizeOfHeaders, o.CheckSum = r.u32(), r.u32(), r.u32(), r.u32()
	o.Subsystem, o.DllCharacteristics = r.u16(), r.u16()
	o.SizeOfStackReserve, o.SizeOfStackCommit = r.next(word), r.next(word)
	o.SizeOfHeapReserve, o.SizeOfHeapCommit = r.next(word), r.next(word)
	o.LoaderFlags, o.NumberOfRvaAndSizes = r.u32(), r.u32()
	return o
}

func (f *File) checkHeaders() {
	o := &f.Optional
	f.Flaws.add(UnknownMagic, o.Magic != magic32 && o.Magic != magic64)
	f.Flaws.add(EntryInHeaders, o.AddressOfEntryPoint < o.SizeOfHeaders)
	f.Flaws.add(TooManyDirectories, o.NumberOfRvaAndSizes > maxDirectories)
	if f.SectionAt(o.AddressOfEntryPoint) == nil {
		f.Flaws |= EntryOutsideSections
	} else if offset, _ := f.Offset(o.AddressOfEntryPoint); offset > len(f.Data) {
		f.Flaws |= EntryOutsideFile
	}
	if len(f.Sections) > 0 {
		f.Flaws.add(OddFileAlignment, o.FileAlignment >= sector && bits.OnesCount32(o.FileAlignment) != 1)
		f.Flaws.add(OddSectionAlignment, o.SectionAlignment < page && o.SectionAlignment != o.FileAlignment)
	}
}

func (f *File) optionalHeader() int { return int(f.DOS.Lfanew) + 4 + coffSize }

func (f *File) sectionTable() int { return f.optionalHeader() + int(f.COFF.SizeOfOptionalHeader) }

// Is64 says whether the file is PE32+, with addresses of 8 bytes.
func (f *File) Is64() bool { return f.Optional.Magic == magic64 }

// IsDLL says whether the file is marked as a library.
func (f *File) IsDLL() bool { return f.COFF.Characteristics&flagDLL != 0 }

// Directory returns the entry with that index, which is zero if the header has none.
func (f *File) Directory(index int) Directory {
	if index >= len(f.Directories) {
		return Directory{}
	}
	return f.Directories[index]
}

// word is the size of an address.
func (f *File) word() int {
	if f.Is64() {
		return 8
	}
	return 4
}
