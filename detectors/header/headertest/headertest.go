// Package headertest builds an inert program that the built-in header model flags.
package headertest

import (
	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

// Suspect returns a program with the headers of a small Visual Basic 6 loader, followed by overlay.
// Its code only returns.
func Suspect(overlay []byte) []byte {
	code := make([]byte, 100<<10)
	code[0], code[0x400] = 0xc3, 0xc3
	return petest.Image{
		Overlay: overlay,
		Sections: []petest.Section{
			{Name: ".text", Characteristics: petest.Code, Data: code},
			{Name: ".data", Characteristics: petest.Writable, Data: make([]byte, 4096)},
			{Name: ".rsrc", Characteristics: petest.ReadOnly, Data: make([]byte, 2400)},
		},
		Edit: func(f *pe.File) {
			o := &f.Optional
			f.DOS.Cblp, f.DOS.Cp, f.COFF.Characteristics = 144, 3, 0x10f
			o.MajorLinkerVersion, o.MinorLinkerVersion, o.Subsystem, o.DllCharacteristics = 6, 0, 2, 0
			o.MajorOperatingSystemVersion, o.MajorSubsystemVersion, o.MajorImageVersion = 4, 4, 1
			o.AddressOfEntryPoint, o.CheckSum = petest.FirstRVA+0x400, 0x24000
		},
	}.Build()
}
