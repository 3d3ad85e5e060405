// Package archive walks the members of zip, tar, ar and OLE files and of gzip, bzip2, xz and zstd streams.
//
// It reads what any common unpacker would, so it checks no checksum and believes no declared size.
// A Budget bounds the work, and records what was left uninspected.
package archive

import (
	"bufio"
	"bytes"
	"io"
	"path"
	"strings"

	"weir/reassembly/subject"
)

type format int

const (
	none format = iota
	formatZip
	formatGzip
	formatBzip2
	formatXz
	formatZstd
	formatDeflate64
	formatAr
	formatCompound
	formatOther
)

var magics = []struct {
	start  string
	format format
}{
	{localMagic, formatZip},
	{descriptorMagic + localMagic, formatZip}, // the first part of a split archive
	{"PK00" + localMagic, formatZip},
	{gzipMagic, formatGzip},
	{"\xfd7zXZ\x00", formatXz},
	{"\x28\xb5\x2f\xfd", formatZstd},
	{"\x50\x2a\x4d\x18", formatZstd}, // a skippable frame, as pzstd writes first
	{arMagic, formatAr},
	{"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", formatCompound},
	{"7z\xbc\xaf\x27\x1c", formatOther},
	{"Rar!\x1a\x07", formatOther},
	{"MSCF\x00\x00\x00\x00", formatOther},
}

func formatOf(head []byte) format {
	for _, m := range magics {
		if hasPrefix(head, m.start) {
			return m.format
		}
	}
	if hasPrefix(head, "BZh") && len(head) > 4 && hasPrefix(head[4:], "1AY&SY") {
		return formatBzip2
	}
	return none
}

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// Begins reports whether a file that starts with head, of 512 bytes or more, is an archive.
// That includes 7z, RAR and cabinet files, which Walk records as Unsupported.
func Begins(head []byte) bool { return formatOf(head) != none || subject.IsTar(head) }

// Is reports whether data is an archive, or ends with a zip as a self-extracting program does.
func Is(data []byte) bool { return Begins(data) || len(readDirectory(data, 1, false)) > 0 }

// Walk shows visit each file in the archive, and does nothing if data is not one.
// name is the archive's own, after which a compressed stream's content is named.
// data may be cut short, and is not changed.
func Walk(name string, data []byte, b *Budget, visit Visitor) {
	kind := formatOf(data)
	switch kind {
	case none, formatZip:
	case formatAr:
		walkAr(data, b, visit)
	case formatCompound:
		walkCompound(data, b, visit)
	case formatOther:
		b.skip(Unsupported)
	default:
		walkCompressed(name, kind, data, b, visit)
	}
	tarred := subject.IsTar(data)
	if tarred {
		walkTar(bytes.NewReader(data), b, visit)
	}
	// A file can be several things at once. But a zip that merely lies in another archive does not end the file.
	directory := readDirectory(data, b.limits.Members+1, kind != formatZip && (tarred || kind != none))
	if kind == formatZip || len(directory) > 0 {
		walkZip(data, directory, b, visit)
	}
}

func walkCompressed(name string, kind format, data []byte, b *Budget, visit Visitor) {
	name = name[strings.LastIndexByte(name, '/')+1:]
	name = strings.TrimSuffix(name, path.Ext(name))
	var stream io.ReadCloser = &gunzipper{rest: data, budget: b}
	if kind != formatGzip {
		var err error
		if stream, err = decompress(kind, data, b); err != nil {
			b.fail(err)
			return
		}
	}
	defer stream.Close()
	content := bufio.NewReaderSize(metered{&sticky{from: stream}, b}, tarBlock)
	// An error here comes again with the next read.
	head, _ := content.Peek(tarBlock)
	// A tar's first name can be the start of a program or document, so that one is shown whole.
	if subject.IsTar(head) && !hasPrefix(head, "MZ") && subject.PDFHeader(head) < 0 && formatOf(head) == none {
		walkTar(content, b, visit)
	} else {
		b.offer(&Member{Name: name, rest: content}, visit)
	}
}
