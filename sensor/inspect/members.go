package inspect

import (
	"io"
	"os"

	"weir/detectors/finding"
	"weir/detectors/judge"
	"weir/reassembly/carve"
	"weir/reassembly/oddity"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
	"weir/rules/verdict"
)

const maxUnshelvedInMemory = 1 << 20

// intake treats the members of a file as files from the wire are treated.
type intake struct {
	inspector *Inspector
	disk      spool.Disk
}

func (i intake) NewCarver() judge.Carver {
	options := i.inspector.CarveOptions(i.disk)
	// Members are not logged, so only a list has a use for these digests.
	options.MD5, options.SHA1 = i.inspector.hashes.Needs()
	return &memberCarver{carver: carve.New(options), disk: i.disk, offsets: map[*subject.File]int64{}}
}

func (i intake) Lookup(file *subject.File) (listed []finding.Finding, allowed bool) {
	match, found := i.inspector.hashes.Lookup(file.SHA256[:], file.SHA1, file.MD5, file.Size)
	if !found || match.Allowed {
		return nil, found
	}
	return []finding.Finding{verdict.Listed(&match)}, false
}

type memberCarver struct {
	carver *carve.Carver
	writer *carve.Writer

	disk spool.Disk
	// shelf holds the content of the shelved files, one after another.
	shelf   *os.File
	offsets map[*subject.File]int64
}

func (c *memberCarver) Begin() { c.writer = c.carver.Open() }

func (c *memberCarver) Add(data []byte) { _, _ = c.writer.Write(data) }

func (c *memberCarver) End(name string, truncated bool) (*subject.File, error) {
	if truncated {
		return c.writer.Close(name, oddity.FileCutShort)
	}
	return c.writer.Close(name, "")
}

func (c *memberCarver) Shelve(file *subject.File) (err error) {
	defer file.Release()
	if err = c.disk.Room(); err == nil && c.shelf == nil {
		c.shelf, err = c.disk.Create()
	}
	if err == nil {
		c.offsets[file], err = c.shelf.Seek(0, io.SeekCurrent)
	}
	if err == nil {
		_, err = io.Copy(c.shelf, file.Reader())
	}
	return err
}

func (c *memberCarver) Unshelve(file *subject.File) (err error) {
	content := io.NewSectionReader(c.shelf, c.offsets[file], file.Size)
	if file.Size <= maxUnshelvedInMemory {
		file.Content, err = io.ReadAll(content)
		return err
	}
	if err = c.disk.Room(); err == nil {
		file.Spilled, err = c.disk.Create()
	}
	if err == nil {
		_, err = io.Copy(file.Spilled, content)
	}
	return err
}

func (c *memberCarver) Close() {
	if c.shelf != nil {
		c.shelf.Close()
	}
}
