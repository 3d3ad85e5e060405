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
	// SHA1 and MD5 are nil unless they were asked for and the file is whole.
	SHA1, MD5 []byte
	// Incomplete is the stable name of the reason why the file is not whole, or empty.
	Incomplete string
	Gaps       bool

	// If something asked for the content, it is in one of these.
	Content []byte
	Spilled *os.File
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
	f.Content, f.Spilled = nil, nil
}
