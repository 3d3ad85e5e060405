package pe

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"sort"
)

// Bits of a section's Characteristics.
const (
	SectionCode    = 0x20
	SectionExecute = 0x20000000
	SectionRead    = 0x40000000
	SectionWrite   = 0x80000000
)

const (
	sectionSize = 40
	maxSections = 2048
	hugeSection = 256 << 20
	sector      = 0x200
	page        = 0x1000
)

// Section is an entry of the section table, with its content.
type Section struct {
	// Name lacks its padding. It may hold any bytes.
	Name                                       string
	VirtualSize, VirtualAddress                uint32
	SizeOfRawData, PointerToRawData            uint32
	PointerToRelocations, PointerToLinenumbers uint32
	NumberOfRelocations, NumberOfLinenumbers   uint16
	Characteristics                            uint32

	// RVA and Offset are where Data begins in memory and in the file, aligned as the loader aligns them.
	RVA    uint32
	Offset int
	// Data is as much of the raw data as the file holds. In a hostile file every section may cover all of it.
	Data []byte

	// reach is the end in memory of this section or of any before it, whichever is last.
	reach int
}

// Executable says whether the section is marked as code or as executable.
func (s *Section) Executable() bool { return s.Characteristics&(SectionCode|SectionExecute) != 0 }

func (f *File) readSections(table []byte) {
	count := min(int(f.COFF.NumberOfSections), maxSections)
	f.Sections = make([]Section, 0, min(count, len(table)/sectionSize))
	for ; len(f.Sections) < count; table = table[sectionSize:] {
		if len(table) < sectionSize {
			f.Flaws |= SectionTableCut
			break
		}
		if allZero(table[:sectionSize]) {
			f.Flaws |= BlankSection
			break
		}
		s := f.readSection(table)
		if !f.checkSection(&s) {
			break
		}
		f.Sections = append(f.Sections, s)
	}
	f.Flaws.add(TooManySections, len(f.Sections) == maxSections && f.COFF.NumberOfSections > maxSections)
	slices.SortStableFunc(f.Sections, func(a, b Section) int { return cmp.Compare(a.VirtualAddress, b.VirtualAddress) })
	f.measureSections()
}

func (f *File) readSection(entry []byte) Section {
	s, r := Section{Name: string(bytes.Trim(entry[:8], "\x00"))}, fields{rest: entry[8:]}
	s.VirtualSize, s.VirtualAddress, s.SizeOfRawData, s.PointerToRawData = r.u32(), r.u32(), r.u32(), r.u32()
	s.PointerToRelocations, s.PointerToLinenumbers = r.u32(), r.u32()
	s.NumberOfRelocations, s.NumberOfLinenumbers, s.Characteristics = r.u16(), r.u16(), r.u32()

	alignment := f.Optional.SectionAlignment
	s.RVA, s.Offset = s.VirtualAddress, int(s.PointerToRawData&^(sector-1))
	if alignment < page {
		// Such a file is mapped as it lies on disk.
		alignment = f.Optional.FileAlignment
		if s.PointerToRawData == s.VirtualAddress {
			s.Offset = int(s.PointerToRawData)
		}
	}
	if alignment != 0 {
		s.RVA -= s.RVA % alignment
	}
	s.Data = upTo(from(f.Data, s.Offset), int(s.SizeOfRawData))
	return s
}

