// Package pdf reads PDF files as viewers do, describes them to a model, and finds what runs in them.
//
// Read finds every object in the file, whether or not a cross-reference table lists it, and parses
// values only as they are asked for. Every step is charged to one allowance of work, which bounds
// loops and bombs alike.
package pdf

import (
	"slices"

	"weir/detectors/archive"
	"weir/reassembly/subject"
)

// Why a document was not inspected, or only in part.
const (
	Encrypted   archive.Reason = "pdf_encrypted"
	OverLimit   archive.Reason = "pdf_limit"
	Undecodable archive.Reason = "pdf_undecodable"
	Damaged     archive.Reason = "pdf_damaged"
)

const (
	// Work is counted in bytes read or decoded.
	baseWork, workPerByte, maxWork = 48 << 20, 64, 2 << 30
	// stepCost is the work of a step that keeps some memory.
	stepCost = 32
	// maxDecoded bounds all that is decoded in memory: object streams, scripts and forms.
	maxDecoded = 256 << 20
	maxObjects = 2_000_000
	maxDepth   = 64
	// headSize is enough of an attachment to tell its kind.
	headSize = subject.StartLength
)

// Document is a file that has been read. It refers to the file's bytes, and is not safe for concurrent use.
type Document struct {
	data []byte
	// header is the offset of %PDF, or 0.
	header        int
	work, decoded int
	skipped       []archive.Reason

	objects []*object
	slab    []object
	// latest leads to all versions of an object, and current to the one that holds.
	latest, current map[int]*object
	// trailers has the one that holds first.
	trailers []value
	// size is the number of cross-reference entries.
	size int
	// repaired is set if the cross-reference data or an object is broken.
	repaired bool
	crypt    *decrypter
	locked   bool

	names   nameCounts
	content activeContent
}

// Is reports whether viewers would take a file that starts with head for a PDF.
// head is the first 1,040 bytes or more.
func Is(head []byte) bool { return subject.PDFHeader(head) >= 0 }

// Read reads whatever it can of data, which may be damaged or cut short, and is not changed.
func Read(data []byte) *Document {
	d := ReadAttachments(data)
	d.readActions()
	return d
}

// ReadAttachments is Read for a document that is not to be judged. It leaves out actions and scripts.
func ReadAttachments(data []byte) *Document {
	d := &Document{
		data:   data,
		header: max(0, subject.PDFHeader(data)),
		work:   workFor(data),
		latest: map[int]*object{}, current: map[int]*object{},
	}
	d.scanObjects()
	listed := d.readCrossReferences()
	d.unlock()
	d.unpackObjectStreams()
	d.choose(listed)
	if len(d.objects) == 0 {
		d.skip(Damaged)
	}
	d.findActiveContent()
	return d
}

func workFor(data []byte) int { return min(baseWork+workPerByte*len(data), maxWork) }

// Work returns roughly how many bytes have been parsed and decoded so far.
func (d *Document) Work() int64 { return int64(workFor(d.data) - d.work) }

// MerelyMentioned reports whether the file has no object, and a header only as a text about PDF would.
func (d *Document) MerelyMentioned() bool { return len(d.objects) == 0 && d.header > 0 }

// Skipped lists why parts of the document were not inspected. Ask after judging it.
// A document with any such reason is not known to be clean.
func (d *Document) Skipped() []archive.Reason { return d.skipped }

func (d *Document) skip(reason archive.Reason) {
	// In a locked document everything else follows from that.
	if !slices.Contains(d.skipped, reason) && (!d.locked || reason == Encrypted) {
		d.skipped = append(d.skipped, reason)
	}
}

// spend charges work, and reports whether there was that much left.
func (d *Document) spend(work int) bool {
	if d.work -= work; d.work < 0 {
		d.skip(OverLimit)
	}
	return d.work >= 0
}

// trailer returns an entry of the first trailer that has it.
func (d *Document) trailer(key string) value {
	for _, trailer := range d.trailers {
		if v := d.get(trailer, key); !v.missing() {
			return v
		}
	}
	return value{}
}

func (d *Document) catalog() value {
	if root := d.trailer("Root"); root.isDict() {
		return root
	}
	for _, o := range slices.Backward(d.objects) {
		if o.names.has(nameCatalog) {
			return o.value()
		}
	}
	return value{}
}
