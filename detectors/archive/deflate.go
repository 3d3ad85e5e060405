package archive

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
)

// Inflater reads raw deflate data. It is taken from a pool, to which Close returns it.
//
// A decoder works 32 KiB ahead of its reader, though most readers want only a head. So it is first
// given only the start of the input, and starts again with all of it if the reader wants more.
type Inflater struct {
	data    []byte
	input   bytes.Reader
	decoder io.ReadCloser
	given   int64
}

var inflaters = sync.Pool{New: func() any { return &Inflater{decoder: flate.NewReader(new(bytes.Reader))} }}

// Inflate returns a reader of the deflate stream at the start of data.
func Inflate(data []byte) *Inflater { return inflate(data, len(data)) }

// InflateLazily is Inflate for a reader that is likely to stop after HeadSize bytes.
func InflateLazily(data []byte) *Inflater { return inflate(data, min(len(data), HeadSize+160)) }

func inflate(data []byte, first int) *Inflater {
	f := inflaters.Get().(*Inflater)
	f.data, f.given = data, 0
	f.start(first)
	return f
}

func (f *Inflater) start(size int) {
	f.input.Reset(f.data[:size])
	_ = f.decoder.(flate.Resetter).Reset(&f.input, nil) // it has no way to fail
}

func (f *Inflater) Read(p []byte) (int, error) {
	n, err := f.decoder.Read(p)
	f.given += int64(n)
	if !errors.Is(err, io.ErrUnexpectedEOF) || int(f.input.Size()) == len(f.data) {
		return n, err
	}
	if n > 0 {
		return n, nil
	}
	f.start(len(f.data))
	if _, err := io.CopyN(io.Discard, f.decoder, f.given); err != nil {
		return 0, err
	}
	return f.Read(p)
}

// Used returns how much of the data has been decoded.
func (f *Inflater) Used() int { return int(f.input.Size()) - f.input.Len() }

// Close ends the use of f.
func (f *Inflater) Close() error {
	f.data = nil
	f.input.Reset(nil)
	inflaters.Put(f)
	return nil
}

const gzipMagic = "\x1f\x8b\x08"

// gunzipper joins the members of a gzip file. The usual readers stop at a bad checksum or a long name,
// where gunzip writes the content all the same.
type gunzipper struct {
	rest   []byte
	member *Inflater
	begun  bool
}

func (g *gunzipper) Read(p []byte) (int, error) {
	const trailer = 8
	for {
		if g.member == nil {
			if !hasPrefix(g.rest, gzipMagic) {
				return 0, io.EOF
			}
			if g.rest = skipGzipHeader(g.rest); g.begun {
				g.member = Inflate(g.rest)
			} else {
				g.member, g.begun = InflateLazily(g.rest), true
			}
		}
		n, err := g.member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		g.rest = bytes.TrimLeft(after(g.rest, g.member.Used()+trailer), "\x00")
		if g.Close(); n > 0 {
			return n, nil
		}
	}
}

func (g *gunzipper) Close() error {
	if g.member != nil {
		g.member.Close()
		g.member = nil
	}
	return nil
}

// skipGzipHeader follows RFC 1952, section 2.3.
func skipGzipHeader(data []byte) []byte {
	const hasChecksum, hasExtra, hasName, hasComment = 2, 4, 8, 16
	if len(data) < 12 {
		return nil
	}
	flags, rest := data[3], data[10:]
	if flags&hasExtra != 0 {
		rest = after(rest, 2+int(le.Uint16(rest)))
	}
	for _, text := range []byte{hasName, hasComment} {
		if flags&text != 0 {
			_, rest, _ = bytes.Cut(rest, []byte{0})
		}
	}
	if flags&hasChecksum != 0 {
		rest = after(rest, 2)
	}
	return rest
}

// after returns what is left of data beyond n bytes.
func after(data []byte, n int) []byte { return data[min(n, len(data)):] }
