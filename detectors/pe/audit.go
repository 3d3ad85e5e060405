package pe

import "slices"

const (
	debugEntrySize = 28
	// maxAudited bounds the entries checked in the unwind table and the debug directory.
	maxAudited = 1 << 20

	unwindHandlers = 3 << 3
	unwindChained  = 4 << 3
)

// unwindSlots says how many slots each unwind operation takes. Zero marks an unknown one.
var unwindSlots = [16]int{0: 1, 1: 2, 2: 1, 3: 1, 4: 2, 5: 3, 6: 1, 8: 2, 9: 3, 10: 1}

// Audit walks the resources, relocations, unwind data, debug directory, TLS directory
// and load configuration for their flaws.
func (f *File) Audit() Flaws {
	return f.auditResources() | f.auditRelocations() | f.auditUnwinding() |
		f.auditTable(DirDebug, debugEntrySize, int(f.Directory(DirDebug).Size/debugEntrySize), DebugDirectoryUnmapped) |
		f.auditTable(DirTLS, 4*f.word()+8, 1, TLSUnmapped) |
		f.auditTable(DirLoadConfig, 4, 1, LoadConfigUnmapped)
}

// auditTable checks that a directory's entries can be read.
func (f *File) auditTable(directory, size, count int, unmapped Flaws) (flaw Flaws) {
	start := f.Directory(directory).VirtualAddress
	for i := 0; start != 0 && i < min(count, maxAudited) && flaw == 0; i++ {
		_, flaw = f.structure(start+uint32(i*size), size, unmapped)
	}
	return flaw
}

func (f *File) auditUnwinding() (flaws Flaws) {
	// Each chained record continues a function, which must be in the table.
	var chained, continued []uint32
	count := 0
	for function := range f.Functions() {
		if count == maxAudited {
			return 0
		}
		if function.UnwindInfo&1 == 0 {
			var parent []byte
			if parent, flaws = readUnwindInfo(f.At(function.UnwindInfo)); flaws != 0 {
				break
			}
			if parent != nil {
				chained, continued = append(chained, function.UnwindInfo), append(continued, le.Uint32(parent))
			}
		}
		count++
	}
	if d := f.Directory(DirException); flaws == 0 && d.VirtualAddress != 0 && f.COFF.Machine == MachineAMD64 && count < int(d.Size/functionSize) {
		_, flaws = f.structure(d.VirtualAddress+uint32(count*functionSize), functionSize, UnwindUnreadable)
	}
	if flaws == UnwindUnreadable || len(chained) == 0 {
		return flaws
	}
	slices.Sort(chained)
	flaws.add(UnwindChainShared, len(slices.Compact(chained)) < len(continued))
	flaws.add(UnwindChainBroken, !f.allBegin(continued, count))
	return flaws
}

// allBegin says whether each address begins one of the first count functions.
func (f *File) allBegin(addresses []uint32, count int) bool {
	begins := make([]uint32, 0, count)
	for function := range f.Functions() {
		if len(begins) == count {
			break
		}
		begins = append(begins, function.Begin)
	}
	slices.Sort(begins)
	return !slices.ContainsFunc(addresses, func(address uint32) bool {
		_, found := slices.BinarySearch(begins, address)
		return !found
	})
}

// readUnwindInfo checks a record and, if it is chained, returns the entry of the function that it continues.
func readUnwindInfo(info []byte) (parent []byte, flaw Flaws) {
	if len(info) < 4 {
		return nil, UnwindUnreadable
	}
	slots := int(info[2])
	tail := from(info, 4+2*(slots+slots&1))
	if len(info) < 4+2*slots || info[0]&(unwindHandlers|unwindChained) != 0 && len(tail) < 4 {
		return nil, 0
	}
	if version := info[0] & 7; version != 1 && version != 2 {
		return nil, UnwindVersionUnknown
	}
	for slot := 0; slot < slots; {
		operation, operand := info[5+2*slot]&15, info[5+2*slot]>>4
		if unwindSlots[operation] == 0 {
			return nil, UnwindCodeUnknown
		}
		if slot += unwindSlots[operation]; operation == 1 && operand != 0 {
			slot++
		}
	}
	if info[0]&unwindChained == 0 {
		return nil, 0
	}
	return tail, 0
}
