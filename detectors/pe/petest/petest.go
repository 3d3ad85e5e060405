// Package petest builds inert PE files for tests.
package petest

import (
	"cmp"
	"encoding/binary"

	"weir/detectors/pe"
)

// Characteristics of the usual sections.
const (
	Code     = pe.SectionCode | pe.SectionExecute | pe.SectionRead
	ReadOnly = 0x40 | pe.SectionRead
	Writable = ReadOnly | pe.SectionWrite
)

// FirstRVA is the address of the first section. Each of the others starts on the next free page.
const FirstRVA = 0x1000

const (
	page   = 0x1000
	sector = 0x200
)

var le = binary.LittleEndian

// Section is a section to build. VirtualSize defaults to the length of Data.
type Section struct {
	Name            string
	Characteristics uint32
	Data            []byte
	VirtualSize     uint32
}

// Image describes a file. Its zero value is a 32-bit console program that only returns.
// The tables go into one further section, ".rdata", which is left out if there are none.
type Image struct {
	Is64, DLL bool
	// Sections defaults to one ".text". The entry point is the start of the first.
	Sections []Section
	// Slot is ignored in Imports and DelayImports.
	Imports, DelayImports []pe.Library
	// Exports get ordinals from 1, in order.
	Exports   []pe.Export
	Functions []pe.Function
	// TLSCallbacks and Relocations are RVAs.
	TLSCallbacks, Relocations []uint32
	Rich                      []pe.RichEntry
	Overlay                   []byte
	// Signature becomes the Authenticode entry of the certificate table, after the overlay.
	Signature []byte
	// Edit may change the headers just before they are written. It sees DOS, COFF, Optional, Directories and Sections.
	Edit func(*pe.File)
}

// Base returns the image's preferred address.
func (m Image) Base() uint64 {
	if m.Is64 {
		return 0x140000000
	}
	return 0x400000
}

// Build returns the file.
func (m Image) Build() []byte {
	if m.Sections == nil {
		m.Sections = []Section{{Name: ".text", Characteristics: Code, Data: []byte{0xc3}}}
	}
	stub := m.stub()
	f := m.headers(len(stub))
	f.Optional.SizeOfHeaders = align(f.DOS.Lfanew+24+uint32(f.COFF.SizeOfOptionalHeader)+40*uint32(len(m.Sections)+1), sector)
	file := make([]byte, f.Optional.SizeOfHeaders)
	for _, s := range m.Sections {
		file = appendSection(file, f, s)
	}
	if t := m.tables(f); len(t) > 0 {
		file = appendSection(file, f, Section{Name: ".rdata", Characteristics: ReadOnly, Data: t})
	}
	file = append(file, m.Overlay...)
	if m.Signature != nil {
		file = pad(file, 8)
		size := uint32(8 + len(m.Signature))
		f.Directories[pe.DirCertificate] = pe.Directory{VirtualAddress: uint32(len(file)), Size: align(size, 8)}
		file = pad(put(file, size, uint16(0x200), uint16(2), m.Signature), 8)
	}
	if m.Edit != nil {
		m.Edit(f)
	}
	copy(file, m.encodeHeaders(f, stub))
	return file
}

// stub returns what lies between the DOS header and the PE signature.
func (m Image) stub() []byte {
	stub := pad([]byte("\x0e\x1f\xba\x0e\x00\xb4\x09\xcd\x21\xb8\x01\x4c\xcd\x21This program cannot be run in DOS mode.\r\r\n$"), 64)
	if m.Rich == nil {
		return stub
	}
	const key uint32 = 0x5eed1e55
	stub = put(stub, le.Uint32([]byte("DanS"))^key, key, key, key)
	for _, entry := range m.Rich {
		stub = put(stub, entry.Tool^key, entry.Count^key)
	}
	return put(stub, []byte("Rich"), key)
}

