package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"weir/detectors/disk"
)

// readTable has read take a file, which is compressed with zstd or gzip if it is named so.
func readTable(path string, read func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var input io.Reader = file
	if filepath.Ext(path) == ".zst" {
		decoder, err := zstd.NewReader(file)
		if err != nil {
			return err
		}
		defer decoder.Close()
		input = decoder
	} else if filepath.Ext(path) == ".gz" {
		if input, err = gzip.NewReader(file); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := read(input); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// readFiles gives read each file that is named or lies under a named folder. It follows links to files.
func readFiles(roots []string, read func(path string, content []byte) error) error {
	for _, root := range roots {
		for file, err := range disk.Files(root) {
			if err != nil {
				return err
			}
			if info, err := os.Stat(file.Path); err != nil || !info.Mode().IsRegular() {
				continue
			}
			content, err := os.ReadFile(file.Path)
			if err == nil {
				err = read(file.Path, content)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
