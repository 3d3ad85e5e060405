package inspect

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"io"
	"math"
	"os"

	"weir/reassembly/spool"
	"weir/reassembly/subject"
)

// shelf is a queue of files in one temporary file. All are put on it before the first is taken.
type shelf struct {
	disk spool.Disk
	file *os.File
	// After a failure to write, what came before can still be read.
	err     error
	encoder *gob.Encoder
	reader  *bufio.Reader
	decoder *gob.Decoder
}

// label stands before a file's content, if that was kept.
type label struct {
	Name, MediaType, SecondType, LateType, Incomplete string

	Size      int64
	SHA256    [32]byte
	SHA1, MD5 []byte
	Kept      bool
}

func (s *shelf) Shelve(f *subject.File) error {
	defer f.Release()
	if s.err = cmp.Or(s.err, s.disk.Room()); s.err == nil && s.file == nil {
		s.file, s.err = s.disk.Create()
		s.encoder = gob.NewEncoder(s.file)
	}
	if s.err == nil {
		s.err = s.encoder.Encode(label{f.Name, f.MediaType, f.SecondType, f.LateType, f.Incomplete, f.Size, f.SHA256, f.SHA1, f.MD5, f.Kept()})
	}
	if s.err == nil && f.Kept() {
		_, s.err = io.Copy(s.file, f.Reader())
	}
	return s.err
}

func (s *shelf) Unshelve() (*subject.File, error) {
	if s.reader == nil {
		// With a buffered reader, the decoder takes no more than its own bytes.
		s.reader = bufio.NewReaderSize(io.NewSectionReader(s.file, 0, math.MaxInt64), 128<<10)
		s.decoder = gob.NewDecoder(s.reader)
	}
	var l label
	if err := s.decoder.Decode(&l); err != nil {
		return nil, err
	}
	f := &subject.File{
		Name: l.Name, MediaType: l.MediaType, SecondType: l.SecondType, LateType: l.LateType, Incomplete: l.Incomplete,
		Size: l.Size, SHA256: l.SHA256, SHA1: l.SHA1, MD5: l.MD5,
	}
	if !l.Kept {
		return f, nil
	}
	var content spool.Buffer
	_, err := io.CopyN(spool.Appender{Buffer: &content, Disk: s.disk}, s.reader, l.Size)
	if err = cmp.Or(err, content.Finish(s.disk)); err != nil {
		content.Reset()
	}
	f.Content, f.Spilled = content.Take()
	return f, err
}

func (s *shelf) Close() {
	if s.file != nil {
		s.file.Close()
	}
}