func (m Image) headers(stubSize int) *pe.File {
	f := &pe.File{
		DOS:  pe.DOS{Cblp: 0x90, Cp: 3, Cparhdr: 4, Maxalloc: 0xffff, Sp: 0xb8, Lfarlc: 0x40, Lfanew: uint32(64 + stubSize)},
		COFF: pe.COFF{Machine: pe.MachineI386, TimeDateStamp: 1_700_000_000, SizeOfOptionalHeader: 224, Characteristics: 0x102},
		Optional: pe.Optional{
			Magic: 0x10b, MajorLinkerVersion: 14, AddressOfEntryPoint: FirstRVA, BaseOfCode: FirstRVA, ImageBase: m.Base(),
			SectionAlignment: page, FileAlignment: sector, MajorOperatingSystemVersion: 6, MajorSubsystemVersion: 6,
			SizeOfImage: FirstRVA, Subsystem: 3, DllCharacteristics: 0x8140, NumberOfRvaAndSizes: 16,
			SizeOfStackReserve: 1 << 20, SizeOfStackCommit: page, SizeOfHeapReserve: 1 << 20, SizeOfHeapCommit: page,
		},
		Directories: make([]pe.Directory, 16),
	}
	if m.Is64 {
		f.COFF.Machine, f.COFF.SizeOfOptionalHeader, f.COFF.Characteristics, f.Optional.Magic = pe.MachineAMD64, 240, 0x22, 0x20b
	}
	if m.DLL {
		f.COFF.Characteristics |= 0x2000
	}
	return f
}

func appendSection(file []byte, f *pe.File, s Section) []byte {
	entry := pe.Section{
		Name: s.Name, Characteristics: s.Characteristics,
		VirtualAddress: f.Optional.SizeOfImage, VirtualSize: cmp.Or(s.VirtualSize, uint32(len(s.Data))),
		PointerToRawData: uint32(len(file)), SizeOfRawData: align(uint32(len(s.Data)), sector),
	}
	f.Sections = append(f.Sections, entry)
	f.COFF.NumberOfSections++
	f.Optional.SizeOfImage += align(max(entry.VirtualSize, entry.SizeOfRawData, 1), page)
	if entry.Executable() {
		f.Optional.SizeOfCode += entry.SizeOfRawData
	} else {
		f.Optional.SizeOfInitializedData += entry.SizeOfRawData
	}
	return pad(append(file, s.Data...), sector)
}

func (m Image) encodeHeaders(f *pe.File, stub []byte) []byte {
	d, o := f.DOS, f.Optional
	b := put([]byte("MZ"), d.Cblp, d.Cp, d.Crlc, d.Cparhdr, d.Minalloc, d.Maxalloc, d.Ss, d.Sp, d.Csum, d.IP, d.Cs, d.Lfarlc, d.Ovno,
		[8]byte{}, d.Oemid, d.Oeminfo, [20]byte{}, d.Lfanew, stub, []byte("PE\x00\x00"), f.COFF,
		o.Magic, o.MajorLinkerVersion, o.MinorLinkerVersion, o.SizeOfCode, o.SizeOfInitializedData, o.SizeOfUninitializedData,
		o.AddressOfEntryPoint, o.BaseOfCode)
	if !m.Is64 {
		b = put(b, o.BaseOfData)
	}
	b = put(b, m.word(o.ImageBase), o.SectionAlignment, o.FileAlignment, o.MajorOperatingSystemVersion, o.MinorOperatingSystemVersion,
		o.MajorImageVersion, o.MinorImageVersion, o.MajorSubsystemVersion, o.MinorSubsystemVersion,
		o.Win32VersionValue, o.SizeOfImage, o.SizeOfHeaders, o.CheckSum, o.Subsystem, o.DllCharacteristics,
		m.word(o.SizeOfStackReserve), m.word(o.SizeOfStackCommit), m.word(o.SizeOfHeapReserve), m.word(o.SizeOfHeapCommit),
		o.LoaderFlags, o.NumberOfRvaAndSizes, f.Directories)
	for _, s := range f.Sections {
		var name [8]byte
		copy(name[:], s.Name)
		b = put(b, name, s.VirtualSize, s.VirtualAddress, s.SizeOfRawData, s.PointerToRawData,
			s.PointerToRelocations, s.PointerToLinenumbers, s.NumberOfRelocations, s.NumberOfLinenumbers, s.Characteristics)
	}
	return b
}

// word encodes a value in the size of an address.
func (m Image) word(value uint64) []byte {
	if m.Is64 {
		return le.AppendUint64(nil, value)
	}
	return le.AppendUint32(nil, uint32(value))
}

// put appends values of fixed size.
func put(b []byte, values ...any) []byte {
	for _, value := range values {
		var err error
		if b, err = binary.Append(b, le, value); err != nil {
			panic(err)
		}
	}
	return b
}

func align(size, unit uint32) uint32 { return (size + unit - 1) / unit * unit }

func pad(b []byte, unit uint32) []byte {
	return append(b, make([]byte, int(align(uint32(len(b)), unit))-len(b))...)
}
