package http2

import (
	"bytes"
	"encoding/binary"

	"weir/reassembly/app"
	"weir/reassembly/packet"
)

const (
	preface     = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	headerSize  = 9
	settingSize = 6
)

// The types of frame.
const (
	frameData = iota
	frameHeaders
	framePriority
	frameReset
	frameSettings
	framePromise
	framePing
	frameGoAway
	frameWindow
	frameContinuation
)

// The flags of frames.
const (
	flagEndStream  = 0x01
	flagEndHeaders = 0x04
	flagPadded     = 0x08
	flagPriority   = 0x20
)

type frame struct {
	length      int
	kind, flags uint8
	stream      uint32
}

func parseFrame(header []byte) frame {
	return frame{
		length: int(binary.BigEndian.Uint32(header) >> 8), kind: header[3], flags: header[4],
		stream: streamNumber(header[5:]),
	}
}

func streamNumber(b []byte) uint32 { return binary.BigEndian.Uint32(b) &^ (1 << 31) }

// prefixSize is how many bytes stand between the header and the content.
func (f *frame) prefixSize() (size int) {
	if f.padded() {
		size++
	}
	switch {
	case f.kind == framePromise:
		size += 4
	case f.kind == frameHeaders && f.flags&flagPriority != 0:
		size += 5
	}
	return size
}

func (f *frame) padded() bool {
	return f.flags&flagPadded != 0 && (f.kind == frameData || f.kind == frameHeaders || f.kind == framePromise)
}

// usual reports whether a header is one that common senders write.
func (f *frame) usual() bool {
	const largeFrame, highStream = 1 << 20, 1 << 24
	onStream := 0 < f.stream && f.stream < highStream && f.length <= largeFrame
	switch f.kind {
	case frameData:
		return onStream && f.flags&^(flagEndStream|flagPadded) == 0 && (f.length > 0 || f.flags != 0)
	case frameHeaders:
		return onStream && f.flags&^(flagEndStream|flagEndHeaders|flagPadded|flagPriority) == 0 && f.length > 0
	case framePromise, frameContinuation:
		return onStream && f.flags&^(flagEndHeaders|flagPadded) == 0
	case framePriority:
		return onStream && f.flags == 0 && f.length == 5
	case frameReset:
		return onStream && f.flags == 0 && f.length == 4
	case frameSettings:
		return f.stream == 0 && f.flags <= 1 && f.length%settingSize == 0 && f.length <= 20*settingSize
	case framePing:
		return f.stream == 0 && f.flags <= 1 && f.length == 8
	case frameGoAway:
		return f.stream == 0 && f.flags == 0 && f.length >= 8 && f.length < 1024
	case frameWindow:
		return f.stream < highStream && f.flags == 0 && f.length == 4
	}
	return false
}

// usualFrames reports whether data begins with usual frames as far as it goes. It also
// returns the first block of fields among them.
func usualFrames(data []byte) (block []byte, ok bool) {
	for len(data) >= headerSize {
		f := parseFrame(data)
		if ok = f.usual(); !ok {
			return nil, false
		}
		end := headerSize + f.length
		if start := headerSize + f.prefixSize(); block == nil && f.kind == frameHeaders && start < end && end <= len(data) {
			block = data[start:end]
		}
		data = data[min(end, len(data)):]
	}
	return block, ok
}

// Recognise tells HTTP/2 by the client's preface, by the server's settings, or in midstream by
// a block of fields that begins as a request's or a response's does.
func Recognise(o *app.Opening) (client packet.Side, ok bool) {
	for side := range packet.Side(2) {
		data := o.Bytes[side]
		if bytes.HasPrefix(data, []byte(preface[:len("PRI * HTTP/2")])) {
			return side, true
		}
		if len(data) < headerSize || data[0] != 0 {
			continue
		}
		if first := parseFrame(data); o.FromStart && first.kind == frameSettings && first.usual() && first.flags == 0 && side != o.Client {
			return o.Client, true
		}
		if block, _ := usualFrames(data); block != nil {
			// These are the static table's entries for methods and for statuses (RFC 7541, appendix A).
			switch first := block[0]; {
			case first == 0x82 || first == 0x83:
				return side, true
			case 0x88 <= first && first <= 0x8E:
				return side.Peer(), true
			}
		}
	}
	return 0, false
}
