package smb

import (
	"bytes"
	"fmt"

	"weir/reassembly/event"
	"weir/reassembly/oddity"
)

// The header of MS-CIFS 2.2.3.1. Offsets within commands are those of its section 2.2.4.
const (
	header1                                      = 32
	commandField1, status1, flags1, moreFlags1   = 4, 5, 9, 10
	tree1, process1, user1, multiplex1           = 24, 26, 28, 30
	reply1, unicode1                             = 0x80, 0x8000
	fileID1, noCommand1, maxChain1, maxDialects1 = 2, 0xFF, 8, 32
)

const (
	open1, create1, close1, createNew1                    = 0x02, 0x03, 0x04, 0x0F
	read1, write1, lockAndRead1, writeAndUnlock1          = 0x0A, 0x0B, 0x13, 0x14
	readRaw1, readMPX1, writeRaw1, writeMPX1              = 0x1A, 0x1B, 0x1D, 0x1E
	lockingAndX1, transaction1, writeAndClose1, openAndX1 = 0x24, 0x32, 0x2C, 0x2D
	readAndX1, writeAndX1, negotiate1, sessionSetup1      = 0x2E, 0x2F, 0x72, 0x73
	treeConnect1, ntCreate1, ntCancel1, ntTransaction1    = 0x75, 0xA2, 0xA4, 0xA0
)

var commands1 = func() (names [256]string) {
	for code, name := range map[int]string{
		0x00: "CREATE_DIRECTORY", 0x01: "DELETE_DIRECTORY", open1: "OPEN", create1: "CREATE", close1: "CLOSE", 0x05: "FLUSH",
		0x06: "DELETE", 0x07: "RENAME", 0x08: "QUERY_INFORMATION", createNew1: "CREATE_NEW", 0x10: "CHECK_DIRECTORY",
		lockingAndX1: "LOCKING_ANDX", 0x25: "TRANS", 0x2B: "ECHO", openAndX1: "OPEN_ANDX", readAndX1: "READ_ANDX",
		writeAndX1: "WRITE_ANDX", 0x34: "FIND_CLOSE2", 0x71: "TREE_DISCONNECT", negotiate1: "NEGOTIATE_PROTOCOL",
		sessionSetup1: "SESSION_SETUP_ANDX", 0x74: "LOGOFF_ANDX", treeConnect1: "TREE_CONNECT_ANDX",
		0x80: "QUERY_INFO_DISK", ntTransaction1: "NT_TRANS", ntCreate1: "NT_CREATE_ANDX",
	} {
		names[code] = "SMB1_COMMAND_" + name
	}
	for code := range names {
		if names[code] == "" {
			names[code] = fmt.Sprint(code)
		}
	}
	return names
}()

func headSize1(h wire) int {
	if command := h[commandField1]; command == readAndX1 || command == writeAndX1 {
		const longestFixedPart = 32
		return header1 + longestFixedPart + sniffed
	}
	return maxHead
}

// block is one command of an SMB1 message, which may chain several.
type block struct {
	command int
	origin
	message, words wire
	// bytesAt is where the part after the words begins.
	bytesAt int
}

// text reads a string that begins after skip bytes, or at the next even offset if it is Unicode.
func (b *block) text(skip int) string {
	at, wide := b.bytesAt+skip, b.message.u16(moreFlags1)&unicode1 != 0
	if wide {
		at += at & 1
	}
	return b.message.from(at).text(wide)
}

func (b *block) chains() bool {
	switch b.command {
	case lockingAndX1, openAndX1, readAndX1, writeAndX1, sessionSetup1, treeConnect1, ntCreate1:
		return len(b.words) >= 4 && b.words[0] != noCommand1
	}
	return false
}

// command1 interprets one message, and says where its file data goes.
func (c *conn) command1(r *reader, m wire) (p payload) {
	isReply := m[flags1]&reply1 != 0
	if isReply == (r.from == c.client) {
		return p
	}
	b := block{command: m.u8(commandField1), origin: origin{uint64(m.u16(user1)), uint32(m.u16(tree1))}, message: m}
	for at, links := header1, 1; ; at, links, b.command = b.words.u16(2), links+1, b.words.u8(0) {
		b.words, b.bytesAt = m.slice(at+1, 2*m.u8(at)), at+1+2*m.u8(at)+2
		// An SMB2 server answers a negotiation as its message 0.
		var key uint64
		if b.command != negotiate1 {
			key = 1<<63 | uint64(b.command)<<32 | uint64(m.u16(process1))<<16 | uint64(m.u16(multiplex1))
		}
		if isReply {
			c.answer(key, m.u32(status1), func(asked request) { p = c.response1(asked, &b) })
		} else {
			p = c.request1(r, &b, key)
		}
		if !b.chains() {
			return p
		}
		if p.to != nil || links == maxChain1 || b.words.u16(2) >= len(m) {
			if b.words[0] != close1 {
				c.out.Oddity(oddity.SMBUnread)
			}
			return p
		}
	}
}

