package petest

import "weir/detectors/pe"

// tableWriter lays out the section that holds the directories.
type tableWriter struct {
	Image
	file *pe.File
	data []byte
}

func (m Image) tables(f *pe.File) []byte {
	w := tableWriter{Image: m, file: f}
	w.imports(pe.DirImport, m.Imports, func(name, lookup, addresses uint32) []byte {
		return put(nil, lookup, [8]byte{}, name, addresses)
	})
	w.imports(pe.DirDelayImport, m.DelayImports, func(name, lookup, addresses uint32) []byte {
		return put(nil, uint32(1), name, uint32(0), addresses, lookup, [12]byte{})
	})
	w.exports()
	w.directory(pe.DirException, put(nil, m.Functions))
	w.callbacks()
	w.relocations()
	return w.data
}

// add appends values on a boundary of 8 bytes, and returns their RVA.
func (w *tableWriter) add(values ...any) uint32 {
	w.data = pad(w.data, 8)
	rva := w.file.Optional.SizeOfImage + uint32(len(w.data))
	w.data = put(w.data, values...)
	return rva
}

func (w *tableWriter) text(s string) uint32 { return w.add([]byte(s), byte(0)) }

func (w *tableWriter) directory(index int, table []byte) {
	if len(table) > 0 {
		w.file.Directories[index] = pe.Directory{VirtualAddress: w.add(table), Size: uint32(len(table))}
	}
}

func (w *tableWriter) imports(index int, libraries []pe.Library, describe func(name, lookup, addresses uint32) []byte) {
	if len(libraries) == 0 {
		return
	}
	var table []byte
	for _, library := range libraries {
		var thunks []byte
		for _, function := range library.Imports {
			thunk := 1<<(8*len(w.word(0))-1) | uint64(function.Ordinal)
			if function.Name != "" {
				thunk = uint64(w.text("\x00\x00" + function.Name))
			}
			thunks = append(thunks, w.word(thunk)...)
		}
		table = append(table, describe(w.text(library.Name), w.add(thunks, w.word(0)), w.add(thunks, w.word(0)))...)
	}
	w.directory(index, append(table, make([]byte, len(table)/len(libraries))...))
}

func (w *tableWriter) exports() {
	if len(w.Exports) == 0 {
		return
	}
	var addresses, names []uint32
	var slots []uint16
	for slot, export := range w.Exports {
		addresses = append(addresses, export.RVA)
		if export.Name != "" {
			names, slots = append(names, w.text(export.Name)), append(slots, uint16(slot))
		}
	}
	w.directory(pe.DirExport, put(nil, [12]byte{}, w.text("inert.dll"), uint32(1), uint32(len(addresses)), uint32(len(names)),
		w.add(addresses), w.add(names), w.add(slots)))
}

func (w *tableWriter) callbacks() {
	if len(w.TLSCallbacks) == 0 {
		return
	}
	var list []byte
	for _, rva := range w.TLSCallbacks {
		list = append(list, w.word(w.Base()+uint64(rva))...)
	}
	null := w.word(0)
	w.directory(pe.DirTLS, put(nil, null, null, null, w.word(w.Base()+uint64(w.add(list, null))), [8]byte{}))
}

// relocations writes a block for each.
func (w *tableWriter) relocations() {
	kind := uint16(3)
	if w.Is64 {
		kind = 10
	}
	var table []byte
	for _, rva := range w.Relocations {
		table = put(table, rva&^(page-1), uint32(12), kind<<12|uint16(rva%page), uint16(0))
	}
	w.directory(pe.DirRelocation, table)
}
