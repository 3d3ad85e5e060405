package http2

import (
	"weir/reassembly/oddity"
	"weir/reassembly/packet"
)

// reader splits one side into frames.
type reader struct {
	conn *Conn
	side packet.Side
	// started is set once the first byte has shown whether there is a preface.
	started bool
	// lost is set while it is not known where a frame begins.
	lost bool

	// start collects a frame's header and prefix.
	start     [headerSize + 6]byte
	startSize int
	frame     frame
	// content and skipped count the bytes that remain of the frame.
	content, skipped int
	inFrame          bool

	fields fieldReader
}

func (r *reader) feed(data []byte) {
	if !r.started && len(data) > 0 {
		if r.started = true; data[0] == preface[0] && (!r.lost || len(data) >= len(preface) && string(data[:len(preface)]) == preface) {
			r.frame, r.inFrame, r.skipped, r.lost = frame{kind: framePing}, true, len(preface), false
		}
	}
	if r.lost {
		data = r.search(data)
	}
	for len(data) > 0 {
		switch {
		case !r.inFrame:
			data = r.readStart(data)
		case r.content > 0:
			size := min(len(data), r.content)
			r.readContent(data[:size])
			data, r.content = data[size:], r.content-size
		default:
			size := min(len(data), r.skipped)
			data, r.skipped = data[size:], r.skipped-size
		}
		r.endFrameIfRead()
	}
}

// search returns data from where frames seem to begin. Away from a segment's start, chance
// would often give a header, so there it takes the start of a block of fields.
func (r *reader) search(data []byte) []byte {
	for at := 0; at+headerSize <= len(data); at++ {
		if data[at] != 0 || at > 0 && data[at+3] != frameHeaders {
			continue
		}
		const enough = 64 << 10
		if block, ok := usualFrames(data[at:min(len(data), at+enough)]); ok && (at == 0 || block != nil) {
			r.lost = false
			return data[at:]
		}
	}
	return nil
}

func (r *reader) readStart(data []byte) []byte {
	want := headerSize
	if r.startSize >= headerSize {
		want += min(r.frame.prefixSize(), r.frame.length)
	}
	size := copy(r.start[r.startSize:want], data)
	if r.startSize += size; r.startSize < want {
		return nil
	}
	if want == headerSize {
		r.frame = parseFrame(r.start[:])
	}
	if r.startSize == headerSize+min(r.frame.prefixSize(), r.frame.length) {
		r.beginFrame(r.start[headerSize:r.startSize])
	}
	return data[size:]
}

func (r *reader) beginFrame(prefix []byte) {
	f, c := &r.frame, r.conn
	r.inFrame, r.startSize, r.content = true, 0, f.length-len(prefix)
	if len(prefix) < f.prefixSize() || f.padded() && int(prefix[0]) > r.content {
		c.out.Oddity(oddity.BadFrame)
		f.kind = framePing
	} else if f.padded() {
		r.skipped, r.content = int(prefix[0]), r.content-int(prefix[0])
	}
	if f.kind != frameContinuation {
		r.endFields()
	}
	switch f.kind {
	case frameHeaders:
		r.fields.begin(f.stream, r.side, f.flags&flagEndStream != 0)
	case framePromise:
		r.fields.begin(streamNumber(prefix[len(prefix)-4:]), c.client, true)
	case frameReset:
		c.cut(f.stream)
	}
}

func (r *reader) readContent(data []byte) {
	switch r.frame.kind {
	case frameData:
		if s := r.dataStream(); s != nil {
			s.Data(r.side, data)
			r.conn.update(r.frame.stream)
		}
	case frameHeaders, framePromise, frameContinuation:
		r.fields.add(data)
	}
}

// dataStream returns the stream of a DATA frame. A request's body may be all that is seen of it.
func (r *reader) dataStream() *stream {
	c := r.conn
	if s := c.streams[r.frame.stream]; s != nil || !c.incomplete {
		return s
	}
	return c.find(r.frame.stream, r.side == c.client)
}

func (r *reader) endFrameIfRead() {
	if !r.inFrame || r.content+r.skipped > 0 {
		return
	}
	r.inFrame = false
	switch f := &r.frame; f.kind {
	case frameData:
		if s := r.conn.streams[f.stream]; s != nil && f.flags&flagEndStream != 0 {
			s.End(r.side, "")
			r.conn.update(f.stream)
		}
	case frameHeaders, framePromise, frameContinuation:
		if f.flags&flagEndHeaders != 0 {
			r.fields.complete = true
			r.endFields()
		}
	}
}

func (r *reader) gap(size int64) {
	c := r.conn
	if r.inFrame && r.frame.kind == frameData && 0 <= size && size <= int64(r.content+r.skipped) {
		inContent := min(int(size), r.content)
		if s := c.streams[r.frame.stream]; s != nil && inContent > 0 {
			s.Gap(r.side)
		}
		r.content, r.skipped = r.content-inContent, r.skipped-(int(size)-inContent)
		r.endFrameIfRead()
		return
	}
	if r.lost {
		return
	}
	r.endFields()
	r.started, r.lost, r.inFrame, r.startSize, r.content, r.skipped, c.incomplete = true, true, false, 0, 0, 0, true
	r.fields.reset(false)
	for _, id := range c.inOrder() {
		if s := c.streams[id]; s.Receiving(r.side) {
			s.Gap(r.side)
		}
	}
}
