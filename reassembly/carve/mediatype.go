package carve

import (
	"bytes"
	"math/bits"
	"net/http"
	"strings"

	"weir/reassembly/subject"
)

const sniffLength = subject.StartLength

// textSample is enough to tell text from binary, which is the dearest test.
const textSample = 128

// Capture is the media type of pcap and pcapng files.
const Capture = "application/vnd.tcpdump.pcap"

type magic struct {
	at        int
	bytes     string
	mediaType string
}

// The programs, documents and archives that browsers have no need to recognise.
var magics = []magic{
	{0, "MZ", "application/x-dosexec"},
	{0, "\x7fELF", "application/x-executable"},
	{0, "\xcf\xfa\xed\xfe", "application/x-mach-binary"},
	{0, "\xce\xfa\xed\xfe", "application/x-mach-binary"},
	{0, "\xca\xfe\xba\xbe", "application/x-java-applet"},
	{0, "dex\n0", "application/vnd.android.dex"},
	{0, "#!", "text/x-script"},
	{0, "L\x00\x00\x00\x01\x14\x02\x00", "application/x-ms-shortcut"},
	{0, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "application/x-ole-storage"},
	{0, "{\\rt", "text/rtf"},
	{0, "PK\x03\x04", "application/zip"},
	{0, "PK\x07\x08PK\x03\x04", "application/zip"},
	{0, "PK00PK\x03\x04", "application/zip"},
	{0, "\x1f\x8b\x08", "application/gzip"},
	{0, "7z\xbc\xaf\x27\x1c", "application/x-7z-compressed"},
	{0, "\xfd7zXZ\x00", "application/x-xz"},
	{0, "\x28\xb5\x2f\xfd", "application/zstd"},
	{0, "\x50\x2a\x4d\x18", "application/zstd"},
	{0, "MSCF\x00\x00\x00\x00", "application/vnd.ms-cab-compressed"},
	{0, "\xed\xab\xee\xdb", "application/x-rpm"},
	{0, "\x04\x22\x4d\x18", "application/x-lz4"},
	{0, "LZIP\x01", "application/x-lzip"},
	{0, "MSWIM\x00", "application/x-ms-wim"},
	{0, "conectix\x00", "application/x-vhd"},
	{0, "vhdxfile", "application/x-vhd"},
	{0, "!<arch>\n", "application/x-archive"},
	{0, "\xd4\xc3\xb2\xa1", Capture},
	{0, "\xa1\xb2\xc3\xd4", Capture},
	{0, "\x4d\x3c\xb2\xa1", Capture},
	{0, "\x0a\x0d\x0d\x0a", Capture},
	{4, "1AY&SY", "application/x-bzip2"},
	{257, "ustar", "application/x-tar"},
}

// magicsByFirstByte has a bit for each magic that a file with that first byte may have.
var magicsByFirstByte = func() (sets [256]uint64) {
	for i, m := range magics {
		for first := range sets {
			if m.at > 0 || m.bytes[0] == byte(first) {
				sets[first] |= 1 << i
			}
		}
	}
	return sets
}()

// MediaType tells a file's type from its first kilobyte.
func MediaType(start []byte) string {
	if mediaType := byMagic(start); mediaType != "" {
		return mediaType
	}
	if bytes.HasPrefix(start, []byte(`{"`)) {
		return "application/json"
	}
	if start = start[:min(len(start), textSample)]; isOnlyText(start) {
		return "text/plain"
	}
	mediaType, _, _ := strings.Cut(http.DetectContentType(start), ";")
	return mediaType
}

// isOnlyText reports whether the library would try all of its signatures in vain, and then find text.
func isOnlyText(start []byte) bool {
	const mayBeginSignature, fontMark = "\t\n\r <%BFGIOPRtw", "LP"
	if len(start) == 0 || start[0] >= 0x80 || strings.IndexByte(mayBeginSignature, start[0]) >= 0 || len(start) >= 36 && string(start[34:36]) == fontMark {
		return false
	}
	var controls uint32
	for _, c := range start {
		controls |= 1 << c
	}
	return controls&^(1<<'\t'|1<<'\n'|1<<'\r') == 0
}

// HasMagic reports whether data begins as a program, a document or an archive does.
func HasMagic(start []byte) bool { return byMagic(start) != "" }

func byMagic(start []byte) string {
	if len(start) == 0 {
		return ""
	}
	for candidates := magicsByFirstByte[start[0]]; candidates != 0; candidates &= candidates - 1 {
		m := &magics[bits.TrailingZeros64(candidates)]
		if end := m.at + len(m.bytes); end <= len(start) && start[m.at] == m.bytes[0] && string(start[m.at:end]) == m.bytes {
			return m.mediaType
		}
	}
	if bytes.Contains(start, []byte("%PDF-")) {
		return "application/pdf"
	}
	return ""
}
