package smb

import (
	"bytes"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

const (
	sessionHeader = 4
	// signatureEnd is how many bytes show that a message begins.
	signatureEnd = sessionHeader + 4
	// maxHead is the most that is read of a command, apart from a file's data.
	maxHead = 4096
)

// The first bytes of the kinds of message, which "SMB" follows.
const (
	compressed = 0xFC + iota
	encrypted
	version2
	version1
)

func isMessage(data []byte) bool {
	return len(data) >= signatureEnd && data[0] == 0 && data[sessionHeader] >= compressed && string(data[sessionHeader+1:signatureEnd]) == "SMB"
}

// findMessage returns where the first message begins, or -1.
func findMessage(data []byte) int {
	for at := 0; at+signatureEnd <= len(data); at++ {
		found := bytes.Index(data[at+sessionHeader+1:], []byte("SMB"))
		if found < 0 {
			break
		}
		if at += found; isMessage(data[at:]) {
			return at
		}
	}
	return -1
}

// isNetBIOS reports whether data begins with a packet of RFC 1002 that only sets a session up or keeps it alive.
func isNetBIOS(data []byte) bool {
	return len(data) >= sessionHeader && 0x81 <= data[0] && data[0] <= 0x85 && data[1] == 0 && data[2] == 0
}

type stage uint8

const (
	// betweenMessages collects a session header, inHeader an SMB header, and inHead a command's fields.
	betweenMessages stage = iota
	inHeader
	inHead
	// inRest passes the rest of a command by, and its data to a file.
	inRest
	searching
)

// payload is file data within a command.
type payload struct {
	// start and end are offsets in the command, and at is where start belongs in the file.
	start, end int
	at         int64
	to         *transfer
}

// reader cuts one side's stream into commands. Only their heads are copied.
type reader struct {
	conn  *conn
	from  packet.Side
	stage stage
	head  []byte
	want  int
	// size is that of the current command, of which passed bytes are done. following is the rest of its message.
	size, passed, following int
	payload                 payload
	// related is the file of the message's previous command.
	related *handle
}

func (r *reader) read(data []byte) {
	for len(data) > 0 {
		switch r.stage {
		case searching:
			data = r.search(data)
		case inRest:
			n := min(len(data), r.size-r.passed)
			r.pass(data[:n])
			data = data[n:]
		default:
			n := min(len(data), r.want-len(r.head))
			r.head, data = append(r.head, data[:n]...), data[n:]
			for r.stage < inRest && len(r.head) == r.want {
				r.parse()
			}
		}
	}
}

func (r *reader) expect(next stage, size int) { r.stage, r.head, r.want = next, r.head[:0], size }

// search skips to the next message. It keeps the last bytes, in which one may begin.
func (r *reader) search(data []byte) (rest []byte) {
	const overlap = signatureEnd - 1
	carried := len(r.head)
	r.head = append(r.head, data[:min(len(data), overlap)]...)
	if at := findMessage(r.head); at >= 0 {
		start := bytes.Clone(r.head[at:carried])
		r.expect(betweenMessages, sessionHeader)
		r.read(start)
		return data
	}
	if at := findMessage(data); at >= 0 {
		r.expect(betweenMessages, sessionHeader)
		return data[at:]
	}
	if len(data) > overlap {
		r.head = append(r.head[:0], data[len(data)-overlap:]...)
	}
	r.head = r.head[:copy(r.head, r.head[max(len(r.head)-overlap, 0):])]
	return nil
}

// lose gives up the framing. What was collected is searched too.
func (r *reader) lose() {
	if r.conn.inStep[r.from] {
		r.conn.out.Oddity(oddity.SMBMalformed)
	}
	r.conn.inStep[r.from] = false
	r.conn.missed++
	collected := bytes.Clone(r.head[min(len(r.head), 1):])
	r.expect(searching, 0)
	r.read(collected)
}

func (r *reader) parse() {
	switch r.stage {
	case betweenMessages:
		r.beginMessage()
	case inHeader:
		r.readHeader()
	default:
		if r.head[0] == version2 {
			r.payload = r.conn.command2(r, r.head)
		} else {
			r.payload = r.conn.command1(r, r.head)
		}
		if p := &r.payload; p.to != nil {
			p.end = min(p.end, r.size)
			p.to.begin(p.at, int64(max(p.end-p.start, 0)))
		}
		r.stage, r.passed = inRest, 0
		r.pass(r.head)
	}
}

func (r *reader) beginMessage() {
	size := int(r.head[1])<<16 | int(r.head[2])<<8 | int(r.head[3])
	switch {
	case isNetBIOS(r.head):
		r.size, r.following = size, 0
		r.skip(0)
	case r.head[0] != 0 || size < header1:
		r.lose()
	case r.want == sessionHeader:
		r.want = signatureEnd
	case !isMessage(r.head):
		r.lose()
	default:
		r.conn.inStep[r.from] = true
		r.head = r.head[:copy(r.head, r.head[sessionHeader:])]
		r.stage, r.want, r.size, r.following, r.related = inHeader, min(size, header2), size, 0, nil
	}
}

func (r *reader) readHeader() {
	h := wire(r.head)
	switch {
	case h[0] == version1 && len(h) >= header1:
		r.stage, r.want = inHead, min(r.size, headSize1(h))
	case h[0] == encrypted:
		r.conn.out.Oddity(oddity.SMBEncrypted)
		r.skip(len(h))
	case h[0] == compressed:
		r.conn.out.Oddity(oddity.SMBCompressed)
		r.skip(len(h))
	case h[0] != version2 || len(h) < header2:
		r.conn.out.Oddity(oddity.SMBMalformed)
		r.skip(len(h))
	default:
		if next := h.u32(nextCommand2); header2 <= next && int64(next) < int64(r.size) {
			r.size, r.following = int(next), r.size-int(next)
		}
		r.stage, r.want = inHead, min(r.size, headSize2(h))
	}
}

// skip passes over the rest of a command.
func (r *reader) skip(passed int) {
	r.stage, r.passed = inRest, 0
	r.advance(passed)
}

func (r *reader) pass(data []byte) {
	p := &r.payload
	if start, end := max(p.start, r.passed), min(p.end, r.passed+len(data)); p.to != nil && start < end {
		p.to.add(p.at+int64(start-p.start), data[start-r.passed:end-r.passed])
	}
	r.advance(len(data))
}

func (r *reader) advance(n int) {
	if r.passed += n; r.passed < r.size {
		return
	}
	r.endPayload()
	if r.size, r.following = r.following, 0; r.size > 0 {
		r.expect(inHeader, min(r.size, header2))
	} else {
		r.expect(betweenMessages, sessionHeader)
	}
}

func (r *reader) endPayload() {
	if to := r.payload.to; to != nil {
		to.settle()
	}
	r.payload = payload{}
}

func (r *reader) gap(size int64) {
	if r.stage == inHead && r.want-len(r.head) <= sniffed {
		r.parse()
	}
	if p := &r.payload; p.to != nil && r.passed < p.end {
		p.to.lost = true
	}
	switch {
	case r.stage == inRest && 0 <= size && size <= int64(r.size-r.passed):
		r.advance(int(size))
	default:
		r.endPayload()
		r.conn.inStep[r.from] = false
		r.conn.missed++
		r.expect(searching, 0)
	}
}
