package inspect

import (
	"weir/detectors/finding"
	"weir/detectors/judge"
	"weir/reassembly/carve"
	"weir/reassembly/oddity"
	"weir/reassembly/spool"
	"weir/reassembly/subject"
	"weir/rules/verdict"
)

// intake treats the members of a file as files from the wire are treated.
type intake struct {
	inspector *Inspector
	disk      spool.Disk
}

func (i intake) NewCarver() judge.Carver {
	options := i.inspector.CarveOptions(i.disk)
	// Members are not logged, so only a list has a use for these digests.
	options.MD5, options.SHA1 = i.inspector.hashes.Needs()
	return &memberCarver{carver: carve.New(options), shelf: shelf{disk: i.disk}}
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
	shelf
}

func (c *memberCarver) Begin() { c.writer = c.carver.Open() }

func (c *memberCarver) Add(data []byte) { _, _ = c.writer.Write(data) }

func (c *memberCarver) End(name string, truncated bool) (*subject.File, error) {
	if truncated {
		return c.writer.Close(name, oddity.FileCutShort)
	}
	return c.writer.Close(name, "")
}
