package ranges

import (
	"weir/reassembly/carve"
	"weir/reassembly/coding"
	"weir/reassembly/http1"
	"weir/reassembly/oddity"
	"weir/reassembly/pieces"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
)

// A small download waits until it is whole. Then the worker that completes it can hash it beside its other files.
const small = 64 << 10

// download is one that is not whole yet. It is the output of its joiner.
type download struct {
	joiner pieces.Joiner
	// file receives the bytes in order, and coded does so if they must be decoded first. file is opened when it is needed.
	file    *carve.Writer
	carver  *carve.Carver
	coded   spool.Buffer
	codings coding.Stack
	etag    string
	// ranged is set once a client has asked for a part.
	ranged, joined bool
	last           int64
	// held and waiting are as the Table has counted them.
	held    int
	waiting int64
}

func newDownload(first *http1.Piece, carver *carve.Carver) *download {
	d := &download{carver: carver.Detach(), codings: first.Codings, etag: string(first.ETag)}
	d.joiner = pieces.Joiner{Out: d, Disk: carver.Disk(), Hold: first.Size <= small}
	return d
}

func (d *download) fits(piece *http1.Piece) bool {
	return d.codings == piece.Codings && (d.etag == "" || len(piece.ETag) == 0 || d.etag == string(piece.ETag))
}

func (d *download) add(piece *http1.Piece) (err error) {
	switch d.ranged = d.ranged || piece.Ranged; {
	case piece.Bytes != nil && piece.Ranged:
		err = d.joiner.Adopt(piece.At, piece.Bytes)
	case piece.Bytes != nil:
		err = d.joiner.Copy(piece.At, piece.Bytes)
	case piece.Prefix.Size() > d.joiner.Next():
		d.file.Discard()
		d.file = piece.Prefix.Fork()
		d.joiner.Resume(d.file.Size())
	}
	d.joiner.Advance()
	return err
}

func (d *download) open() *carve.Writer {
	if d.file == nil {
		d.file = d.carver.Open()
	}
	return d.file
}

func (d *download) Write(data []byte) (int, error) {
	if !d.codings.Decodable() {
		return d.open().Write(data)
	}
	d.coded.Append(data, d.joiner.Disk)
	return len(data), nil
}

// Gap leaves it to the decoder to fail on coded bytes.
func (d *download) Gap() {
	if !d.codings.Decodable() {
		d.open().Gap()
	}
}

// finish returns the file. carver and decoder are the caller's own.
func (d *download) finish(name string, carver *carve.Carver, decoder *coding.Decoder) (*subject.File, error) {
	d.carver = carver
	incomplete, err := d.joiner.Finish(-1)
	if err == nil {
		err = d.coded.Finish(d.joiner.Disk)
	}
	if err != nil {
		return nil, err
	}
	file := d.open()
	if d.codings.Decodable() {
		if _, err := decoder.Decode(d.codings, d.coded.Reader(), d.coded.Size(), file); err != nil {
			incomplete = oddity.FileCorrupt
		}
	}
	d.file, d.joined = nil, true
	return file.Close(name, incomplete)
}
