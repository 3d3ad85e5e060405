package pe

import "iter"

const (
	functionSize    = 12
	maxTLSCallbacks = 1024
)

// Function is an entry of the unwind table (.pdata): a function, or a part of one. All three are RVAs.
type Function struct {
	Begin, End, UnwindInfo uint32
}

// Functions yields the unwind table of an x86-64 file, unchecked. Other machines yield nothing.
func (f *File) Functions() iter.Seq[Function] {
	return func(yield func(Function) bool) {
		d := f.Directory(DirException)
		if d.VirtualAddress == 0 || f.COFF.Machine != MachineAMD64 {
			return
		}
		for table := upTo(f.At(d.VirtualAddress), int(d.Size)); len(table) >= functionSize; table = table[functionSize:] {
			if !yield(Function{le.Uint32(table), le.Uint32(table[4:]), le.Uint32(table[8:])}) {
				return
			}
		}
	}
}

// TLSCallbacks returns the RVAs of the functions that run before the entry point: at most 1,024.
func (f *File) TLSCallbacks() []uint32 {
	d := f.Directory(DirTLS)
	if d.VirtualAddress == 0 {
		return nil
	}
	directory := fields{rest: from(f.At(d.VirtualAddress), 3*f.word())}
	at, ok := f.RVA(directory.next(f.word()))
	if !ok || at == 0 {
		return nil
	}
	var callbacks []uint32
	for list := (fields{rest: f.At(at)}); len(callbacks) < maxTLSCallbacks; {
		rva, ok := f.RVA(list.next(f.word()))
		if !ok || rva == 0 {
			break
		}
		callbacks = append(callbacks, rva)
	}
	return callbacks
}
