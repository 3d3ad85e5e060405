package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

// Open starts reading, until ctx ends. The bytes read from the file are added to progress.
func (s Source) Open(ctx context.Context, progress *atomic.Int64) (*Reader, error) {
	file, name := os.Stdin, "standard input"
	if s.Path != StandardInput {
		var err error
		if file, err = os.Open(s.Path); err != nil {
			return nil, err
		}
		name = s.Path
	}
	input, magic, release, err := decompress(io.MultiReader(bytes.NewReader(s.start), &fileReader{ctx, file, s.Size == 0, progress}))
	var r *Reader
	if err == nil {
		r, err = newReader(input, magic)
	}
	closeAll := func() {
		release()
		file.Close()
	}
	if err != nil {
		closeAll()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if r.close, r.prompt = closeAll, s.Size == 0; r.prompt {
		// Best effort: a larger pipe means fewer and fuller blocks.
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, 1<<20)
	}
	return r, nil
}

// decompress undoes gzip or zstd, if there is any, and takes the first four bytes off the result.
func decompress(input io.Reader) (plain io.Reader, magic []byte, release func(), err error) {
	release = func() {}
	if magic, err = readMagic(input); err != nil {
		return nil, nil, release, err
	}
	whole := io.MultiReader(bytes.NewReader(magic), input)
	switch {
	case isGzip(magic):
		if plain, err = gzip.NewReader(whole); err != nil {
			return nil, nil, release, ErrNotCapture
		}
	case isZstd(magic):
		decoder, err := zstd.NewReader(whole, zstd.WithDecoderLowmem(false))
		if err != nil {
			return nil, nil, release, err
		}
		plain, release = decoder, decoder.Close
	default:
		return input, magic, release, nil
	}
	magic, err = readMagic(plain)
	return plain, magic, release, err
}

func isGzip(magic []byte) bool { return string(magic[:2]) == "\x1f\x8b" }

// isZstd also knows the skippable frame that pzstd begins with.
func isZstd(magic []byte) bool {
	return string(magic) == "\x28\xb5\x2f\xfd" || string(magic) == "\x50\x2a\x4d\x18"
}

func isKnownMagic(magic []byte) bool {
	_, err := newReader(nil, magic)
	return err == nil || isGzip(magic) || isZstd(magic)
}

func readMagic(input io.Reader) ([]byte, error) {
	magic := make([]byte, 4)
	_, err := io.ReadFull(input, magic)
	if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !unreadable {
		err = ErrNotCapture
	}
	return magic, err
}

// fileReader counts what it reads, and lets a signal end the wait on a quiet pipe.
type fileReader struct {
	ctx   context.Context
	file  *os.File
	pipe  bool
	count *atomic.Int64
}

func (r *fileReader) Read(p []byte) (int, error) {
	const pollMilliseconds = 100
	for ready := 0; r.pipe && ready <= 0 && r.ctx.Err() == nil; {
		ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(r.file.Fd()), Events: unix.POLLIN}}, pollMilliseconds)
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.file.Read(p)
	r.count.Add(int64(n))
	return n, err
}
