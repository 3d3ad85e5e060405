package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"weir/detectors/disk"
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
	// start holds what has already been read.
	start []byte
}

// Find checks that each path is a capture, and replaces a folder by the captures under it
// in the order of their first packets. skipped lists the files there that are not captures.
func Find(paths []string) (sources []Source, skipped []string, err error) {
	for _, path := range paths {
		if path == StandardInput {
			// Its start is checked now, so that a mistake is reported before anything is written.
			source := Source{Path: path}
			if source.start, err = readMagic(os.Stdin); err == nil && !isKnownMagic(source.start) {
				err = ErrNotCapture
			}
			if err != nil {
				return nil, nil, fmt.Errorf("standard input: %w", err)
			}
			sources = append(sources, source)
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
	for file, err := range disk.Files(folder) {
		if err != nil {
			return nil, err
		}
		source, err := Source{}, ErrNotCapture
		if info, statErr := os.Stat(file.Path); statErr == nil && info.Mode().IsRegular() {
			source, err = examine(file.Path, info)
		}
		switch {
		case errors.Is(err, ErrNotCapture):
			*skipped = append(*skipped, file.Path)
		case err != nil:
			return nil, err
		default:
			found = append(found, source)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s: no pcap or pcapng capture in this folder", folder)
	}
	// Names would put tcpdump's "cap10" before "cap2".
	slices.SortStableFunc(found, func(a, b Source) int { return cmp.Compare(a.firstTime, b.firstTime) })
	return found, nil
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
		var frames []packet.Frame
		if frames, err = r.ReadBlock(block); len(frames) > 0 {
			source.firstTime = frames[0].Time
		}
	}
	return source, nil
}
