package archive

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// maxWindow is what zstd itself accepts unasked, and twice the dictionary of xz -9.
const maxWindow = 128 << 20

// These decoders are used again, as a stream of a few bytes can have one clear a whole window.
var (
	xzDecoders = sync.Pool{New: func() any {
		decoder, _ := xz.NewReader(nil, maxWindow) // it reads nothing yet
		return decoder
	}}
	zstdDecoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.IgnoreChecksum(true))
		return decoder
	}}
)

// borrowed is a decoder that Close returns to its pool.
type borrowed struct {
	decoder
	pool *sync.Pool
}

type decoder interface {
	io.Reader
	Reset(io.Reader) error
}

func (b borrowed) Close() error {
	// It must not hold on to the file. That there is nothing to read is no fault.
	_ = b.Reset(bytes.NewReader(nil))
	b.pool.Put(b.decoder)
	return nil
}

func borrow(pool *sync.Pool, from io.Reader) (io.ReadCloser, error) {
	b := borrowed{pool.Get().(decoder), pool}
	if err := b.Reset(from); err != nil {
		b.Close()
		return nil, limitIn(err)
	}
	return b, nil
}

func decompress(kind format, data []byte, b *Budget) (io.ReadCloser, error) {
	from := bytes.NewReader(data)
	switch kind {
	case formatDeflate64:
		return inflate(data, deflate64(), b.spend), nil
	case formatBzip2:
		return io.NopCloser(bzip2.NewReader(from)), nil
	case formatXz:
		return borrow(&xzDecoders, from)
	case formatZstd:
		return borrow(&zstdDecoders, from)
	}
	return nil, Unsupported
}

// limitIn names the errors that are limits.
func limitIn(err error) error {
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, xz.ErrMemlimit) {
		return TooLarge
	}
	return err
}

// sticky repeats the first error.
type sticky struct {
	from io.Reader
	err  error
}

func (s *sticky) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, err = s.from.Read(p)
		s.err = limitIn(err)
	}
	return n, s.err
}
