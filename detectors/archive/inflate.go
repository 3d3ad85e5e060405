package archive

import (
	"io"
	"sync"
)

const (
	maxDistance, maxMatch = 64 << 10, 3 + 0xffff
	// The window slides back to the start of its buffer at slideAt.
	slideAt = 256 << 10
	// A match is copied in steps, the last of which may overshoot.
	copyStep = 16
	// codesCost is how many bytes could be unpacked in the time that a block's codes take to set up.
	codesCost = 512
)

// Inflater reads raw deflate data. It is taken from a pool, to which Close returns it.
//
// It is faster than the libraries' since it has all of its input at hand, and it decodes little more than is read.
type Inflater struct {
	dialect *dialect
	spend   func(work int) bool
	input   bitReader
	err     error

	// The block in progress has stored bytes left, or else literals and distances are set.
	stored              int
	literals, distances *huffman
	last                bool
	dynamic             [2]huffman

	// out[:end] is the window, of which out[read:end] has not been read yet.
	read, end int
	out       [slideAt + maxMatch + copyStep]byte
}

var inflaters = sync.Pool{New: func() any { return new(Inflater) }}

// Inflate returns a reader of the deflate stream at the start of data. It fails with [io.ErrUnexpectedEOF] on damage.
// Blocks cost time even if they are empty. That is charged to spend, and fails with [TooLarge] if it refuses.
func Inflate(data []byte, spend func(work int) bool) *Inflater {
	return inflate(data, deflate(), spend)
}

func inflate(data []byte, d *dialect, spend func(work int) bool) *Inflater {
	f := inflaters.Get().(*Inflater)
	f.dialect, f.spend, f.input, f.err = d, spend, bitReader{data: data}, nil
	f.stored, f.literals, f.last, f.read, f.end = 0, nil, false, 0, 0
	return f
}

// Used returns how much of the data has been decoded.
func (f *Inflater) Used() int { return f.input.at - max(0, f.input.held)/8 }

// Close ends the use of f.
func (f *Inflater) Close() error {
	f.input.data, f.spend = nil, nil
	inflaters.Put(f)
	return nil
}

func (f *Inflater) Read(p []byte) (int, error) {
	if f.read == f.end && f.end >= slideAt {
		f.end = copy(f.out[:], f.out[f.end-f.dialect.window:f.end])
		f.read = f.end
	}
	for goal := min(f.read+len(p), slideAt); f.end < goal && f.err == nil; {
		sound := true
		switch {
		case f.stored > 0:
			sound = f.copyStored(goal)
		case f.literals != nil:
			sound = f.decode(goal)
		case f.last:
			f.err = io.EOF
		default:
			sound = f.beginBlock()
		}
		if !sound {
			f.err = io.ErrUnexpectedEOF
		}
	}
	if f.read == f.end {
		return 0, f.err
	}
	n := copy(p, f.out[f.read:f.end])
	f.read += n
	return n, nil
}

// bitReader has the next held bits of data in bits. held is negative once more were taken than there are.
type bitReader struct {
	data     []byte
	at, held int
	bits     uint64
}

// fill makes held at least 56, if there is that much.
func (r *bitReader) fill() {
	for ; r.held < 56 && r.at < len(r.data); r.at, r.held = r.at+1, r.held+8 {
		r.bits |= uint64(r.data[r.at]) << (r.held & 63)
	}
}

func (r *bitReader) take(n int) int {
	if r.held < n {
		r.fill()
	}
	value := int(r.bits) & (1<<n - 1)
	r.bits, r.held = r.bits>>n, r.held-n
	return value
}

func (f *Inflater) beginBlock() (sound bool) {
	const stored, fixed, dynamic = 0, 1, 2
	r := &f.input
	f.last = r.take(1) == 1
	switch r.take(2) {
	case stored:
		r.take(r.held & 7)
		f.stored = r.take(16)
		if r.take(16) != f.stored^0xffff || r.held < 0 {
			return false
		}
		*r = bitReader{data: r.data, at: f.Used()}
		return true
	case fixed:
		f.literals, f.distances = &f.dialect.fixedLiterals, &f.dialect.fixedDistances
		return r.held >= 0
	case dynamic:
		if !f.spend(codesCost) {
			f.err = TooLarge
			return true
		}
		f.literals, f.distances = &f.dynamic[0], &f.dynamic[1]
		return f.readCodes() && r.held >= 0
	}
	return false
}

func (f *Inflater) copyStored(goal int) (sound bool) {
	n := copy(f.out[f.end:min(goal, f.end+f.stored)], f.input.data[f.input.at:])
	f.end, f.stored, f.input.at = f.end+n, f.stored-n, f.input.at+n
	return n > 0
}

