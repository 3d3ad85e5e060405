package carve

import (
	"bytes"
	"strconv"
)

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
	case first != typeTar && IsTar(start):
		return typeTar
	case first != typePDF && PDFHeader(start) >= 0:
		return typePDF
	}
	return ""
}

// PDFHeader returns where viewers would find the header of a PDF file, or -1.
func PDFHeader(data []byte) int {
	const furthest = 1024
	head := data[:min(len(data), sniffLength)]
	if at := bytes.Index(head, []byte("%PDF")); at >= 0 && at <= furthest {
		return at
	}
	// Acrobat takes this form too.
	if at := bytes.Index(head, []byte("%!PS-Adobe-")); at >= 0 && bytes.Contains(head[at:min(len(head), at+24)], []byte(" PDF-")) {
		return at
	}
	return -1
}

// IsTar reports whether a file begins with a tar header. It goes by the header's checksum,
// since the oldest format has no magic number.
func IsTar(head []byte) bool {
	const block, from, to = 512, 148, 156
	if len(head) < block || head[from] > '7' {
		return false
	}
	digits := bytes.Trim(head[from:to], " \x00")
	if len(digits) == 0 || len(bytes.Trim(digits, "01234567")) > 0 {
		return false
	}
	want, err := strconv.ParseInt(string(digits), 8, 32)
	unsigned, signed := int64(0), int64(0)
	for i, c := range head[:block] {
		if i >= from && i < to {
			c = ' '
		}
		unsigned += int64(c)
		signed += int64(int8(c))
	}
	return err == nil && (want == unsigned || want == signed)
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
