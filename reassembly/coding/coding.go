// Package coding undoes HTTP content codings, within a limit on expansion.
package coding

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A body may grow to expansionFloor, or by maxExpansion if that is more. Deflate
// cannot exceed 1032, so any body that is gzipped once is decoded whole.
const (
	expansionFloor = 1 << 20
	maxExpansion   = 1100
	maxLayers      = 3
	// maxZstdWindow is four times what HTTP allows (RFC 9659).
	maxZstdWindow = 32 << 20
)

const gzipMagic = "\x1f\x8b"

// ErrExpansion means that the content grew past the limit.
var ErrExpansion = errors.New("decompression limit reached")

type kind uint8

const (
	kindGzip kind = iota + 1
	kindDeflate
	kindBrotli
	kindZstd
)

// Stack lists codings in the order in which they were applied.
type Stack struct {
	layers [maxLayers]kind
	depth  uint8
	// Unknown is set if a coding cannot be undone, or there are too many.
	Unknown bool
}

// Add appends the codings in a Content-Encoding or Transfer-Encoding value.
func (s *Stack) Add(value []byte) {
	for name := range bytes.SplitSeq(value, []byte(",")) {
		var k kind
		switch string(bytes.ToLower(bytes.TrimSpace(name))) {
		case "", "identity", "none", "chunked":
			continue
		case "gzip", "x-gzip":
			k = kindGzip
		case "deflate", "x-deflate":
			k = kindDeflate
		case "br":
			k = kindBrotli
		case "zstd":
			k = kindZstd
		}
		if k == 0 || s.depth == maxLayers {
			s.Unknown = true
			continue
		}
		s.layers[s.depth] = k
		s.depth++
	}
}

// Decodable reports whether there is a coding to undo. Unknown names are passed
// over, because servers put such things as "utf-8" there.
func (s *Stack) Decodable() bool { return s.depth > 0 }

// Decoder decodes one body at a time and reuses its state. The zero value is ready.
type Decoder struct {
	layers [maxLayers]layer
	buffer []byte
	// limit applies to each layer, since an inner one can swallow any amount.
	limit int64
}

// Decode writes the decoded form of the size bytes in encoded to out, and returns
// how much it wrote. What precedes an error is written.
func (d *Decoder) Decode(stack Stack, encoded io.Reader, size int64, out io.Writer) (int64, error) {
	d.limit = expansionFloor
	d.allow(size)
	for i := int(stack.depth) - 1; i >= 0; i-- {
		if err := d.layers[i].open(stack.layers[i], encoded, &d.limit); err != nil {
			return 0, err
		}
		encoded = &d.layers[i]
	}
	if d.buffer == nil {
		d.buffer = make([]byte, 32<<10)
	}
	return io.CopyBuffer(out, encoded, d.buffer)
}

func (d *Decoder) allow(codedSize int64) { d.limit = max(d.limit, codedSize*maxExpansion) }

type layer struct {
	input  bufio.Reader
	output io.Reader
	given  int64
	limit  *int64

	gzip   gzip.Reader
	flate  io.ReadCloser
	brotli brotli.Reader
	zstd   *zstd.Decoder
}

func (l *layer) open(k kind, encoded io.Reader, limit *int64) (err error) {
	l.input.Reset(encoded)
	l.given, l.limit = 0, limit
	start, _ := l.input.Peek(2)
	if k == kindGzip || k == kindDeflate {
		// Senders mix up gzip, zlib and bare deflate, and receivers accept them.
		if string(start) == gzipMagic {
			return l.openGzipMember()
		}
		if isZlibHeader(start) {
			_, _ = l.input.Discard(2)
		} else if k == kindGzip {
			return gzip.ErrHeader
		}
		if l.flate == nil {
			l.flate = flate.NewReader(nil)
		}
		l.output = l.flate
		return l.flate.(flate.Resetter).Reset(&l.input, nil)
	}
	if k == kindBrotli {
		l.output = &l.brotli
		return l.brotli.Reset(&l.input)
	}
	if l.zstd == nil {
		l.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
	}
	l.output = l.zstd
	return l.zstd.Reset(&l.input)
}

func (l *layer) openGzipMember() error {
	l.output = &l.gzip
	defer l.gzip.Multistream(false)
	return l.gzip.Reset(&l.input)
}

func isZlibHeader(b []byte) bool {
	return len(b) == 2 && b[0]&0x8F == 8 && (int(b[0])<<8|int(b[1]))%31 == 0
}

func (l *layer) Read(p []byte) (int, error) {
	n, err := l.output.Read(p)
	if allowed := *l.limit - l.given; int64(n) > allowed {
		n, err = int(allowed), ErrExpansion
	}
	l.given += int64(n)
	if errors.Is(err, io.EOF) && l.output == &l.gzip {
		// What follows the last member is padding, which the library would take for damage.
		if next, _ := l.input.Peek(2); string(next) == gzipMagic {
			err = l.openGzipMember()
		}
	}
	return n, err
}
