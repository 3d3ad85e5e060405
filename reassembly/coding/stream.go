package coding

import (
	"io"
	"iter"
)

// Stream decodes a body while it arrives. That ties up a decompressor, so it is for bodies that are
// too long to collect. It must be closed.
type Stream struct {
	decoder Decoder
	stack   Stack
	// pending is lent by Write, until the decoder asks for more.
	pending  []byte
	received int64

	// The decoders pull their input, so they run as a coroutine.
	resume  func() (struct{}, bool)
	stop    func()
	written int64
	err     error
}

// NewStream begins a body of at least size bytes. It writes to out only within Write and Close.
func NewStream(stack Stack, size int64, out io.Writer) *Stream {
	s := &Stream{stack: stack}
	s.resume, s.stop = iter.Pull(func(yield func(struct{}) bool) {
		s.written, s.err = s.decoder.Decode(stack, streamInput{s, yield}, size, out)
	})
	return s
}

type streamInput struct {
	*Stream
	yield func(struct{}) bool
}

func (in streamInput) Read(p []byte) (int, error) {
	for len(in.pending) == 0 {
		if !in.yield(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(p, in.pending)
	in.pending, in.received = in.pending[n:], in.received+int64(n)
	in.decoder.allow(in.received)
	return n, nil
}

// Write takes the next coded bytes. It never fails, since Result reports that.
func (s *Stream) Write(coded []byte) (int, error) {
	s.pending = coded
	s.resume()
	s.pending = nil
	return len(coded), nil
}

// Close ends the body.
func (s *Stream) Close() { s.stop() }

// Result returns what [Decoder.Decode] would, once the content has ended or failed. Until then it returns zeros.
func (s *Stream) Result() (written int64, err error) { return s.written, s.err }

// Held returns the bytes of memory that the decompressors may take. A nil Stream takes none.
func (s *Stream) Held() (held int) {
	if s == nil {
		return 0
	}
	for _, k := range s.stack.layers[:s.stack.depth] {
		held += [...]int{kindGzip: 256 << 10, kindDeflate: 256 << 10, kindBrotli: 20 << 20, kindZstd: maxZstdWindow + 4<<20}[k]
	}
	return held
}
