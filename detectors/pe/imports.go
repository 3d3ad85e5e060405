package pe

import "math"

const (
	// maxThunks bounds the entries read from all lookup and address tables of a directory.
	maxThunks       = 8192
	maxImportErrors = 6
	// A table whose names repeat this often, or lie this far apart, is not a table of names.
	maxRepeatedNames = 15
	maxNameSpread    = 128 << 20
	maxInvalidNames  = 1000
)

var (
	libraryAlphabet = alphanumericAnd("!#$%&'()-@^_`{}~+,.;=[]:\\/")
	importAlphabet  = alphanumericAnd("._?@$()<>")
)

// Library is one descriptor of an import directory. Several may have the same name.
type Library struct {
	// Name is "*invalid*" if it is no file name.
	Name    string
	Imports []Import
}

// Import is a function taken by Name or, if that is empty, by Ordinal.
type Import struct {
	Name    string
	Ordinal uint16
	// Slot is the RVA to which the loader writes the function's address.
	Slot uint32
}

// descriptor is what both kinds of import directory say of a library.
type descriptor struct {
	name, lookup, addresses uint32
	// absolute means that the tables hold virtual addresses, not RVAs.
	absolute bool
}

// importKind tells the two directories apart.
type importKind struct {
	directory, size                              int
	decode                                       func(f *File, entry []byte) descriptor
	unmapped, unreadable, tooMany, tooManyErrors Flaws
}

var plainImports = importKind{
	directory: DirImport, size: 20,
	unmapped: ImportDirectoryUnmapped, unreadable: ImportNamesUnreadable, tooManyErrors: TooManyImportErrors,
	decode: func(_ *File, entry []byte) descriptor {
		return descriptor{lookup: le.Uint32(entry), name: le.Uint32(entry[12:]), addresses: le.Uint32(entry[16:])}
	},
}

var delayImports = importKind{
	directory: DirDelayImport, size: 32,
	unmapped: DelayImportsUnreadable, unreadable: DelayImportsUnreadable, tooMany: TooManyDelayImports, tooManyErrors: TooManyDelayImportErrors,
	decode: func(f *File, entry []byte) descriptor {
		d := descriptor{name: le.Uint32(entry[4:]), addresses: le.Uint32(entry[12:]), lookup: le.Uint32(entry[16:])}
		if le.Uint32(entry) == 0 && f.COFF.Machine == MachineI386 {
			// Visual C++ 6 wrote virtual addresses here.
			relative := func(address uint32) uint32 { return uint32(f.relative(uint64(address))) }
			return descriptor{relative(d.name), relative(d.lookup), relative(d.addresses), true}
		}
		return d
	},
}

// relative returns the RVA of an address in the image, and any other value as it is.
func (f *File) relative(value uint64) uint64 {
	if rva, ok := f.RVA(value); ok {
		return uint64(rva)
	}
	return value
}

// Imports reads the import directory, up to about 4,000 functions.
func (f *File) Imports() ([]Library, Flaws) { return f.readImports(&plainImports) }

// DelayImports reads the directory of libraries that are loaded on first use.
func (f *File) DelayImports() ([]Library, Flaws) { return f.readImports(&delayImports) }

type importReader struct {
	*File
	flaws  Flaws
	thunks int
	seen   map[uint64]struct{}
}

func (f *File) readImports(kind *importKind) ([]Library, Flaws) {
	var libraries []Library
	r, failures := importReader{File: f, seen: map[uint64]struct{}{}}, 0
	for rva := f.Directory(kind.directory).VirtualAddress; rva != 0; {
		entry, flaw := f.structure(rva, kind.size, kind.unmapped)
		if r.flaws |= flaw; allZero(entry) {
			break
		}
		d := kind.decode(f, entry)
		offset, _ := f.Offset(rva)
		rva += uint32(kind.size)
		// A table that precedes its descriptor must end before it.
		room := len(f.Data) - offset
		if first := min(d.lookup, d.addresses); first < rva {
			room = int(rva - first)
		}
		imports, readable := r.functions(d, room)
		r.flaws.add(kind.unreadable, !readable)
		if failures >= maxImportErrors {
			r.flaws |= kind.tooManyErrors
			break
		}
		if len(imports) == 0 {
			failures++
			continue
		}
		r.flaws.add(kind.tooMany, r.thunks > maxThunks)
		if name := f.nameAt(d.name); !libraryAlphabet.spells(name) {
			libraries = append(libraries, Library{"*invalid*", imports})
		} else if len(name) > 0 {
			libraries = append(libraries, Library{string(name), imports})
		}
	}
	return libraries, r.flaws
}

// functions reads a library's lookup table or, failing that, its address table.
func (r *importReader) functions(d descriptor, room int) (imports []Import, readable bool) {
	table, fallback := r.table(d.lookup, room, d.absolute), r.table(d.addresses, room, d.absolute)
	if len(table) == 0 {
		table = fallback
	}
	r.flaws.add(ImportTablesMissing, len(table) == 0)
	imports = make([]Import, 0, len(table))
	invalid := 0
	for i, thunk := range table {
		entry := Import{Slot: d.addresses + uint32(i*r.word())}
		switch {
		case r.byOrdinal(thunk):
			entry.Ordinal = uint16(thunk)
		case thunk > math.MaxUint32-2 || r.At(uint32(thunk)) == nil:
			return nil, false
		default:
			name := r.nameAt(uint32(thunk) + 2)
			if importAlphabet.spells(name) {
				entry.Name = string(name)
			} else if invalid++; invalid > maxInvalidNames+1 && invalid == i+1 {
				return nil, false
			}
		}
		if entry.Name != "" || entry.Ordinal != 0 {
			imports = append(imports, entry)
		}
	}
	return imports, true
}

func (r *importReader) byOrdinal(thunk uint64) bool { return thunk>>(8*r.word()-1) != 0 }

// table returns the thunks at start, or nil if they are not credible.
func (r *importReader) table(start uint32, room int, absolute bool) []uint64 {
	var thunks []uint64
	// Bound addresses above 4 GiB may stand among RVAs, so each kind has its own range.
	lowest, highest, repeats := [2]uint64{math.MaxUint64, math.MaxUint64}, [2]uint64{}, 0
	clear(r.seen)
	for rva := start; rva != 0; rva += uint32(r.word()) {
		if int(rva-start) >= room {
			r.flaws |= ImportTableOverruns
			break
		}
		if r.thunks > maxThunks {
			r.flaws |= TooManyImports
			break
		}
		r.thunks++
		entry := fields{rest: r.At(rva)}
		thunk := entry.next(r.word())
		if entry.short {
			r.flaws |= ImportTableUnmapped
			return nil
		}
		if absolute {
			thunk = r.relative(thunk)
		}
		if thunk == 0 {
			break
		}
		if thunk >= uint64(start) && thunk <= uint64(rva) {
			r.flaws |= ImportTableOverlaps
			break
		}
		thunks = append(thunks, thunk)
		if r.byOrdinal(thunk) {
			if thunk&math.MaxInt32 > math.MaxUint16 {
				return nil
			}
			continue
		}
		if _, repeated := r.seen[thunk]; repeated {
			repeats++
		}
		r.seen[thunk] = struct{}{}
		kind := min(thunk>>32, 1)
		lowest[kind], highest[kind] = min(lowest[kind], thunk), max(highest[kind], thunk)
		if repeats >= maxRepeatedNames || highest[kind]-lowest[kind] > maxNameSpread {
			return nil
		}
	}
	return thunks
}
