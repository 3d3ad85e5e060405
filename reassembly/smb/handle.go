package smb

import (
	"weir/reassembly/oddity"
)

// handle is an open file.
type handle struct {
	conn *conn
	origin
	id, name, share string
	// onDisk is set if it is known not to be a pipe.
	isPipe, onDisk bool
	// size is negative if unknown. declared is set if the client has said how long the file will be.
	size     int64
	declared bool
	// allRead is set once the file has been handed over whole, so that reading it again adds nothing.
	allRead bool

	reading, writing *transfer
	// rewriting collects the writes that came too late for writing.
	rewriting *transfer
}

func (c *conn) newHandle(o origin) *handle {
	s, known := c.trees.Peek(o)
	return &handle{conn: c, origin: o, share: s.name, isPipe: s.isPipe, onDisk: known && !s.isPipe, size: -1}
}

func (c *conn) register(h *handle, id string) {
	h.id = id
	c.handles.Remove(id)
	if c.held += entryOverhead + len(h.name); c.handles.Add(id, h) {
		c.out.Oddity(oddity.SMBTooMany)
	}
}

// find returns the file with an ID, even if its opening was not seen.
func (c *conn) find(id []byte, o origin) *handle {
	h, ok := c.handles.Get(string(id))
	if !ok {
		h = c.newHandle(o)
		c.register(h, string(id))
	}
	return h
}

// opened is what a response says of a file.
type opened struct {
	id   string
	size int64
	// times are those of creation, access, modification and change.
	times  wire
	isPipe bool
}

func (c *conn) noteOpened(r request, o origin, file opened) {
	h := r.file
	if h == nil {
		h = c.newHandle(o)
	}
	if !h.declared && h.writing == nil {
		h.size = file.size
	}
	if !h.onDisk {
		h.isPipe = h.isPipe || file.isPipe
		h.onDisk = !h.isPipe
	}
	if e := r.event; e != nil {
		e.FileID, e.Size = file.id, file.size
		e.Created, e.Accessed, e.Modified, e.Changed = file.times.time(0), file.times.time(8), file.times.time(16), file.times.time(24)
	}
	c.register(h, file.id)
	c.latest = h
}

// setSize follows a client that sets a file's length, as Windows does before it copies one.
func (h *handle) setSize(size int64) {
	h.size, h.declared, h.allRead = size, true, false
	if t := h.writing; t != nil {
		t.overwritten = t.overwritten || size < t.end
		t.settle()
	}
}

// readData returns where the data of a read's response goes. If the request is unseen, reads are taken to be in order.
func (c *conn) readData(r request, o origin, start, size int) payload {
	h := r.file
	if h == nil {
		if h = c.latest; h == nil || c.heard[c.client] {
			h = c.find(nil, o)
		}
		if h.reading != nil {
			r.at = h.reading.end
		}
	}
	switch end := r.at + int64(size); {
	case h.isPipe || size == 0:
		return payload{}
	case h.size >= 0 && end > h.size:
		h.size, h.allRead = -1, false
	case h.allRead:
		return payload{}
	}
	if h.size < 0 && size < r.size {
		h.size = r.at + int64(size)
	}
	if h.reading == nil {
		h.reading = h.newTransfer(c.client.Peer())
	}
	h.reading.guessed = h.reading.guessed || r.file == nil
	return payload{start: start, end: start + size, at: r.at, to: h.reading}
}

// readPastEnd tells the size of a file whose opening was not seen.
func (h *handle) readPastEnd(at int64) {
	if h != nil && h.size < 0 && h.reading != nil && h.reading.end == at {
		h.size = at
		h.reading.settle()
	}
}

// writeData returns where the data of a write goes.
func (h *handle) writeData(at int64, start, size int) payload {
	if h.isPipe || size == 0 {
		return payload{}
	}
	if h.allRead = false; h.writing == nil {
		h.writing = h.newTransfer(h.conn.client)
		h.writing.joiner.Hold, h.writing.shadow = true, h.writing.file.Shadow()
	}
	if h.size >= 0 && at+int64(size) > h.size {
		h.size, h.declared = -1, false
	}
	return payload{start: start, end: start + size, at: at, to: h.writing}
}

// sniffPipe tells a pipe by its first data, which is DCE/RPC, where neither its share nor its opening was seen.
func (h *handle) sniffPipe(at int64, data wire) {
	if h != nil && !h.onDisk && at == 0 && h.reading == nil && h.writing == nil && data.u16(0) == 5 && data.u32(4) == 0x10 {
		h.isPipe = true
	}
}

func (h *handle) noteWritten(status uint32) {
	if h != nil && h.writing != nil && h.writing.event.Status == statusSuccess {
		h.writing.event.Status, h.writing.event.Answered = status, true
	}
}

// askToClose ends the writes. Reads may still be answered, so they end with the response.
func (h *handle) askToClose() {
	h.writing.finish(true)
	h.rewriting.finish(true)
	if c := h.conn; !c.heard[c.client.Peer()] {
		c.closed(h)
	}
}

func (c *conn) closed(h *handle) {
	if h == nil {
		if h = c.latest; h == nil || c.heard[c.client] {
			return
		}
	}
	h.finish(true)
	if known, _ := c.handles.Peek(h.id); known == h {
		c.handles.Remove(h.id)
	}
}

func (h *handle) finish(closed bool) {
	h.reading.finish(closed)
	h.writing.finish(closed)
	h.rewriting.finish(closed)
}
