package carve

import "weir/reassembly/subject"

// A file can be several things at once, since these formats are not told by their first bytes.
const (
	typePDF       = "application/pdf"
	typeTar       = "application/x-tar"
	typeZip       = "application/zip"
	typeDiskImage = "application/x-iso9660-image"
)

// secondType returns what else a file of a type is, by its start, or nothing.
func secondType(start []byte, first string) string {
	switch {
	case first != typeTar && subject.IsTar(start):
		return typeTar
	case first != typePDF && subject.PDFHeader(start) >= 0:
		return typePDF
	}
	return ""
}

// volumeAt is where an ISO 9660 or UDF image first names itself.
const volumeAt = 32769

// marks holds the bytes that tell a type only after the start has passed.
type marks struct {
	volume [5]byte
	// end is as long as the last record of a zip with no comment.
	end [22]byte
}

// note takes the file's next bytes, which lie at offset.
func (m *marks) note(data []byte, offset int64) {
	if offset < volumeAt+int64(len(m.volume)) && offset+int64(len(data)) > volumeAt {
		copy(m.volume[max(0, offset-volumeAt):], data[max(0, volumeAt-offset):])
	}
	last := data[max(0, len(data)-len(m.end)):]
	copy(m.end[copy(m.end[:], m.end[len(last):]):], last)
}

func (m *marks) mediaType() string {
	switch {
	case string(m.volume[:]) == "CD001" || string(m.volume[:]) == "BEA01":
		return typeDiskImage
	case string(m.end[:4]) == "PK\x05\x06":
		return typeZip
	}
	return ""
}
