package capture

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
)

// StandardInput is the path that stands for standard input.
const StandardInput = "-"

// Source is a capture that can be opened.
type Source struct {
	Path string
	// Size is 0 for a pipe.
	Size      int64
	firstTime int64
}

// Find checks that each path is a capture, and replaces a folder by the captures under it
// in the order of their first packets. skipped lists the files there that are not captures.
func Find(paths []string) (sources []Source, skipped []string, err error) {
	for _, path := range paths {
		if path == StandardInput {
			sources = append(sources, Source{Path: path})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, nil, err
		}
		found := []Source{{Path: path}}
		switch {
		case info.IsDir():
			found, err = findUnder(path, &skipped)
		case info.Mode().IsRegular():
			found[0], err = examine(path, info)
		}
		if err != nil {
			return nil, nil, err
		}
		sources = append(sources, found...)
	}
	return sources, skipped, nil
}

// TotalSize returns the bytes that the sources hold, or 0 if one is a pipe.
func TotalSize(sources []Source) (total int64) {
	for _, source := range sources {
		if source.Size == 0 {
			return 0
		}
		total += source.Size
	}
	return total
}

func findUnder(folder string, skipped *[]string) (found []Source, err error) {
	// The separator makes a link to a folder count as the folder.
	err = filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := Source{}, ErrNotCapture
		if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() {
			source, err = examine(path, info)
		}
		if errors.Is(err, ErrNotCapture) {
			*skipped = append(*skipped, path)
			return nil
		}
		found = append(found, source)
		return err
	})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s: no pcap or pcapng capture in this folder", folder)
	}
	// Names would put tcpdump's "cap10" before "cap2".
	slices.SortStableFunc(found, func(a, b Source) int { return cmp.Compare(a.firstTime, b.firstTime) })
	return found, err
}

func examine(path string, info fs.FileInfo) (Source, error) {
	source := Source{Path: path, Size: info.Size(), firstTime: -1}
	r, err := source.Open(context.Background(), new(atomic.Int64))
	if err != nil {
		return source, err
	}
	defer r.Close()
	// Damage is reported when the capture is read.
	for block := make([]byte, 4096); err == nil && source.firstTime < 0; {
		err = r.ReadBlock(block, func(frame *packet.Frame) {
			if source.firstTime < 0 {
				source.firstTime = frame.Time
			}
		})
	}
	return source, nil
}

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
	input, magic, release, err := decompress(&fileReader{ctx, file, s.Size == 0, progress})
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
	case string(magic[:2]) == "\x1f\x8b":
		if plain, err = gzip.NewReader(whole); err != nil {
			return nil, nil, release, ErrNotCapture
		}
	case string(magic) == "\x28\xb5\x2f\xfd" || string(magic) == "\x50\x2a\x4d\x18": // pzstd begins with a skippable frame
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
