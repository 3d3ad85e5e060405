package pe

import "bytes"

const (
	richStart = 0x80
	richMagic = 0x536e6144 // "DanS"
	// maxRichSize is room for 8,190 tools. Real headers list some tens.
	maxRichSize = 64 << 10
)

// RichEntry says how many objects one of Microsoft's build tools contributed.
type RichEntry struct {
	// Tool is a product number above a build number, of 16 bits each.
	Tool, Count uint32
}

// Rich decodes the header that Microsoft's linker hides behind the usual DOS stub.
func (f *File) Rich() ([]RichEntry, Flaws) {
	area := upTo(from(upTo(f.Data, f.optionalHeader()), richStart), maxRichSize)
	end := bytes.Index(area, []byte("Rich"))
	if end < 0 || end%4 != 0 {
		return nil, 0
	}
	key, r := le.Uint32(f.Data[richStart+end+4:]), fields{rest: area[:end]}
	var flaws Flaws
	opening := [4]uint32{r.u32(), r.u32(), r.u32(), r.u32()}
	flaws.add(RichHeaderOdd, opening != [4]uint32{richMagic ^ key, key, key, key})
	entries := make([]RichEntry, 0, len(r.rest)/8)
	for len(r.rest) >= 8 {
		entries = append(entries, RichEntry{r.u32() ^ key, r.u32() ^ key})
	}
	return entries, flaws
}
