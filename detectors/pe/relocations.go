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
