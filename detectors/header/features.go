package header

import (
	"math"
	"sync"

	"weir/detectors/pe"
)

// FeatureVersion changes whenever a feature does.
const FeatureVersion = "header-1"

// currentLinker is the major version of Microsoft's linker since 2015.
const currentLinker = 14

// feature is one input of the model. Its name is also how a finding speaks of it.
type feature struct {
	name  string
	value func(Fields) float64
}

// features leaves out what tells when a file was collected rather than what it is: the time stamp,
// and the minor version of Microsoft's current linker, which rises every few months.
var features = sync.OnceValue(func() (all []feature) {
	add := func(name string, value func(Fields) float64) { all = append(all, feature{name, value}) }
	plain := func(name, field string) { add(name, func(f Fields) float64 { return f.get(field) }) }
	flag := func(name, field string, mask uint32) {
		add(name, func(f Fields) float64 {
			if value := f.get(field); !math.IsNaN(value) {
				return float64(min(1, uint32(value)&mask))
			}
			return math.NaN()
		})
	}
	ratio := func(name, part, whole string) {
		add(name, func(f Fields) float64 { return f.get(part) / max(1, f.get(whole)) })
	}

	for _, field := range []string{
		"e_cblp", "e_cp", "e_minalloc", "e_lfanew", "Machine", "NumberOfSections", "Characteristics", "MajorLinkerVersion",
		"SizeOfCode", "SizeOfInitializedData", "SizeOfUninitializedData", "AddressOfEntryPoint", "BaseOfCode", "ImageBase",
		"SectionAlignment", "FileAlignment", "MajorOperatingSystemVersion", "MinorOperatingSystemVersion",
		"MajorImageVersion", "MinorImageVersion", "MajorSubsystemVersion", "MinorSubsystemVersion",
		"SizeOfImage", "SizeOfHeaders", "Subsystem", "DllCharacteristics", "SizeOfStackReserve", "SizeOfHeapReserve",
	} {
		plain(field, field)
	}
	add("MinorLinkerVersion", func(f Fields) float64 {
		if f.get("MajorLinkerVersion") == currentLinker {
			return 0
		}
		return f.get("MinorLinkerVersion")
	})
	// A checksum is the file's length plus at most 65,535, so it tells of data after the sections.
	ratio("checksum_to_image_size", "CheckSum", "SizeOfImage")
	flag("has_checksum", "CheckSum", math.MaxUint32)
	flag("has_symbols", "NumberOfSymbols", math.MaxUint32)
	flag("relocations_stripped", "Characteristics", 0x1)
	flag("large_address_aware", "Characteristics", 0x20)
	flag("is_dll", "Characteristics", 0x2000)
	flag("dynamic_base", "DllCharacteristics", 0x40)
	flag("nx_compatible", "DllCharacteristics", 0x100)
	flag("control_flow_guard", "DllCharacteristics", 0x4000)
	ratio("code_share", "SizeOfCode", "SizeOfImage")
	ratio("data_share", "SizeOfInitializedData", "SizeOfImage")
	ratio("entry_point_in_image", "AddressOfEntryPoint", "SizeOfImage")
	add("entry_point_in_code", func(f Fields) float64 {
		return (f.get("AddressOfEntryPoint") - f.get("BaseOfCode")) / max(1, f.get("SizeOfCode"))
	})
	add("code_after_entry_point", func(f Fields) float64 {
		return f.get("text_VirtualAddress") + f.get("text_Misc_VirtualSize") - f.get("AddressOfEntryPoint")
	})
	add("unusual_sections", func(f Fields) float64 {
		count := f.get("NumberOfSections")
		for _, name := range sectionNames {
			count -= min(1, f.get(name+"_VirtualAddress"))
		}
		return count
	})
	for _, name := range sectionNames {
		plain("."+name+"_size", name+"_Misc_VirtualSize")
		ratio("."+name+"_share", name+"_Misc_VirtualSize", "SizeOfImage")
		ratio("."+name+"_on_disk", name+"_SizeOfRawData", name+"_Misc_VirtualSize")
		flag("."+name+"_writable", name+"_Characteristics", pe.SectionWrite)
		flag("."+name+"_executable", name+"_Characteristics", pe.SectionExecute)
	}
	return all
})

// FeatureNames returns the names of the model's inputs, in order.
func FeatureNames() (names []string) {
	for _, f := range features() {
		names = append(names, f.name)
	}
	return names
}

// Features returns the model's inputs.
func (f Fields) Features() []float32 {
	x := make([]float32, len(features()))
	for i, feature := range features() {
		x[i] = float32(feature.value(f))
	}
	return x
}
