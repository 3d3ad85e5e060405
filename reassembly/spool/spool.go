// Package spool keeps content in memory while it is small, and on disk beyond that.
package spool

import (
	"bytes"
	"io"
	"os"
)

// memoryLimit is the most that one Buffer keeps in memory.
const memoryLimit = 1 << 20

// fileCost is what an open file counts as, so that a bound on memory bounds descriptors too.
const fileCost = 32 << 10

// Disk is where large content goes.
type Disk interface {
	// Create returns an empty file that vanishes when it is closed.
	Create() (*os.File, error)
	// Room returns an error if no more should be written.
	Room() error
}

// Buffer collects content. After a failure it drops everything, and Finish says why.
type Buffer struct {
	memory []byte
	file   *os.File
	size   int64
	err    error
}

// Append adds data.
func (b *Buffer) Append(data []byte, disk Disk) {
	if b.err != nil {
		return
	}
	b.size += int64(len(data))
	if len(b.memory)+len(data) > memoryLimit {
		b.spill(disk)
	}
	if b.err == nil {
		b.memory = Append(b.memory, data)
	}
}

// Fits reports whether there is room to append size bytes.
func (b *Buffer) Fits(size int, disk Disk) bool {
	return len(b.memory)+size <= memoryLimit || disk.Room() == nil
}

// Appender is a Buffer as an io.Writer. It never fails, since Finish reports that.
type Appender struct {
	*Buffer
	Disk Disk
}

func (a Appender) Write(data []byte) (int, error) {
	a.Append(data, a.Disk)
	return len(data), nil
}

func (b *Buffer) spill(disk Disk) {
	err := disk.Room()
	if err == nil && b.file == nil {
		b.file, err = disk.Create()
	}
	if err == nil {
		_, err = b.file.Write(b.memory)
	}
	b.memory = b.memory[:0]
	if err != nil {
		b.Reset()
		b.err = err
	}
}

// Finish must be called after the last Append, before the content is used.
func (b *Buffer) Finish(disk Disk) error {
	if b.file != nil {
		b.spill(disk)
	}
	return b.err
}

// Size returns the content's length.
func (b *Buffer) Size() int64 { return b.size }

// Reader returns a new reader of the content.
func (b *Buffer) Reader() io.Reader {
	if b.file != nil {
		return io.NewSectionReader(b.file, 0, b.size)
	}
	return bytes.NewReader(b.memory)
}

// Take hands over the content, in memory or in a file, and empties the buffer.
func (b *Buffer) Take() ([]byte, *os.File) {
	memory, file := b.memory, b.file
	*b = Buffer{}
	if file != nil {
		Recycle(memory)
		return nil, file
	}
	return memory, nil
}

// Reset discards the content.
func (b *Buffer) Reset() {
	memory, file := b.Take()
	if Recycle(memory); file != nil {
		file.Close()
	}
}

// Held returns the bytes of memory in use.
func (b *Buffer) Held() int {
	if b.file != nil {
		return cap(b.memory) + fileCost
	}
	return cap(b.memory)
}

// Shrink moves the content to the disk, if there is room and that saves memory.
func (b *Buffer) Shrink(disk Disk) {
	if cap(b.memory) > fileCost && disk.Room() == nil {
		b.spill(disk)
		Recycle(b.memory)
		b.memory = nil
	}
}
