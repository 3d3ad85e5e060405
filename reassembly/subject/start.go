package subject

import (
	"bytes"
	"strconv"
)

// StartLength is enough of a file to tell its type: as far as PDF readers look for their header, and the header.
const StartLength = furthestPDFHeader + 16

const furthestPDFHeader = 1024

// PDFHeader returns where viewers would find the header of a PDF file, or -1.
func PDFHeader(data []byte) int {
	head := data[:min(len(data), StartLength)]
	if bytes.IndexByte(head, '%') < 0 {
		return -1
	}
	if at := bytes.Index(head, []byte("%PDF")); at >= 0 && at <= furthestPDFHeader {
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
