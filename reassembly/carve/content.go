package carve

import (
	"math/bits"
	"slices"

	"weir/reassembly/spool"
	"weir/reassembly/subject"
)

// spooledInMemory is as much as a spool.Buffer holds before it writes to the disk.
const spooledInMemory = 1 << 20

// content is what is kept of a file. It lies in a loan for as long as that has room, and is spooled otherwise.
type content struct {
	loan    subject.Loan
	spooled spool.Buffer
	size    int64
}

func (c *content) Append(data []byte, disk spool.Disk) {
	c.size += int64(len(data))
	if c.loan != nil {
		if c.loan.Append(data) {
			return
		}
		c.spoolAll(c.loan.Bytes(), disk)
		c.loan.Return()
		c.loan = nil
	}
	c.spooled.Append(data, disk)
}

func (c *content) spoolAll(data []byte, disk spool.Disk) {
	for piece := range slices.Chunk(data, spooledInMemory) {
		c.spooled.Append(piece, disk)
	}
}

// Held is what spooling would take. Whether a loan has room depends on timing, and a replay's evictions must not.
func (c *content) Held() int {
	if c.size == 0 {
		return 0
	}
	return 1 << bits.Len64(uint64(min(c.size, spooledInMemory)-1))
}

// CopyTo spools the content into other.
func (c *content) CopyTo(other *content, disk spool.Disk) error {
	if other.size = c.size; c.loan != nil {
		other.spoolAll(c.loan.Bytes(), disk)
		return nil
	}
	return c.spooled.CopyTo(spool.Appender{Buffer: &other.spooled, Disk: disk}, 0)
}

// MoveTo hands the content to file, and empties c. An error means that it could not be kept.
func (c *content) MoveTo(file *subject.File, disk spool.Disk) (err error) {
	if c.loan != nil {
		file.Content, file.Loan = c.loan.Bytes(), c.loan
	} else {
		err = c.spooled.Finish(disk)
		file.Content, file.Spilled = c.spooled.Take()
	}
	c.loan, c.size = nil, 0
	return err
}
