package ember

import (
	"slices"
	"strconv"

	"weir/detectors/pe"
)

const (
	atFileFlags = atHeaders + 30
	atDLLFlags  = atFileFlags + 16
	atDOS       = atDLLFlags + 11
	// firstDLLFlag is the lowest bit of DllCharacteristics that is not reserved.
	firstDLLFlag = 5
)

// Machines and subsystems count by their place in these lists, and unknown ones as the first.
var (
	machines = []uint16{
		0, 0x14c, 0x162, 0x166, 0x168, 0x169, 0x184, 0x1a2, 0x1a3, 0x1a4, 0x1a6, 0x1a8, 0x1c0, 0x1c2, 0x1c4, 0x1d3, 0x1f0, 0x1f1,
		0x200, 0x266, 0, 0x284, 0x366, 0x466, 0x520, 0xcef, 0xebc, 0x5032, 0x5064, 0x5128, 0x6232, 0x6264, 0x8664, 0x9041, 0xaa64, 0xc0ee,
	}
	subsystems = []uint16{0, 1, 2, 3, 5, 7, 8, 9, 10, 11, 12, 13, 14, 16}
)

func place(list []uint16, value uint16) float64 { return float64(max(slices.Index(list, value), 0)) }

func (x *sums) headers(f *pe.File) {
	type n = float64
	c, o, d := &f.COFF, &f.Optional, &f.DOS
	x.set(atHeaders, n(c.TimeDateStamp), n(c.NumberOfSections), n(c.NumberOfSymbols), n(c.SizeOfOptionalHeader), n(c.PointerToSymbolTable),
		place(machines, c.Machine), place(subsystems, o.Subsystem), n(o.MajorImageVersion), n(o.MinorImageVersion),
		n(o.MajorLinkerVersion), n(o.MinorLinkerVersion), n(o.MajorOperatingSystemVersion), n(o.MinorOperatingSystemVersion),
		n(o.MajorSubsystemVersion), n(o.MinorSubsystemVersion), n(o.SizeOfCode), n(o.SizeOfHeaders), n(o.SizeOfImage),
		n(o.SizeOfInitializedData), n(o.SizeOfUninitializedData), n(o.SizeOfStackReserve), n(o.SizeOfStackCommit),
		n(o.SizeOfHeapReserve), n(o.SizeOfHeapCommit), n(o.AddressOfEntryPoint), n(o.BaseOfCode), n(o.ImageBase),
		n(o.SectionAlignment), n(o.CheckSum), n(o.NumberOfRvaAndSizes))
	for bit := range atDLLFlags - atFileFlags {
		x[atFileFlags+bit] = n(c.Characteristics >> bit & 1)
	}
	for bit := range atDOS - atDLLFlags {
		x[atDLLFlags+bit] = n(o.DllCharacteristics >> (firstDLLFlag + bit) & 1)
	}
	x.set(atDOS, n(le.Uint16(f.Data)), n(d.Cblp), n(d.Cp), n(d.Crlc), n(d.Cparhdr), n(d.Minalloc), n(d.Maxalloc), n(d.Ss), n(d.Sp),
		n(d.Csum), n(d.IP), n(d.Cs), n(d.Lfarlc), n(d.Ovno), n(d.Oemid), n(d.Oeminfo), n(d.Lfanew))
}

func (x *sums) directories(f *pe.File) {
	// The makers leave out the last directory that the header has.
	for i, d := range f.Directories[:max(len(f.Directories)-1, 0)] {
		x.set(atDirectories+2*i, float64(d.Size), float64(d.VirtualAddress))
	}
	x.set(atRich-2, flag(f.Relocatable()), flag(f.HasDynamicRelocations()))
}

func (x *sums) rich(f *pe.File) pe.Flaws {
	entries, flaws := f.Rich()
	x[atRich] = float64(len(entries))
	for _, entry := range entries {
		hashOf(strconv.Itoa(int(entry.Tool))).add(x[atRich+1:atSignature], float64(entry.Count))
	}
	return flaws
}
