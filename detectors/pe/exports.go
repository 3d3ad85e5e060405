package pe

const (
	exportDirectorySize = 40
	// maxExports bounds the distinct exports with a name, and those without.
	maxExports         = 8192
	maxRepeatedExport  = 10
	maxRepeatedAddress = 120
	// maxExportSlots is the number of ordinals, which have 16 bits.
	maxExportSlots = 1 << 16
)

var exportAlphabet = alphanumericAnd("!\"#$%&'()*+,-./:<>?[\\]^_`{|}~@")

// Export is a function or variable that the file offers.
type Export struct {
	// Name is empty for an export by ordinal alone.
	Name    string
	Ordinal uint32
	RVA     uint32
	// Forwarded means that RVA holds the name of another library's export, not code or data.
	Forwarded bool
}

type exportReader struct {
	*File
	directory Directory
	base      uint32
	addresses []byte
	exports   []Export
	flaws     Flaws
}

// Exports reads the export directory: those with a name, then the rest. Past 8,192 names,
// or past a damaged one, exports are listed by ordinal, again up to 8,192.
func (f *File) Exports() ([]Export, Flaws) {
	r := exportReader{File: f, directory: f.Directory(DirExport)}
	if r.directory.VirtualAddress == 0 {
		return nil, 0
	}
	header, flaw := f.structure(r.directory.VirtualAddress, exportDirectorySize, ExportDirectoryUnmapped)
	if header == nil {
		return nil, flaw
	}
	h := fields{rest: header[16:]}
	r.base = h.u32()
	slots, named := int(min(h.u32(), maxExportSlots)), int(min(h.u32(), maxExportSlots))
	addressesAt, namesAt, ordinalsAt := h.u32(), h.u32(), h.u32()
	addresses, names, ordinals := f.At(addressesAt), f.At(namesAt), f.At(ordinalsAt)
	if addresses == nil || names == nil || ordinals == nil {
		return nil, ExportDirectoryUnmapped
	}
	r.addresses = upTo(addresses, 4*slots)
	r.exports = make([]Export, 0, min(len(r.addresses)/4, 2*maxExports))
	if !r.readNamed(upTo(names, 4*named), ordinals) {
		return nil, r.flaws
	}
	r.readUnnamed()
	r.flaws.add(ExportAddressesUnreadable, len(addresses) < 4*slots && f.SectionAt(addressesAt) == nil)
	return r.exports, r.flaws
}

func (r *exportReader) at(slot int) Export {
	rva := le.Uint32(r.addresses[4*slot:])
	return Export{Ordinal: r.base + uint32(slot), RVA: rva, Forwarded: rva-r.directory.VirtualAddress < r.directory.Size && rva >= r.directory.VirtualAddress}
}

// readNamed fails if a name refers to no slot.
func (r *exportReader) readNamed(names, ordinals []byte) bool {
	type symbol struct {
		name string
		rva  uint32
	}
	counts := make(map[symbol]uint8, min(len(names)/4, maxExports+1))
	for i := range len(names) / 4 {
		if len(ordinals) < 2*i+2 || 4*int(le.Uint16(ordinals[2*i:]))+4 > len(r.addresses) {
			return false
		}
		export, nameAt := r.at(int(le.Uint16(ordinals[2*i:]))), le.Uint32(names[4*i:])
		if export.RVA == 0 {
			continue
		}
		name := r.nameAt(nameAt)
		if name == nil || !exportAlphabet.spells(name) {
			r.flaws |= ExportNamesUnreadable
			break
		}
		export.Name = string(name)
		key := symbol{export.Name, export.RVA}
		if counts[key]++; counts[key] > maxRepeatedExport {
			r.flaws |= ExportRepeated
			break
		}
		if len(counts) > maxExports {
			r.flaws |= TooManyExportNames
			break
		}
		r.exports = append(r.exports, export)
	}
	return true
}

func (r *exportReader) readUnnamed() {
	named := make([]bool, len(r.addresses)/4)
	for _, export := range r.exports {
		named[export.Ordinal-r.base] = true
	}
	counts := map[uint32]uint8{}
	for slot := range named {
		export := r.at(slot)
		if named[slot] || export.RVA == 0 {
			continue
		}
		if counts[export.RVA]++; counts[export.RVA] > maxRepeatedAddress || len(counts) > maxExports {
			r.flaws.add(TooManyExportOrdinals, len(counts) > maxExports)
			r.flaws.add(ExportAddressRepeated, len(counts) <= maxExports)
			return
		}
		r.exports = append(r.exports, export)
	}
}