// checkSection records the flaws of s, and says whether it is still credible as a section.
func (f *File) checkSection(s *Section) bool {
	var flaws Flaws
	flaws.add(SectionEndsPastFile, int(s.PointerToRawData)+int(s.SizeOfRawData) > len(f.Data))
	flaws.add(SectionStartsPastFile, int(s.PointerToRawData&^(sector-1)) > len(f.Data))
	flaws.add(SectionMisaligned, f.Optional.FileAlignment != 0 && s.PointerToRawData%f.Optional.FileAlignment != 0)
	flaws.add(SectionHuge, s.VirtualSize > hugeSection || s.RVA > hugeSection)
	count := bits.OnesCount64(uint64(flaws))
	if s.VirtualSize > hugeSection && s.RVA > hugeSection {
		count++
	}
	f.Flaws |= flaws
	if count >= 3 {
		f.Flaws |= SectionHopeless
		return false
	}
	const writableCode = SectionWrite | SectionExecute
	// Drivers keep their pageable code in such a section.
	pagedDriver := s.Name == "PAGE" && (f.Optional.Subsystem == 1 || f.Optional.Subsystem == 8)
	f.Flaws.add(SectionWritableCode, s.Characteristics&writableCode == writableCode && !pagedDriver)
	return true
}

func (f *File) measureSections() {
	reach := 0
	for i := range f.Sections {
		s := &f.Sections[i]
		end := int(s.RVA) + int(s.VirtualSize)
		if s.Offset+int(s.SizeOfRawData) <= len(f.Data) {
			end = max(end, int(s.RVA)+int(s.SizeOfRawData))
		}
		if i+1 < len(f.Sections) && f.Sections[i+1].VirtualAddress > s.VirtualAddress {
			end = min(end, int(f.Sections[i+1].VirtualAddress))
		}
		reach = max(reach, end)
		s.reach = reach
	}
}

// SectionAt returns the first section that covers rva in memory, or nil.
func (f *File) SectionAt(rva uint32) *Section {
	i := sort.Search(len(f.Sections), func(i int) bool { return f.Sections[i].reach > int(rva) })
	if i == len(f.Sections) || f.Sections[i].RVA > rva {
		return nil
	}
	return &f.Sections[i]
}

// Offset returns where rva would be in the file, which in a section may be past the file's end.
// Outside all sections an RVA stands for itself, and is mapped if the file is that long.
func (f *File) Offset(rva uint32) (offset int, mapped bool) {
	if s := f.SectionAt(rva); s != nil {
		return s.Offset + int(rva-s.RVA), true
	}
	return int(rva), int(rva) < len(f.Data)
}

// At returns the bytes from rva to the end of its section's raw data, or outside all sections
// to the end of the file. It returns nil if rva is not mapped, and an empty slice if it is
// mapped to no bytes of the file.
func (f *File) At(rva uint32) []byte {
	if s := f.SectionAt(rva); s != nil {
		return from(upTo(f.Data, int(s.PointerToRawData)+int(s.SizeOfRawData)), s.Offset+int(rva-s.RVA))
	}
	if int(rva) >= len(f.Data) {
		return nil
	}
	return f.Data[rva:]
}

// RVA turns a virtual address, as found in code and tables, into an RVA. It fails outside the image.
func (f *File) RVA(address uint64) (rva uint32, ok bool) {
	relative := address - f.Optional.ImageBase
	return uint32(relative), relative < uint64(f.Optional.SizeOfImage)
}

// Overlay returns what follows the last section or directory that lies wholly in the file.
// The certificates are part of it.
func (f *File) Overlay() []byte {
	last := 0
	extend := func(offset int, size uint32) {
		if end := offset + int(size); end <= len(f.Data) {
			last = max(last, end)
		}
	}
	extend(f.sectionTable(), 0)
	for i := range f.Sections {
		extend(int(f.Sections[i].PointerToRawData), f.Sections[i].SizeOfRawData)
	}
	for i, d := range f.Directories {
		if offset, mapped := f.Offset(d.VirtualAddress); mapped && i != DirCertificate {
			extend(offset, d.Size)
		}
	}
	return f.Data[last:]
}

// structure returns the size bytes at rva, or else the flaw that prevents it: unmapped or CutStructure.
func (f *File) structure(rva uint32, size int, unmapped Flaws) ([]byte, Flaws) {
	b := f.At(rva)
	switch {
	case b == nil:
		return nil, unmapped
	case len(b) < size:
		return nil, CutStructure
	}
	return b[:size], 0
}
