package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"strings"
)

const tarBlock = 512

// walkTar reads on after a bad header, as GNU tar does, and after the end marker, as it does on request.
func walkTar(from io.Reader, b *Budget, visit Visitor) {
	for {
		var first [1]byte
		if _, err := io.ReadFull(from, first[:]); err != nil {
			if !errors.Is(err, io.EOF) {
				b.fail(err)
			}
			return
		}
		err := walkTarPart(tar.NewReader(io.MultiReader(bytes.NewReader(first[:]), from)), b, visit)
		if err == nil {
			return
		}
		if !errors.Is(err, io.EOF) {
			b.fail(err)
			if !errors.Is(err, tar.ErrHeader) {
				return
			}
		}
	}
}

// walkTarPart returns the error that ends the members, or nil if the budget does.
func walkTarPart(entries *tar.Reader, b *Budget, visit Visitor) error {
	for {
		header, err := entries.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if header.Size == 0 {
			continue
		}
		var content io.Reader = entries
		if isSparse(header) {
			content = metered{content, b}
		}
		if !b.offer(&Member{Name: header.Name, Size: header.Size, rest: content}, visit) {
			return nil
		}
	}
}

// isSparse reports whether a member is longer than what the archive holds of it.
func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}
