// Package smbtest builds SMB2 messages, for tests and benchmarks.
package smbtest

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

var le = binary.LittleEndian

// Command is a request or a response, with its header.
type Command []byte

// Related is the file of the command before, in a compound.
const Related = 1<<64 - 1

func command(code uint16, id uint64, isResponse bool, structureSize uint16, fixed int) Command {
	c := make(Command, 64+fixed)
	copy(c, "\xfeSMB\x40")
	le.PutUint16(c[12:], code)
	le.PutUint64(c[24:], id)
	le.PutUint16(c[64:], structureSize)
	if c[14], c[36], c[40] = 1, 1, 1; isResponse {
		c[16] = 1
	}
	return c
}

// put stores a number of size bytes at an offset in the body.
func (c Command) put(at, size int, value uint64) Command {
	copy(c[64+at:][:size], le.AppendUint64(nil, value))
	return c
}

func (c Command) file(at int, id uint64) Command {
	if id == Related {
		c[16] |= 4
	}
	return c.put(at, 8, id).put(at+8, 8, id)
}

// named appends text, and puts its offset and length at an offset in the body.
func (c Command) named(at int, text string) Command {
	units := utf16.Encode([]rune(text))
	c.put(at, 2, uint64(len(c))).put(at+2, 2, uint64(2*len(units)))
	for _, unit := range units {
		c = le.AppendUint16(c, unit)
	}
	return c
}

// Message returns commands as one message, which is a compound if there are several.
func Message(commands ...Command) string {
	message := make([]byte, 4)
	for i, c := range commands {
		if i < len(commands)-1 {
			c = slices.Concat(c, make(Command, -len(c)&7))
			le.PutUint32(c[20:], uint32(len(c)))
		}
		message = append(message, c...)
	}
	binary.BigEndian.PutUint32(message, uint32(len(message)-4))
	return string(message)
}

// Negotiate offers dialect 3.0.2.
func Negotiate() Command { return command(0, 0, false, 36, 38).put(2, 2, 1).put(36, 2, 0x302) }

// Negotiated accepts it, with reads and writes of up to 8 MiB.
func Negotiated() Command {
	return command(0, 0, true, 65, 65).put(4, 2, 0x302).put(28, 4, 8<<20).put(32, 4, 8<<20).put(36, 4, 8<<20)
}

// Connect asks for a share.
func Connect(id uint64, path string) Command { return command(3, id, false, 9, 8).named(4, path) }

// Connected grants it. kind is 1 for files and 2 for pipes.
func Connected(id, kind uint64) Command { return command(3, id, true, 16, 16).put(2, 1, kind) }

// Create opens a file.
func Create(id uint64, name string) Command {
	return command(5, id, false, 57, 56).put(36, 4, 3).named(44, name)
}

// Created gives its ID and its size.
func Created(id, file uint64, size int) Command {
	const someTime = 133e15
	return command(5, id, true, 89, 89).put(8, 8, someTime).put(48, 8, uint64(size)).file(64, file)
}

// Close closes a file.
func Close(id, file uint64) Command { return command(6, id, false, 24, 24).file(8, file) }

// Closed answers it.
func Closed(id uint64) Command { return command(6, id, true, 60, 60) }

// Read asks for data.
func Read(id, file uint64, at, size int) Command {
	return command(8, id, false, 49, 49).put(4, 4, uint64(size)).put(8, 8, uint64(at)).file(16, file)
}

// Data answers it.
func Data(id uint64, data string) Command {
	return append(command(8, id, true, 17, 16).put(2, 1, 80).put(4, 4, uint64(len(data))), data...)
}

// Pending says that a read will be answered later.
func Pending(id uint64) Command {
	c := command(8, id, true, 9, 9)
	c[8], c[9], c[16] = 0x03, 0x01, 3
	return c
}

// Write sends data.
func Write(id, file uint64, at int, data string) Command {
	return append(command(9, id, false, 49, 48).put(2, 2, 112).put(4, 4, uint64(len(data))).put(8, 8, uint64(at)).file(16, file), data...)
}

// Written answers it.
func Written(id uint64, size int) Command {
	return command(9, id, true, 17, 17).put(4, 4, uint64(size))
}

// SetSize sets a file's length.
func SetSize(id, file uint64, size int) Command {
	return command(17, id, false, 33, 40).put(2, 2, 20<<8|1).put(4, 4, 8).put(8, 2, 96).file(16, file).put(32, 8, uint64(size))
}
