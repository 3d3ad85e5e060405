package carve

import (
	"hash"

	"weir/reassembly/subject"
)

type review struct {
	listed func(*subject.File) bool
	// written holds the Writers that have grown since Review.
	written []*Writer
	// file is reused, since Review runs for every packet.
	file subject.File
}

// Review looks at the open files that have grown since it was last called. A sender may
// leave a file open after its last byte, so listed is set if the bytes so far are a listed file,
// which then closes as whole. kept is set if the content of any of them is kept.
func (c *Carver) Review() (listed, kept bool) {
	for _, w := range c.review.written {
		if !w.grown {
			continue
		}
		file := &c.review.file
		file.Size, file.SHA1, file.MD5 = w.size, sum(w.sha1, file.SHA1), sum(w.md5, file.MD5)
		w.sha256.Peek(&file.SHA256)
		w.grown, w.listed = false, !w.gaps && c.review.listed(file)
		listed, kept = listed || w.listed, kept || w.Keeps()
	}
	c.review.written = c.review.written[:0]
	return listed, kept
}

func sum(h hash.Hash, buffer []byte) []byte {
	if h == nil {
		return nil
	}
	return h.Sum(buffer[:0])
}

// Successor returns a Carver with new options, which also reviews the files of c. c may be nil.
func (c *Carver) Successor(options Options) *Carver {
	next := New(options)
	if c != nil {
		next.review = c.review
		next.review.listed = options.Listed
	}
	return next
}

// Detach returns a Carver with the same options, whose files another goroutine may continue.
func (c *Carver) Detach() *Carver {
	options := c.options
	options.Batch = nil
	return New(options)
}

// Fork returns a copy of an open file, which another goroutine may continue.
func (w *Writer) Fork() *Writer {
	fork := &Writer{
		carver: w.carver.Detach(), sha1: clone(w.sha1), md5: clone(w.md5),
		size: w.size, start: w.start, mediaType: w.mediaType, second: w.second, marks: w.marks, keep: w.keep, gaps: w.gaps,
	}
	w.sha256.Fork(&fork.sha256)
	if w.content.CopyTo(&fork.content, w.carver.Disk()) != nil {
		fork.content.spooled.Reset()
		fork.keep = false
	}
	return fork
}

func clone(h hash.Hash) hash.Hash {
	if h == nil {
		return nil
	}
	copied, _ := h.(hash.Cloner).Clone() // the standard hashes never refuse
	return copied
}

// Size returns how many bytes have been written.
func (w *Writer) Size() int64 { return w.size }

// Discard drops a file, which may be nil.
func (w *Writer) Discard() {
	if w != nil {
		file, _ := w.Close("", "")
		file.Release()
	}
}

// Shadow returns a Writer that is only reviewed, for bytes that reach their receiver before they
// can be given to a file. It is nil if nothing is reviewed, and else must be discarded.
func (w *Writer) Shadow() *Writer {
	c := w.carver
	if c.review.listed == nil {
		return nil
	}
	return (&Carver{options: Options{MD5: c.options.MD5, SHA1: c.options.SHA1}, review: c.review}).Open()
}

// Listed reports whether Review has found the bytes so far on a block list. It is false for a nil Writer.
func (w *Writer) Listed() bool { return w != nil && w.listed }
