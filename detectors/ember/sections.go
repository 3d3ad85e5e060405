package ember

import (
	"slices"
	"strings"

	"weir/detectors/pe"
)

const (
	atRawSizes     = atSections + 11
	atVirtualSizes = atRawSizes + 50
	atEntropies    = atVirtualSizes + 50
	atProperties   = atEntropies + 50
	atEntryName    = atProperties + 50
	atOverlay      = atEntryName + 10
)

// properties are pefile's names for a section's characteristics. A section has each one
// with which it shares a bit, so any alignment counts as many.
var properties = []struct {
	name string
	bits uint32
}{
	{"TYPE_DSECT", 1}, {"TYPE_NOLOAD", 2}, {"TYPE_GROUP", 4}, {"TYPE_NO_PAD", 8}, {"TYPE_COPY", 0x10},
	{"CNT_CODE", 0x20}, {"CNT_INITIALIZED_DATA", 0x40}, {"CNT_UNINITIALIZED_DATA", 0x80},
	{"LNK_OTHER", 0x100}, {"LNK_INFO", 0x200}, {"LNK_OVER", 0x400}, {"LNK_REMOVE", 0x800}, {"LNK_COMDAT", 0x1000},
	{"MEM_PROTECTED", 0x4000}, {"NO_DEFER_SPEC_EXC", 0x4000}, {"GPREL", 0x8000}, {"MEM_FARDATA", 0x8000}, {"MEM_SYSHEAP", 1 << 16},
	{"MEM_PURGEABLE", 1 << 17}, {"MEM_16BIT", 1 << 17}, {"MEM_LOCKED", 1 << 18}, {"MEM_PRELOAD", 1 << 19},
	{"ALIGN_1BYTES", 1 << 20}, {"ALIGN_2BYTES", 2 << 20}, {"ALIGN_4BYTES", 3 << 20}, {"ALIGN_8BYTES", 4 << 20},
	{"ALIGN_16BYTES", 5 << 20}, {"ALIGN_32BYTES", 6 << 20}, {"ALIGN_64BYTES", 7 << 20}, {"ALIGN_128BYTES", 8 << 20},
	{"ALIGN_256BYTES", 9 << 20}, {"ALIGN_512BYTES", 10 << 20}, {"ALIGN_1024BYTES", 11 << 20}, {"ALIGN_2048BYTES", 12 << 20},
	{"ALIGN_4096BYTES", 13 << 20}, {"ALIGN_8192BYTES", 14 << 20}, {"ALIGN_MASK", 15 << 20},
	{"LNK_NRELOC_OVFL", 1 << 24}, {"MEM_DISCARDABLE", 1 << 25}, {"MEM_NOT_CACHED", 1 << 26}, {"MEM_NOT_PAGED", 1 << 27},
	{"MEM_SHARED", 1 << 28}, {"MEM_EXECUTE", pe.SectionExecute}, {"MEM_READ", pe.SectionRead}, {"MEM_WRITE", pe.SectionWrite},
}

// boundaries returns the offsets at which the sections' data and the overlay start and end, sorted.
func boundaries(f *pe.File, overlay []byte) []int {
	marks := []int{len(f.Data) - len(overlay), len(f.Data)}
	for i := range f.Sections {
		if s := &f.Sections[i]; len(s.Data) > 0 {
			marks = append(marks, s.Offset, s.Offset+len(s.Data))
		}
	}
	slices.Sort(marks)
	return slices.Compact(marks)
}

func sectionName(s *pe.Section) string { return strings.ToLower(strings.ToValidUTF8(s.Name, "")) }

func (x *sums) sections(f *pe.File, overlay []byte, c *census) {
	const readExecute = pe.SectionRead | pe.SectionExecute
	mostEntropy, largest := c.entropyOf(len(f.Data)-len(overlay), len(overlay)), ratio(len(overlay), len(f.Data))
	x.set(atOverlay, float64(len(overlay)), largest, mostEntropy)
	var empty, unnamed, code, writable, densest float64
	for i := range f.Sections {
		s := &f.Sections[i]
		name, size, bits := sectionName(s), int(s.SizeOfRawData), c.entropyOf(s.Offset, len(s.Data))
		empty += flag(size == 0)
		unnamed += flag(name == "")
		code += flag(s.Characteristics&readExecute == readExecute)
		writable += flag(s.Characteristics&pe.SectionWrite != 0)
		mostEntropy, largest = max(mostEntropy, bits), max(largest, ratio(size, len(f.Data)))
		densest = max(densest, ratio(size, int(s.VirtualSize)))

		h := hashOf(name)
		h.add(x[atRawSizes:atVirtualSizes], float64(size))
		h.add(x[atVirtualSizes:atEntropies], float64(s.VirtualSize))
		h.add(x[atEntropies:atProperties], bits)
		for _, p := range properties {
			if s.Characteristics&p.bits != 0 {
				hashOf(name+":"+p.name).add(x[atProperties:atEntryName], 1)
			}
		}
	}
	// The zeros are minima over lists to which the makers add a zero.
	x.set(atSections, float64(len(f.Sections)), empty, unnamed, code, writable, mostEntropy, 0, largest, 0, densest, 0)
	hashOf(entryName(f)).add(x[atEntryName:atOverlay], 1)
}

// entryName names the entry point's section or, failing that, the first executable one.
func entryName(f *pe.File) (name string) {
	if s := f.SectionAt(f.Optional.AddressOfEntryPoint); s != nil {
		name = sectionName(s)
	}
	for i := 0; name == "" && i < len(f.Sections); i++ {
		if s := &f.Sections[i]; s.Characteristics&pe.SectionExecute != 0 {
			name = sectionName(s)
		}
	}
	return name
}
