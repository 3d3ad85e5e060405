package smb

import (
	"fmt"
	"strings"

	"weir/reassembly/event"
)

// The header of MS-SMB2 2.2.1. Offsets within commands are those of the sections after it.
const (
	header2                                                = 64
	status2, commandField2, flags2, nextCommand2, message2 = 8, 12, 16, 20, 24
	tree2, session2                                        = 36, 40
	reply2, async2, related2                               = 1, 2, 4
	fileID2                                                = 16
)

const (
	negotiate2 = iota
	sessionSetup2
	_
	treeConnect2
	_
	create2
	close2
	_
	read2
	write2
	_
	_
	cancel2
	_
	_
	_
	queryInfo2
	setInfo2
)

var commands2 = prefixed("SMB2_COMMAND_", `NEGOTIATE_PROTOCOL SESSION_SETUP SESSION_LOGOFF TREE_CONNECT TREE_DISCONNECT CREATE CLOSE
	FLUSH READ WRITE LOCK IOCTL CANCEL KEEPALIVE FIND CHANGE_NOTIFY GET_INFO SET_INFO OPLOCK_BREAK`)

func prefixed(prefix, list string) []string {
	names := strings.Fields(list)
	for i := range names {
		names[i] = prefix + names[i]
	}
	return names
}

// sniffed is how much of a file's data is read with its command.
const sniffed = 8

func headSize2(h wire) int {
	switch h.u16(commandField2) {
	case negotiate2, sessionSetup2, treeConnect2, create2, setInfo2:
		return maxHead
	case read2:
		if h[flags2]&reply2 != 0 {
			return header2 + 16 + sniffed
		}
	}
	const longestFixedPart = 48
	return header2 + longestFixedPart + sniffed
}

func dialectName(code int) string {
	if code == 0x2FF {
		return "2.??"
	}
	return fmt.Sprintf("%x.%02x", code>>8, code&0xFF)
}

// command2 interprets one command, and says where its file data goes.
func (c *conn) command2(r *reader, m wire) (p payload) {
	isReply, o := m[flags2]&reply2 != 0, origin{m.u64(session2), m.u32(tree2)}
	if m.u16(commandField2) >= len(commands2) || isReply == (r.from == c.client) {
		return p
	}
	if !isReply {
		return c.request2(r, m, o)
	}
	if status := m.u32(status2); status != statusPending || m[flags2]&async2 == 0 {
		c.answer(m.u64(message2), status, func(asked request) { p = c.response2(asked, m, o) })
	}
	return p
}

func (c *conn) request2(r *reader, m wire, o origin) (p payload) {
	command, b, asked := m.u16(commandField2), m[header2:], request{}
	file := func(at int) *handle {
		// In a compound, an ID of all ones is the file of the command before.
		if m[flags2]&related2 == 0 || r.related == nil || b.u64(at) != 1<<64-1 && r.related.id != "" {
			r.related = c.find(b.slice(at, fileID2), o)
		}
		return r.related
	}
	if command != read2 && command != write2 && command != queryInfo2 && command != setInfo2 && command != cancel2 {
		asked.event = c.newEvent(commands2[command], o)
	}
	switch e := asked.event; command {
	case cancel2, queryInfo2:
		return p
	case negotiate2:
		const maxDialects = 32
		e.Negotiation = &event.SMBNegotiation{ClientGUID: string(b.slice(12, 16))}
		for i := range min(b.u16(2), maxDialects) {
			e.Negotiation.ClientDialects = append(e.Negotiation.ClientDialects, dialectName(b.u16(36+2*i)))
		}
	case sessionSetup2:
		e.NTLM = findNTLM(b)
	case treeConnect2:
		e.Share = m.slice(b.u16(4), b.u16(6)).text(true)
	case create2:
		asked.file = c.describeOpen(e, m.slice(b.u16(44), b.u16(46)).text(true), b.u32(36), b.u32(40))
		r.related = asked.file
	case close2:
		asked.file = file(8)
		asked.file.askToClose()
	case read2:
		asked.file, asked.size, asked.at = file(16), b.length(4), b.offset(8)
	case write2:
		asked.file = file(16)
		asked.file.sniffPipe(b.offset(8), m.from(b.u16(2)))
		p = asked.file.writeData(b.offset(8), b.u16(2), b.length(4))
	case setInfo2:
		if asked.event = c.setInfo2(file(16), m, o); asked.event == nil {
			return p
		}
	}
	c.await(m.u64(message2), asked)
	return p
}

// setInfo2 returns an event for a renaming.
func (c *conn) setInfo2(h *handle, m wire, o origin) *event.SMB {
	const ofFile, rename, endOfFile = 1, 10, 20
	b := m[header2:]
	info := m.from(b.u16(8))
	switch {
	case b.u8(2) != ofFile:
	case b.u8(3) == endOfFile:
		h.setSize(info.offset(0))
	case b.u8(3) == rename:
		e := c.newEvent(commands2[setInfo2], o)
		e.Filename, e.FileID, e.RenamedTo = h.name, h.id, info.slice(20, info.length(16)).text(true)
		return e
	}
	return nil
}

func (c *conn) response2(asked request, m wire, o origin) (p payload) {
	command, status, b, e := m.u16(commandField2), m.u32(status2), m[header2:], asked.event
	switch {
	case command == sessionSetup2 && e != nil:
		e.SessionID = o.session
	case command == write2:
		asked.file.noteWritten(status)
	case command == close2:
		c.closed(asked.file)
	case command == read2 && status == statusEndOfFile:
		asked.file.readPastEnd(asked.at)
	case status != statusSuccess:
	case command == negotiate2:
		if c.dialect = dialectName(b.u16(4)); e != nil && e.Negotiation != nil {
			e.Negotiation.ServerGUID, e.Negotiation.MaxRead, e.Negotiation.MaxWrite = string(b.slice(8, 16)), b.u32(32), b.u32(36)
		}
	case command == treeConnect2:
		c.connectTree(o, e, [...]string{"UNKNOWN", "FILE", "PIPE", "PRINT"}[b.u8(2)&3])
	case command == create2:
		// A pipe has no times.
		c.noteOpened(asked, o, opened{id: string(b.slice(64, fileID2)), size: b.offset(48), times: b.from(8), isPipe: b.u64(8)|b.u64(24)|b.u64(48) == 0})
	case command == read2:
		asked.file.sniffPipe(asked.at, m.from(b.u8(2)))
		p = c.readData(asked, o, b.u8(2), b.length(4))
	}
	return p
}
