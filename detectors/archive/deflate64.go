package archive

import (
	"bytes"
	"io"
)

// inflater64 reads Deflate64, which Windows writes for large files and every common unzipper reads.
// It is deflate (RFC 1951) with a window of 64 KiB, two more distance codes, and 16 extra bits for the last length code.
type inflater64 struct {
	from *bytes.Reader
	bits uint32
	held uint
	err  error

	// out is the window, followed by what has not been read yet.
	out    []byte
	unread int

	inBlock, last       bool
	literals, distances huffman
}

const window64 = 64 << 10

// huffman is a canonical code: how many codes have each length, and the symbols in the order of their codes.
type huffman struct {
	counts  [16]int
	symbols []int
}

func (h *huffman) set(lengths []byte) {
	h.counts, h.symbols = [16]int{}, h.symbols[:0]
	for length := byte(1); length < 16; length++ {
		for symbol, l := range lengths {
			if l == length {
				h.counts[length]++
				h.symbols = append(h.symbols, symbol)
			}
		}
	}
}

func (f *inflater64) Read(p []byte) (int, error) {
	if f.unread == 0 && len(f.out) > 4*window64 {
		f.out = f.out[:copy(f.out, f.out[len(f.out)-window64:])]
	}
	for f.unread < min(len(p), window64) && f.err == nil {
		before := len(f.out)
		switch {
		case f.inBlock:
			f.decodeSymbol()
		case f.last:
			f.err = io.EOF
		default:
			f.beginBlock()
		}
		f.unread += len(f.out) - before
	}
	if f.unread == 0 {
		return 0, f.err
	}
	n := copy(p, f.out[len(f.out)-f.unread:])
	f.unread -= n
	return n, nil
}

func (f *inflater64) take(n int) int {
	for f.held < uint(n) {
		c, err := f.from.ReadByte()
		if err != nil {
			f.err = Damaged
		}
		f.bits |= uint32(c) << f.held
		f.held += 8
	}
	value := f.bits & (1<<n - 1)
	f.bits >>= n
	f.held -= uint(n)
	return int(value)
}

func (f *inflater64) symbol(h *huffman) int {
	code, index := 0, 0
	for _, count := range h.counts[1:] {
		if code = code<<1 | f.take(1); code < count {
			return h.symbols[index+code]
		}
		code, index = code-count, index+count
	}
	f.err = Damaged
	return 0
}

var fixedLengths = bytes.Join([][]byte{
	bytes.Repeat([]byte{8}, 144), bytes.Repeat([]byte{9}, 112), bytes.Repeat([]byte{7}, 24), bytes.Repeat([]byte{8}, 8),
	bytes.Repeat([]byte{5}, 32),
}, nil)

func (f *inflater64) beginBlock() {
	f.last = f.take(1) == 1
	lengths, literals := fixedLengths, 288
	switch f.take(2) {
	case 0:
		f.take(int(f.held))
		size := f.take(16)
		for f.take(16); size > 0 && f.from.Len() > 0; size-- {
			f.out = append(f.out, byte(f.take(8)))
		}
		if size > 0 {
			f.err = Damaged
		}
		return
	case 2:
		literals = f.take(5) + 257
		lengths = f.readLengths(literals + f.take(5) + 1)
	case 3:
		f.err = Damaged
	}
	if f.inBlock = f.err == nil; f.inBlock {
		f.literals.set(lengths[:literals])
		f.distances.set(lengths[literals:])
	}
}

func (f *inflater64) readLengths(count int) []byte {
	var ofCode [19]byte
	for _, symbol := range []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}[:f.take(4)+4] {
		ofCode[symbol] = byte(f.take(3))
	}
	f.literals.set(ofCode[:])
	var lengths []byte
	for len(lengths) < count && f.err == nil {
		length, repeats := byte(0), 1
		switch symbol := f.symbol(&f.literals); {
		case symbol < 16:
			length = byte(symbol)
		case symbol == 17:
			repeats = 3 + f.take(3)
		case symbol == 18:
			repeats = 11 + f.take(7)
		case len(lengths) > 0:
			length, repeats = lengths[len(lengths)-1], 3+f.take(2)
		default:
			f.err = Damaged
		}
		for range min(repeats, count-len(lengths)) {
			lengths = append(lengths, length)
		}
	}
	return lengths
}

func (f *inflater64) decodeSymbol() {
	const endOfBlock, longest = 256, 285
	symbol := f.symbol(&f.literals)
	length := 3
	switch {
	case f.err != nil:
		return
	case symbol < endOfBlock:
		f.out = append(f.out, byte(symbol))
		return
	case symbol == endOfBlock:
		f.inBlock = false
		return
	case symbol < longest:
		length += f.extend(symbol-endOfBlock-1, 2)
	default:
		length += f.take(16)
	}
	distance := 1 + f.extend(f.symbol(&f.distances), 1)
	if f.err != nil || symbol > longest || distance > len(f.out) {
		f.err = Damaged
		return
	}
	for range length {
		f.out = append(f.out, f.out[len(f.out)-distance])
	}
}

// extend reads the extra bits of a length or distance code. There is one more of them for every 1<<shift codes.
func (f *inflater64) extend(code, shift int) int {
	extra := code>>shift - 1
	if extra <= 0 {
		return code
	}
	return (1<<shift+code&(1<<shift-1))<<extra + f.take(extra)
}
