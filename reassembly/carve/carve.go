// Package carve hashes and types a file as its bytes arrive, whatever protocol carries it.
package carve

import (
	"crypto/md5"
	"crypto/sha1"
	"hash"
	"io"

	"weir/reassembly/lanehash"
	"weir/reassembly/oddity"
	"weir/reassembly/spare"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
)

// MaxName is how much of a file's name is kept.
const MaxName = 4096

const writerOverhead = sniffLength + 512

// Options say what to work out for each file, beyond its type and SHA-256.
type Options struct {
	MD5, SHA1 bool
	// Keep reports whether the content of files of a type is needed. If nil, none is.
	Keep func(mediaType string) bool
	// Lend, if set, is asked for memory for each file that is kept. It may return nil.
	Lend func(*subject.File) subject.Loan
	Disk spool.Disk
	// Batch, if set, works out SHA-256: a closed file has its digest only once that is settled.
	Batch *lanehash.Batch
	// Listed, if set, tells by its digests whether a file is on a block list. See Carver.Review.
	Listed func(*subject.File) bool
}

// Carver makes Writers. It is not safe for concurrent use.
type Carver struct {
	options Options
	idle    spare.List[Writer]
	spent   spare.List[subject.File]
	review  *review
}

// New returns a Carver.
func New(options Options) *Carver {
	c := &Carver{options: options, review: &review{listed: options.Listed}}
	c.options.Listed = nil // or an open file would keep old lists in memory
	return c
}

// Disk is where large content goes.
func (c *Carver) Disk() spool.Disk { return c.options.Disk }

// Recycle takes back a released file to which nothing refers any more.
func (c *Carver) Recycle(file *subject.File) {
	*file = subject.File{}
	c.spent.Give(file)
}

// Writer receives one file.
type Writer struct {
	carver            *Carver
	sha256            lanehash.Hash
	sha1, md5         hash.Hash
	size              int64
	start             [sniffLength]byte
	mediaType, second string
	marks             marks
	keep, gaps        bool
	content           content
	tee               io.WriteCloser
	// grown is set while the Writer is open and awaits Review, and listed once that has found it.
	grown, listed bool
}

// Open begins a file.
func (c *Carver) Open() *Writer {
	w := c.idle.Take()
	if w.carver != nil {
		return w
	}
	w.carver = c
	w.sha256.Join(c.options.Batch)
	if c.options.SHA1 {
		w.sha1 = sha1.New()
	}
	if c.options.MD5 {
		w.md5 = md5.New()
	}
	return w
}

// Write takes the next bytes. It never fails.
func (w *Writer) Write(data []byte) (int, error) {
	if w.tee != nil {
		_, _ = w.tee.Write(data)
	}
	if r := w.carver.review; r.listed != nil && !w.grown {
		w.grown, r.written = true, append(r.written, w)
	}
	w.listed = false
	w.sha256.Write(data)
	if w.sha1 != nil {
		w.sha1.Write(data)
	}
	if w.md5 != nil {
		w.md5.Write(data)
	}
	w.marks.note(data, w.size)
	rest := data
	if w.size < sniffLength {
		if rest = data[copy(w.start[w.size:], data):]; w.size+int64(len(data)) >= sniffLength {
			w.identify(w.start[:])
		}
	}
	if w.keep {
		w.content.Append(rest, w.carver.options.Disk)
	}
	w.size += int64(len(data))
	return len(data), nil
}

func (w *Writer) identify(start []byte) {
	options := &w.carver.options
	w.mediaType = MediaType(start)
	w.second = secondType(start, w.mediaType)
	if w.keep = w.carver.keeps(w.mediaType, w.second); w.keep {
		if options.Lend != nil {
			w.content.loan = options.Lend(&subject.File{MediaType: w.mediaType, SecondType: w.second})
		}
		w.content.Append(start, options.Disk)
	}
}

func (c *Carver) wants(start []byte) bool {
	mediaType := MediaType(start)
	return c.keeps(mediaType, secondType(start, mediaType))
}

func (c *Carver) keeps(mediaType, second string) bool {
	return c.options.Keep != nil && (&subject.File{MediaType: mediaType, SecondType: second}).WantedBy(c.options.Keep)
}

// Tee makes the bytes go to a second writer too, which is closed with the file. It may be nil.
func (w *Writer) Tee(second io.WriteCloser) { w.tee = second }

// Gap records that bytes are missing here.
func (w *Writer) Gap() { w.gaps = true }

// Keeps reports whether the content is kept, or may yet be. A nil Writer keeps none.
func (w *Writer) Keeps() bool {
	return w != nil && (w.keep || w.size < sniffLength && w.carver.wants(w.start[:w.size]))
}

// Held returns the bytes of memory in use. A nil Writer uses none.
func (w *Writer) Held() int {
	if w == nil {
		return 0
	}
	return writerOverhead + w.content.Held()
}

// Close ends the file, after which w must not be used. incomplete is why the file
// is not whole, or empty. An error means that content was wanted but not kept; the
// file is valid all the same.
func (w *Writer) Close(name string, incomplete oddity.Name) (*subject.File, error) {
	if w.size < sniffLength {
		w.identify(w.start[:w.size])
	}
	if w.tee != nil {
		w.tee.Close()
	}
	if w.gaps {
		incomplete = oddity.FileGap
	} else if w.listed {
		incomplete = ""
	}
	file := w.carver.spent.Take()
	file.Name, file.MediaType, file.Size, file.Incomplete, file.Gaps = name[:min(len(name), MaxName)], w.mediaType, w.size, string(incomplete), w.gaps
	file.SecondType, file.LateType, w.marks = w.second, w.marks.mediaType(), marks{}
	w.sha256.Finish(&file.SHA256)
	if sha1, md5 := takeSum(w.sha1), takeSum(w.md5); !w.gaps {
		file.SHA1, file.MD5 = sha1, md5
	}
	err := w.content.MoveTo(file, w.carver.options.Disk)

	w.size, w.keep, w.gaps, w.tee, w.grown, w.listed = 0, false, false, nil, false, false
	w.carver.idle.Give(w)
	return file, err
}

func takeSum(h hash.Hash) []byte {
	if h != nil {
		defer h.Reset()
	}
	return sum(h, nil)
}