// readCodes follows RFC 1951, section 3.2.7.
func (f *Inflater) readCodes() (sound bool) {
	const repeat, fewZeros, manyZeros = 16, 17, 18
	r := &f.input
	literals := 257 + r.take(5)
	count := literals + 1 + r.take(5)
	var ofLengths [manyZeros + 1]byte
	for _, i := range []byte{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}[:4+r.take(4)] {
		ofLengths[i] = byte(r.take(3))
	}
	if !f.literals.set(ofLengths[:], f.dialect.literals) {
		return false
	}
	lengths := make([]byte, 0, literalCount+distanceCount)
	for len(lengths) < count {
		if r.held < quickBits {
			r.fill()
		}
		s := f.literals.quick[r.bits&quickMask]
		r.take(s.length())
		length, times := byte(0), 1
		switch {
		case s == 0 || s.value() == repeat && len(lengths) == 0:
			return false
		case s.value() == repeat:
			length, times = lengths[len(lengths)-1], 3+r.take(2)
		case s.value() == fewZeros:
			times = 3 + r.take(3)
		case s.value() == manyZeros:
			times = 11 + r.take(7)
		default:
			length = byte(s.value())
		}
		for range min(times, count-len(lengths)) {
			lengths = append(lengths, length)
		}
	}
	return f.literals.set(lengths[:literals], f.dialect.literals) && f.distances.set(lengths[literals:], f.dialect.distances)
}

// decode goes on to the end of the block, or until the window reaches goal.
func (f *Inflater) decode(goal int) (sound bool) {
	for f.end < goal && f.literals != nil {
		if f.decodeQuickly(goal); f.end < goal && !f.decodeOne() {
			return false
		}
	}
	return true
}

// decodeOne takes a literal, a match or the end of the block.
func (f *Inflater) decodeOne() (sound bool) {
	s, value := f.input.symbol(f.literals)
	switch {
	case f.input.held < 0:
		return false
	case s&isLiteral != 0:
		f.out[f.end] = byte(value)
		f.end++
		return true
	case s&isEnd != 0:
		f.literals = nil
		return true
	}
	far, distance := f.input.symbol(f.distances)
	if s&far&isNumber == 0 || f.input.held < 0 || distance > f.end {
		return false
	}
	for from, stop := f.end-distance, f.end+value; f.end < stop; {
		f.end += copy(f.out[f.end:stop], f.out[from:f.end])
	}
	return true
}

// symbol also returns its value with the extra bits.
func (r *bitReader) symbol(h *huffman) (_ symbol, value int) {
	r.fill()
	s := h.quick[r.bits&quickMask]
	if s == 0 {
		s = h.search(r.bits)
	}
	r.take(s.length())
	return s, s.value() + r.take(s.extra())
}

// decodeQuickly is decodeOne for as long as codes are short, matches are plain and the input's end is far.
// It calls nothing, so that its variables stay in registers.
func (f *Inflater) decodeQuickly(goal int) {
	literals, distances, out := &f.literals.quick, &f.distances.quick, &f.out
	data, at, bits, held, end := f.input.data, f.input.at, f.input.bits, f.input.held, f.end
	for end < goal && at+8 <= len(data) {
		bits |= le.Uint64(data[at:at+8]) << (held & 63)
		at, held = at+(63-held)>>3, held|56
		s := literals[bits&quickMask]
		if s&isLiteral != 0 {
			for {
				out[end], bits, held = byte(s>>16), bits>>s.length(), held-s.length()
				end++
				if s = literals[bits&quickMask]; s&isLiteral == 0 || held < quickBits {
					break
				}
			}
			continue
		}
		rest := bits >> s.length()
		length := s.value() + int(rest)&(1<<s.extra()-1)
		rest >>= s.extra()
		far := distances[rest&quickMask]
		rest >>= far.length()
		distance := far.value() + int(rest)&(1<<far.extra()-1)
		if s&far&isNumber == 0 || distance > end || distance < copyStep && length > 2*copyStep {
			break
		}
		bits, held = rest>>far.extra(), held-s.length()-s.extra()-far.length()-far.extra()
		stop := end + length
		if distance < copyStep {
			for ; end < stop; end++ {
				out[end] = out[end-distance]
			}
		}
		for ; end < stop; end += copyStep {
			*(*[copyStep]byte)(out[end : end+copyStep]) = [copyStep]byte(out[end-distance : end-distance+copyStep])
		}
		end = stop
	}
	f.input.at, f.input.bits, f.input.held, f.end = at, bits, held, end
}
