package smb

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"weir/reassembly/event"
)

// wire is part of a message. Whatever lies outside it reads as zero or as empty.
type wire []byte

func (w wire) from(at int) wire { return w[min(at, len(w)):] }

func (w wire) slice(at, size int) wire {
	w = w.from(at)
	return w[:min(size, len(w))]
}

func (w wire) u8(at int) int {
	if at >= len(w) {
		return 0
	}
	return int(w[at])
}

func (w wire) u16(at int) int {
	if at+2 > len(w) {
		return 0
	}
	return int(binary.LittleEndian.Uint16(w[at:]))
}

func (w wire) u32(at int) uint32 {
	if at+4 > len(w) {
		return 0
	}
	return binary.LittleEndian.Uint32(w[at:])
}

func (w wire) u64(at int) uint64 { return uint64(w.u32(at)) | uint64(w.u32(at+4))<<32 }

// length reads a size within a message, which cannot be larger than a message.
func (w wire) length(at int) int { return int(min(w.u32(at), 1<<24)) }

// offset reads a position in a file, and leaves room to add a length to it.
func (w wire) offset(at int) int64 { return int64(min(w.u64(at), 1<<62)) }

// time reads a FILETIME as seconds since 1970, or 0 if it is earlier.
func (w wire) time(at int) int64 {
	const ticksPerSecond, secondsBefore1970 = 1e7, 11644473600
	return max(int64(w.u64(at)/ticksPerSecond)-secondsBefore1970, 0)
}

// text reads a string up to its terminator, if it has one.
func (w wire) text(wide bool) string {
	if !wide {
		text, _, _ := bytes.Cut(w, []byte{0})
		return string(text)
	}
	text := make([]byte, 0, 128)
	for i := 0; w.u16(i) != 0; i += 2 {
		r := rune(w.u16(i))
		if utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, rune(w.u16(i+2))); r != utf8.RuneError {
				i += 2
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return string(text)
}

// findNTLM returns the names in an AUTHENTICATE message (MS-NLMP 2.2.1.3), however that is wrapped.
func findNTLM(w wire) *event.NTLM {
	const domain, user, host, flags, unicode = 28, 36, 44, 60, 1
	at := bytes.Index(w, []byte("NTLMSSP\x00\x03\x00\x00\x00"))
	if at < 0 {
		return nil
	}
	w = w[at:]
	name := func(field int) string { return w.slice(w.length(field+4), w.u16(field)).text(w.u8(flags)&unicode != 0) }
	return &event.NTLM{Domain: name(domain), User: name(user), Host: name(host)}
}
