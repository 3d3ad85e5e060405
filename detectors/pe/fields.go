package pe

import "bytes"

// fields reads little-endian integers in turn. Past the end it reads zeros, and says so in short.
type fields struct {
	rest  []byte
	short bool
}

func (r *fields) next(size int) uint64 {
	var b [8]byte
	n := copy(b[:size], r.rest)
	r.rest, r.short = r.rest[n:], r.short || n < size
	return le.Uint64(b[:])
}

func (r *fields) u16() uint16 { return uint16(r.next(2)) }

func (r *fields) u32() uint32 { return uint32(r.next(4)) }

// from returns what b has from offset on.
func from(b []byte, offset int) []byte { return b[min(offset, len(b)):] }

// upTo returns the first size bytes of b, or all that it has.
func upTo(b []byte, size int) []byte { return b[:min(size, len(b))] }

func allZero(b []byte) bool { return len(bytes.TrimLeft(b, "\x00")) == 0 }

// maxName bounds the names of libraries and functions.
const maxName = 512

// nameAt returns the text at rva, up to its terminating zero.
func (f *File) nameAt(rva uint32) []byte {
	name, _, _ := bytes.Cut(upTo(f.At(rva), maxName), []byte{0})
	return name
}

// alphabet is the set of bytes that a kind of name may hold.
type alphabet [256]bool

func alphanumericAnd(others string) *alphabet {
	var a alphabet
	for _, c := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" + others) {
		a[c] = true
	}
	return &a
}

func (a *alphabet) spells(name []byte) bool {
	for _, c := range name {
		if !a[c] {
			return false
		}
	}
	return true
}
