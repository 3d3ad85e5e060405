package pe

import "iter"

const (
	blockHeaderSize = 8
	relocate32      = 3
	relocate64      = 10
)

// relocationBlocks calls visit with each block's page and entries until it returns false.
func (f *File) relocationBlocks(d Directory, visit func(page uint32, entries []byte) bool) Flaws {
	// Sections may map the same bytes many times over, so the file's size bounds the table's.
	for done := 0; d.VirtualAddress != 0 && done < min(int(d.Size), len(f.Data)); {
		rva := d.VirtualAddress + uint32(done)
		header, flaw := f.structure(rva, blockHeaderSize, RelocationsUnmapped)
		if header == nil {
			return flaw
		}
		page, size := le.Uint32(header), le.Uint32(header[4:])
		switch {
		case page > f.Optional.SizeOfImage:
			return RelocationsOutsideImage
		case size > f.Optional.SizeOfImage:
			return RelocationBlockHuge
		case !visit(page, from(upTo(f.At(rva), int(size)), blockHeaderSize)) || size == 0:
			return 0
		}
		done += int(size)
	}
	return 0
}

// Relocations yields the RVAs at which the image holds a whole virtual address, which RVA converts.
func (f *File) Relocations() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		f.relocationBlocks(f.Directory(DirRelocation), func(page uint32, entries []byte) bool {
			for ; len(entries) >= 2; entries = entries[2:] {
				entry := le.Uint16(entries)
				if kind := entry >> 12; (kind == relocate32 || kind == relocate64) && !yield(page+uint32(entry&0xfff)) {
					return false
				}
			}
			return true
		})
	}
}

// Relocatable says whether the relocation table begins with a credible block.
func (f *File) Relocatable() (found bool) {
	f.relocationBlocks(f.Directory(DirRelocation), func(uint32, []byte) bool {
		found = true
		return false
	})
	return found
}

// HasDynamicRelocations says whether the load configuration names a table of the patches that
// Windows applies to code as it loads, as for retpolines and ARM64X.
func (f *File) HasDynamicRelocations() bool {
	const firstKnownSymbol = 3
	field := 0x88
	if f.Is64() {
		field = 0xe0
	}
	at := f.Directory(DirLoadConfig).VirtualAddress
	config := f.At(at)
	if at == 0 || len(config) < field+6 || int(le.Uint32(config)) < field+6 {
		return false
	}
	offset, section := le.Uint32(config[field:]), int(le.Uint16(config[field+4:]))
	if offset == 0 || section == 0 || section > len(f.Sections) {
		return false
	}
	table := fields{rest: f.At(f.Sections[section-1].VirtualAddress + offset)}
	version, size := table.u32(), table.u32()
	for table.rest = upTo(table.rest, int(size)); version == 1 && len(table.rest) > 0; {
		symbol, length := table.next(f.word()), table.u32()
		if symbol >= firstKnownSymbol {
			return true
		}
		table.rest = from(table.rest, int(length))
	}
	return false
}

func (f *File) auditRelocations() Flaws {
	var overlap Flaws
	var seen [1 << 16 / 64]uint64
	flaws := f.relocationBlocks(f.Directory(DirRelocation), func(_ uint32, entries []byte) bool {
		for at := 0; at+2 <= len(entries) && overlap == 0; at += 2 {
			entry := le.Uint16(entries[at:])
			overlap.add(RelocationsOverlap, seen[entry/64]>>(entry%64)&1 != 0)
			seen[entry/64] |= 1 << (entry % 64)
		}
		for at := 0; at+2 <= len(entries) && overlap == 0; at += 2 {
			seen[le.Uint16(entries[at:])/64] = 0
		}
		return true
	})
	return flaws | overlap
}
