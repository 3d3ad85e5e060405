package header

import (
	"math"
	"slices"

	"weir/detectors/pe"
)

// Fields holds header values under the names that Python's pefile and the public tables give them,
// such as "SizeOfCode" and "text_SizeOfRawData". A table may lack some; a file gives all.
type Fields map[string]float64

// sectionNames are the sections that the tables describe, without their dots.
var sectionNames = []string{"text", "data", "rdata", "bss", "idata", "edata", "rsrc", "reloc", "tls", "pdata"}

// FieldsOf reads a file's fields. Of sections with the same name, the first counts.
func FieldsOf(f *pe.File) Fields {
	dos, coff, o := &f.DOS, &f.COFF, &f.Optional
	fields := Fields{
		"e_cblp": float64(dos.Cblp), "e_cp": float64(dos.Cp), "e_minalloc": float64(dos.Minalloc), "e_lfanew": float64(dos.Lfanew),

		"Machine": float64(coff.Machine), "NumberOfSections": float64(coff.NumberOfSections),
		"NumberOfSymbols": float64(coff.NumberOfSymbols), "Characteristics": float64(coff.Characteristics),

		"MajorLinkerVersion": float64(o.MajorLinkerVersion), "MinorLinkerVersion": float64(o.MinorLinkerVersion), "SizeOfCode": float64(o.SizeOfCode),
		"SizeOfInitializedData": float64(o.SizeOfInitializedData), "SizeOfUninitializedData": float64(o.SizeOfUninitializedData),
		"AddressOfEntryPoint": float64(o.AddressOfEntryPoint), "BaseOfCode": float64(o.BaseOfCode), "ImageBase": float64(o.ImageBase),
		"SectionAlignment": float64(o.SectionAlignment), "FileAlignment": float64(o.FileAlignment),
		"MajorOperatingSystemVersion": float64(o.MajorOperatingSystemVersion), "MinorOperatingSystemVersion": float64(o.MinorOperatingSystemVersion),
		"MajorImageVersion": float64(o.MajorImageVersion), "MinorImageVersion": float64(o.MinorImageVersion),
		"MajorSubsystemVersion": float64(o.MajorSubsystemVersion), "MinorSubsystemVersion": float64(o.MinorSubsystemVersion),
		"SizeOfImage": float64(o.SizeOfImage), "SizeOfHeaders": float64(o.SizeOfHeaders), "CheckSum": float64(o.CheckSum),
		"Subsystem": float64(o.Subsystem), "DllCharacteristics": float64(o.DllCharacteristics),
		"SizeOfStackReserve": float64(o.SizeOfStackReserve), "SizeOfHeapReserve": float64(o.SizeOfHeapReserve),
	}
	for _, name := range sectionNames {
		var s pe.Section
		if i := slices.IndexFunc(f.Sections, func(s pe.Section) bool { return s.Name == "."+name }); i >= 0 {
			s = f.Sections[i]
		}
		fields[name+"_Misc_VirtualSize"], fields[name+"_VirtualAddress"] = float64(s.VirtualSize), float64(s.VirtualAddress)
		fields[name+"_SizeOfRawData"], fields[name+"_Characteristics"] = float64(s.SizeOfRawData), float64(s.Characteristics)
	}
	return fields
}

// get is NaN for a field that a table lacks. NaN passes through the arithmetic of features, and trees know it as missing.
func (f Fields) get(name string) float64 {
	if value, ok := f[name]; ok {
		return value
	}
	return math.NaN()
}
