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
