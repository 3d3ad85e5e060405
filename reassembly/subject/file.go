package subject

import (
	"bytes"
	"io"
	"os"
)

// File is a transferred file, with its content codings undone.
type File struct {
	Name string
	// MediaType is told from the content, never from what the sender claims.
	MediaType string
	// SecondType is set if the file's start is that of a PDF file or a tar as well. LateType is set
	// if it turned out to be a disk image or a zip after it was decided whether to keep it.
	SecondType, LateType string
	// Size and the digests cover the bytes that were seen.
	Size   int64
	SHA256 [32]byte
	// SHA1 and MD5 are nil unless they were asked for and the file has no gaps.
	SHA1, MD5 []byte
	// Incomplete is the stable name of the reason why the file is not whole, or empty.
	Incomplete string
	Gaps       bool

	// If something asked for the content, it is in one of these.
	Content []byte
	Spilled *os.File
	// Loan is set if Content is borrowed memory, which holds other content after Release.
	Loan Loan
}

// Loan is memory for the content of one file, of which there is only so much.
type Loan interface {
	// Append adds data, or reports that there is no room for it.
	Append(data []byte) bool
	// Bytes returns the content, which is valid until the next Append or Return.
	Bytes() []byte
	Return()
}

// Held returns the memory that the content counts as. A file on disk counts too, which bounds the open
// descriptors. A Loan is bounded by its lender, so it counts no more than the largest content that is not spilled.
func (f *File) Held() int {
	if f.Spilled != nil {
		return 256 << 10
	}
	return min(cap(f.Content), 1<<20)
}

// Kept reports whether the content is at hand.
func (f *File) Kept() bool { return f.Content != nil || f.Spilled != nil }

// WantedBy reports whether wants accepts a type that the file's start showed.
func (f *File) WantedBy(wants func(mediaType string) bool) bool {
	return wants(f.MediaType) || f.SecondType != "" && wants(f.SecondType)
}

// Reader returns a reader of the kept content.
func (f *File) Reader() io.Reader {
	if f.Spilled != nil {
		return io.NewSectionReader(f.Spilled, 0, f.Size)
	}
	return bytes.NewReader(f.Content)
}

// Release frees the content.
func (f *File) Release() {
	if f.Spilled != nil {
		f.Spilled.Close()
	}
	if f.Loan != nil {
		f.Loan.Return()
	}
	f.Content, f.Spilled, f.Loan = nil, nil, nil
}