func (c *conn) request1(r *reader, b *block, key uint64) (p payload) {
	var asked request
	w := b.words
	file := func(at int) *handle {
		if r.related == nil {
			r.related = c.find(w.slice(at, fileID1), b.origin)
		}
		return r.related
	}
	write := func(h *handle, at int64, start, size int) {
		h.sniffPipe(at, b.message.from(start))
		asked.file, p = h, h.writeData(at, start, size)
	}
	switch b.command {
	case transaction1, ntCancel1:
		return p
	case readAndX1:
		asked.file, asked.size, asked.at = file(4), w.u16(10), joinOffset(w.u32(6), w.u32(20))
	case read1, lockAndRead1:
		asked.file, asked.size, asked.at = file(0), w.u16(2), int64(w.u32(4))
	case writeAndX1:
		write(file(4), joinOffset(w.u32(6), w.u32(24)), w.u16(22), w.u16(18)<<16|w.u16(20))
	case write1, writeAndUnlock1:
		write(file(0), int64(w.u32(4)), b.bytesAt+3, w.u16(2))
	case writeAndClose1:
		write(file(0), int64(w.u32(4)), b.bytesAt+1, w.u16(2))
	case readRaw1, readMPX1, writeRaw1, writeMPX1:
		c.out.Oddity(oddity.SMBUnread)
		return p
	case close1:
		asked.event, asked.file = c.newEvent(commands1[close1], b.origin), file(0)
		asked.file.askToClose()
	default:
		asked.event = c.newEvent(commands1[b.command], b.origin)
		if asked.file = c.describe1(asked.event, b); asked.file != nil {
			r.related = asked.file
		}
	}
	c.await(key, asked)
	return p
}

func joinOffset(low, high uint32) int64 { return int64(min(high, 1<<30))<<32 | int64(low) }

// describe1 fills in a request's event, and returns the file that it opens, if any.
func (c *conn) describe1(e *event.SMB, b *block) *handle {
	const fileOpen, fileCreate, fileOpenIf, fileOverwriteIf = 1, 2, 3, 5
	switch b.command {
	case negotiate1:
		e.Negotiation = &event.SMBNegotiation{}
		for name := range bytes.SplitSeq(b.message.from(b.bytesAt), []byte{0}) {
			if list := &e.Negotiation.ClientDialects; len(name) > 1 && len(*list) < maxDialects1 {
				*list = append(*list, string(name[1:]))
			}
		}
	case sessionSetup1:
		e.NTLM = findNTLM(b.message)
	case treeConnect1:
		e.Share = b.text(b.words.u16(6)) // It follows the password.
	case ntCreate1:
		return c.describeOpen(e, b.text(0), b.words.u32(35), b.words.u32(39))
	case openAndX1:
		return c.describeOpen(e, b.text(0), fileOpenIf, 0)
	case open1:
		return c.describeOpen(e, b.text(1), fileOpen, 0)
	case create1:
		return c.describeOpen(e, b.text(1), fileOverwriteIf, 0)
	case createNew1:
		return c.describeOpen(e, b.text(1), fileCreate, 0)
	}
	return nil
}

func (c *conn) response1(asked request, b *block) (p payload) {
	status, w, e := b.message.u32(status1), b.words, asked.event
	read := func(start, size int) {
		asked.file.sniffPipe(asked.at, b.message.from(start))
		if p = c.readData(asked, b.origin, start, size); size == 0 {
			asked.file.readPastEnd(asked.at)
		}
	}
	switch command := b.command; {
	case command == sessionSetup1 && e != nil:
		e.SessionID = b.session
	case command == close1 || command == writeAndClose1:
		c.closed(asked.file)
	case command == writeAndX1 || command == write1 || command == writeAndUnlock1:
		asked.file.noteWritten(status)
	case status != statusSuccess:
	case command == negotiate1 && e != nil && e.Negotiation != nil && w.u16(0) < len(e.Negotiation.ClientDialects):
		c.dialect = e.Negotiation.ClientDialects[w.u16(0)]
	case command == treeConnect1 && bytes.HasPrefix(b.message.from(b.bytesAt), []byte("IPC")):
		c.connectTree(b.origin, e, "PIPE")
	case command == treeConnect1:
		c.connectTree(b.origin, e, "FILE")
	case command == ntCreate1:
		c.noteOpened(asked, b.origin, opened{id: string(w.slice(5, fileID1)), size: w.offset(55), times: w.from(11), isPipe: isPipe1(w.u16(63))})
	case command == openAndX1:
		c.noteOpened(asked, b.origin, opened{id: string(w.slice(4, fileID1)), size: int64(w.u32(12)), isPipe: isPipe1(w.u16(18))})
	case command == open1 || command == create1 || command == createNew1:
		c.noteOpened(asked, b.origin, opened{id: string(w.slice(0, fileID1)), size: int64(w.u32(8))})
	case command == readAndX1:
		read(w.u16(12), w.u16(14)<<16|w.u16(10))
	case command == read1 || command == lockAndRead1:
		read(b.bytesAt+3, w.u16(0))
	}
	return p
}

func isPipe1(resourceType int) bool {
	const bytePipe, messagePipe = 1, 2
	return resourceType == bytePipe || resourceType == messagePipe
}
