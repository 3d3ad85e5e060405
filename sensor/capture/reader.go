// Package capture reads pcap and pcapng files.
//
// Frames are parsed in place in large blocks, so that no packet is copied or allocated.
package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"weir/reassembly/packet"
)

// maxRecord is far above the largest offloaded frame, 512 KiB.
const maxRecord = 16 << 20

// maxFrames bounds a block of tiny frames, each of which takes more memory decoded than it does in the file.
const maxFrames = 2048

var (
	// ErrNotCapture means that the input is neither pcap nor pcapng.
	ErrNotCapture = errors.New("not a pcap or pcapng capture")
	// ErrCutShort means that the input ends inside a record.
	ErrCutShort = errors.New("capture is cut short")
	// ErrDamaged means that a record makes no sense, so that the next cannot be found.
	ErrDamaged = errors.New("capture is damaged")
)

// format parses the records of one file format.
type format interface {
	// next returns the size of the record that data begins with. If that is more than
	// len(data), it is how much is needed to go on. Otherwise the record is consumed,
	// and isFrame says whether it filled frame.
	next(data []byte, frame *packet.Frame) (size int, isFrame bool, err error)
}

// Reader reads one capture.
type Reader struct {
	// OnSecrets, if set, is lent each TLS key log that the capture holds, and told how many of the block's frames precede it.
	OnSecrets func(text []byte, framesBefore int)

	input io.Reader
	// prompt is set for a pipe, whose frames must not wait for a block to fill.
	prompt bool
	format format
	// carried is what the previous block held beyond its last frame.
	carried []byte
	frames  []packet.Frame
	err     error
	close   func()
}

func newReader(input io.Reader, magic []byte) (*Reader, error) {
	r := &Reader{input: input, carried: magic}
	if string(magic) == sectionMagic {
		r.format = &pcapng{secrets: func(text []byte) {
			if r.OnSecrets != nil {
				r.OnSecrets(text, len(r.frames))
			}
		}}
	} else if classic, ok := newPcap(magic); ok {
		r.format = classic
	} else {
		return nil, ErrNotCapture
	}
	return r, nil
}

// ReadBlock fills block, and returns the frames in it. They are valid until the next call, and
// their data until block is reused. With the last frames it returns io.EOF, or what stopped it.
func (r *Reader) ReadBlock(block []byte) ([]packet.Frame, error) {
	r.frames = r.frames[:0]
	err := r.parse(block)
	return r.frames, err
}

func (r *Reader) parse(block []byte) error {
	data := block[:0]
	data = append(data, r.carried...)
	for consumed := false; ; {
		r.frames = slices.Grow(r.frames, 1)
		longer := r.frames[:len(r.frames)+1]
		size, isFrame, err := r.format.next(data, &longer[len(r.frames)])
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		case size > maxRecord:
			return fmt.Errorf("%w: a record of %d bytes is over the limit of %d", ErrDamaged, size, maxRecord)
		case size <= len(data):
			if data, consumed = data[size:], true; isFrame {
				r.frames = r.frames[:len(longer)]
			}
			if len(r.frames) == maxFrames {
				r.carried = append(r.carried[:0], data...)
				return nil
			}
		case r.err != nil:
			return r.ending(len(data))
		case consumed:
			r.carried = append(r.carried[:0], data...)
			return nil
		default:
			data = r.fill(slices.Grow(data, size-len(data)), size)
		}
	}
}

// ending explains the input's error, given the bytes left over.
func (r *Reader) ending(leftOver int) error {
	_, unreadable := errors.AsType[*fs.PathError](r.err)
	switch {
	case errors.Is(r.err, io.ErrUnexpectedEOF) || errors.Is(r.err, io.EOF) && leftOver > 0:
		return ErrCutShort
	case unreadable || errors.Is(r.err, io.EOF) || errors.Is(r.err, context.Canceled):
		return r.err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, r.err) // the decompressor's complaint
}

// fill reads until data is full or, from a pipe, until it holds the needed bytes.
func (r *Reader) fill(data []byte, needed int) []byte {
	if !r.prompt {
		needed = cap(data)
	}
	for len(data) < needed && r.err == nil {
		var n int
		n, r.err = r.input.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
	}
	return data
}

// Close releases the input.
func (r *Reader) Close() { r.close() }
