package http1

import (
	"bytes"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

type state uint8

const (
	// The states that read lines.
	atStart state = iota
	seeking
	inHeaders
	atChunkSize
	inTrailers

	// The states that read bytes.
	inBody
	inChunk
	untilClose
	// peeking is for a response whose request was not seen, and may have been HEAD.
	peeking
	foreign
	// connecting is a client that has sent CONNECT, and nothing since.
	connecting
	tunnelled
)

// reader frames the messages of one side.
type reader struct {
	conn  *Conn
	side  packet.Side
	state state
	// offset is the stream position, and lineStart that of the current line.
	offset, lineStart int64
	// partial holds a line whose end has not come.
	partial []byte
	// probeLeft, if positive, is how much junk may still come before the side is foreign.
	probeLeft int

	// The message being read.
	tx        *Transaction
	isRequest bool
	remaining int64
	afterPeek state
	body      body

	// unanswered holds this side's requests whose responses have not begun.
	unanswered     []*Transaction
	unansweredSize int
}

func (r *reader) peer() *reader { return &r.conn.sides[r.side.Peer()] }

func (r *reader) held() int {
	return cap(r.partial) + r.unansweredSize + r.tx.Held() + r.body.held()
}

// probe begins a stream that may not be HTTP.
func (r *reader) probe() { r.state, r.probeLeft = atStart, probeLength }

func (r *reader) feed(data []byte) {
	for len(data) > 0 {
		switch r.state {
		case inBody, inChunk:
			size := min(int64(len(data)), r.remaining)
			r.writeBody(data[:size])
			data = data[size:]
			r.advance(size)
		case untilClose:
			r.writeBody(data)
			fallthrough
		case foreign:
			r.offset += int64(len(data))
			return
		case connecting:
			r.enterTunnel()
		case tunnelled:
			r.conn.tunnel.Data(r.side, data)
			return
		case peeking:
			data = r.peek(data)
		default:
			if r.state == inHeaders && len(r.partial) == 0 {
				data = r.readUsualFields(data)
			}
			data = r.readLine(data)
		}
	}
}

// advance moves over size bytes of a body or chunk.
func (r *reader) advance(size int64) {
	r.offset += size
	if r.remaining -= size; r.remaining > 0 {
		return
	}
	if r.state == inChunk {
		r.state = atChunkSize
	} else {
		r.endMessage("", atStart)
	}
}

func (r *reader) peek(data []byte) []byte {
	const statusStart = "HTTP/1."
	size := min(len(data), len(statusStart)-len(r.partial))
	if r.partial = append(r.partial, data[:size]...); string(r.partial) == statusStart {
		r.endMessage("", atStart)
		r.feed(r.takePartial())
	} else if len(r.partial) == len(statusStart) {
		r.stopPeeking()
	}
	return data[size:]
}

func (r *reader) stopPeeking() {
	if r.state == peeking {
		r.state = r.afterPeek
		r.feed(r.takePartial())
	}
}

func (r *reader) takePartial() []byte {
	partial := r.partial
	r.partial = nil
	return partial
}

// readLine consumes at most one line, and returns the rest.
func (r *reader) readLine(data []byte) []byte {
	if len(r.partial) == 0 {
		r.lineStart = r.offset
	}
	room := maxHead - len(r.partial)
	if r.state == inHeaders || r.state == inTrailers {
		room -= r.head().size
	}
	line := data[:max(min(len(data), room), 0)]
	end := bytes.IndexByte(line, '\n')
	if end < 0 {
		r.offset += int64(len(line))
		if r.partial = append(r.partial, line...); len(line) < len(data) {
			r.overflow()
		}
		return data[len(line):]
	}
	r.offset += int64(end + 1)
	if line = line[:end]; len(r.partial) > 0 {
		line = append(r.takePartial(), line...)
	}
	if r.conn.parser.KeepRaw && r.state == inHeaders {
		r.head().raw = append(append(r.head().raw, line...), '\n')
	}
	if last := len(line) - 1; last >= 0 && line[last] == '\r' {
		line = line[:last]
	}
	switch r.state {
	case inHeaders, inTrailers:
		r.readField(line)
	case atChunkSize:
		r.readChunkSize(line)
	default:
		r.readStartLine(line)
	}
	return data[end+1:]
}

// overflow handles a line or head that is over the limit. What was read is still judged.
func (r *reader) overflow() {
	if r.state == seeking {
		r.skipJunk(len(r.takePartial()))
		return
	}
	r.conn.out.Oddity(oddity.HeadTooLarge)
	r.cut(oddity.FileCutShort)
}

func (r *reader) readStartLine(line []byte) {
	if len(line) == 0 {
		return
	}
	if string(line) == http2Preface && r.enterTunnel() {
		r.feed([]byte(http2Preface + "\r\n"))
		return
	}
	if r.state == atStart {
		if status, ok := parseStatusLine(line); ok {
			r.beginResponse(status, line)
			return
		}
		if request, ok := parseRequestLine(line); ok {
			r.beginRequest(request, line)
			return
		}
		if spaced := withPlainBlanks(line); len(spaced) == 0 {
			return
		} else if request, ok := parseRequestLine(spaced); ok {
			r.beginRequest(request, line)
			return
		}
		if request, ok := parseFragment(line); ok {
			request.protocol = []byte("HTTP/0.9")
			r.beginRequest(request, line)
			r.endHead()
			return
		}
		if r.state = seeking; r.probeLeft == 0 {
			r.conn.out.Oddity(oddity.UnexpectedData)
		}
	}
	if request, ok := findRequestLine(line); ok {
		r.beginRequest(request, line)
	} else if status, ok := findStatusLine(line); ok {
		r.beginResponse(status, line)
	} else {
		r.skipJunk(len(line))
	}
}

func (r *reader) skipJunk(size int) {
	if r.probeLeft > 0 {
		if r.probeLeft -= size; r.probeLeft <= 0 {
			r.state, r.probeLeft = foreign, 0
		}
	}
}

func (r *reader) readField(line []byte) {
	head := r.head()
	head.size += int(r.offset - r.lineStart)
	switch {
	case len(line) == 0 && r.state == inHeaders:
		r.endHead()
	case len(line) == 0:
		r.endMessage("", atStart)
	case len(head.headers) == maxHeaders:
		r.overflow()
	case !head.addField(line):
		r.conn.out.Oddity(oddity.MalformedField)
	}
}

func (r *reader) readChunkSize(line []byte) {
	if line = trimBlanks(line); len(line) == 0 {
		return // the end of the previous chunk
	}
	size, digits := leadingNumber(line, 16)
	switch rest := trimBlanks(line[digits:]); {
	case digits == 0 || len(rest) > 0 && rest[0] != ';':
		r.conn.out.Oddity(oddity.BadChunk)
		r.endMessage(oddity.FileCutShort, seeking)
		r.readStartLine(line)
	case size == 0:
		r.state = inTrailers
	default:
		r.state, r.remaining = inChunk, size
	}
}

func (r *reader) gap(size int64) {
	if r.stopPeeking(); r.state == connecting {
		r.enterTunnel()
	}
	switch r.state {
	case tunnelled:
		r.conn.tunnel.Gap(r.side, size)
		return
	case foreign:
		return
	}
	framed := r.state == inBody || r.state == inChunk
	if r.state == untilClose || framed && 0 <= size && size <= r.remaining {
		if r.bodyGap(); framed {
			r.advance(size)
		} else {
			r.offset += max(size, 0)
		}
		return
	}
	if framed || r.state == atChunkSize {
		r.bodyGap()
	}
	r.cut(oddity.FileGap)
	r.offset += max(size, 0)
	r.probeLeft, r.conn.lostMessages = 0, true
	// Their responses may have been in the gap.
	r.peer().abandonUnanswered()
}

// interrupt ends the message in progress when its stream ends, cleanly if by a FIN.
func (r *reader) interrupt(cleanly bool) {
	r.stopPeeking()
	if r.state == untilClose && cleanly {
		r.endMessage("", seeking)
	} else if r.state < foreign {
		r.cut(oddity.FileCutShort)
	}
}

// cut ends the message in progress with what has been read of it.
func (r *reader) cut(reason oddity.Name) {
	partial := bytes.TrimSuffix(r.takePartial(), []byte("\r"))
	if r.state == atStart && len(partial) > 0 {
		if request, ok := parseFragment(partial); ok {
			r.beginRequest(request, partial)
			partial = nil
		} else if r.probeLeft == 0 {
			r.conn.out.Oddity(oddity.UnexpectedData)
		}
	}
	switch r.state {
	case inHeaders:
		if len(partial) > 0 {
			r.head().addField(partial)
		}
		r.conn.out.Oddity(oddity.HeadIncomplete)
		r.readHead()
		r.conn.out.Head(r.tx, r.side)
	case inTrailers:
		reason = ""
	}
	if r.state = seeking; r.tx != nil {
		r.endMessage(reason, seeking)
	}
}
