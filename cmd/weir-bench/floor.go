package main

import (
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"weir/reassembly/lanehash"
)

// floor returns the median time in which all cores read a capture and hash so many of its bytes, and do nothing else.
func floor(capture string, hashed, runs int) (time.Duration, error) {
	file, err := os.Open(capture)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	cores, times := runtime.GOMAXPROCS(0), make([]time.Duration, runs)
	share := info.Size()/int64(cores) + 1
	for run := range times {
		var group errgroup.Group
		start := time.Now()
		for core := range int64(cores) {
			group.Go(func() error { return readAndHash(io.NewSectionReader(file, core*share, share), hashed/cores) })
		}
		if err := group.Wait(); err != nil {
			return 0, err
		}
		times[run] = time.Since(start)
	}
	slices.Sort(times)
	return times[runs/2], nil
}

// readAndHash hashes in the best case for weir's code: as sixteen streams of equal length.
func readAndHash(input io.Reader, hashed int) error {
	const piece = 4096
	var streams [16]lanehash.Hash
	block, batch := make([]byte, 256<<10), lanehash.NewBatch()
	for i := range streams {
		streams[i].Join(batch)
	}
	for {
		size, err := input.Read(block)
		// Bodies that came compressed may be more than the capture.
		for at := 0; hashed > 0 && (at < size || err == io.EOF); at, hashed = at+piece, hashed-piece {
			streams[at/piece%len(streams)].Write(block[at%len(block):][:piece])
		}
		if err == io.EOF {
			batch.Settle()
			return nil
		} else if err != nil {
			return err
		}
	}
}
