// Package x86 finds the length and mnemonic of x86 and x86-64 instructions, x87, SSE,
// AVX, AVX-512 and XOP among them. It decodes no operands but branch distances.
//
// Names and boundaries follow GNU objdump: prefixes are part of the instruction and not
// of its name, and FWAIT joins the x87 instruction after it.
package x86

import (
	"encoding/binary"
	"sync"

	"weir/detectors/x86/internal/tree"
)

// MaxLen is the length of the longest instruction.
const MaxLen = 15

// A window holds enough bytes to reach any instruction's SIB byte without a check.
type window [32]byte

// Inst is a decoded instruction.
type Inst struct {
	Op  Op
	Len uint8
	// Branches is set for a direct jump or call. It goes to Distance bytes after the instruction's end.
	Branches bool
	Distance int32
}

// Decoder decodes the instructions of one processor mode. It is safe for concurrent use.
type Decoder struct {
	*table
	long bool
	// rexNibble is the high half of a REX prefix, or in 32-bit code that of no byte.
	rexNibble byte
	// shortcuts is indexed by REX.W, then by the opcode and the byte after it.
	shortcuts [2][1 << 16]shortcut
}

var (
	le        = binary.LittleEndian
	decoder32 = sync.OnceValue(func() *Decoder { return newDecoder(false, 0xff) })
	decoder64 = sync.OnceValue(func() *Decoder { return newDecoder(true, 4) })
)

func newDecoder(long bool, rexNibble byte) *Decoder {
	d := &Decoder{table: theTable(), long: long, rexNibble: rexNibble}
	d.learnShortcuts()
	return d
}

// DecoderFor returns the decoder for 64-bit code if long is set, and else for 32-bit code.
// The first call for each takes a few milliseconds.
func DecoderFor(long bool) *Decoder {
	if long {
		return decoder64()
	}
	return decoder32()
}

// Decode returns the instruction at the start of code, which must not be empty. Its length
// is from 1 to len(code). Bytes that are no instruction, or one cut short, are Invalid.
func (d *Decoder) Decode(code []byte) Inst {
	if len(code) >= len(window{}) {
		return d.decode((*window)(code))
	}
	var padded window
	copy(padded[:], code)
	if inst := d.decode(&padded); int(inst.Len) <= len(code) {
		return inst
	}
	return Inst{Len: 1}
}

// A head is an instruction up to its opcode.
type head struct {
	tree.Context
	opcodeMap tree.Map
	// at is the position of the opcode.
	at int
	// short is set by the operand-size prefix.
	short bool
}

func (d *Decoder) decodeFully(w *window) Inst {
	h, ok := d.prefixes(w)
	if !ok {
		return Inst{Len: uint8(h.at)}
	}
	d.escape(w, &h)
	opcode, modrm := w[h.at], w[h.at+1]
	layout := layoutOf(h.opcodeMap, opcode)
	end := h.at + 1
	h.Context |= tree.Context(modrm & 0x3f)
	if modrm >= 0xc0 {
		h.Context |= 1 << tree.RegisterShift
	}
	switch layout {
	case 'm', 'B', 'Z', 'D', 't', 'T', 'x':
		end += operandSize(modrm, w[h.at+2], !d.long && tree.Address.Of(h.Context) == 1)
	}
	immediate := d.immediateSize(layout, &h)
	if end += immediate; end > MaxLen {
		return Inst{Len: uint8(min(h.at+1, MaxLen))}
	}
	inst := Inst{Op: d.find(h.opcodeMap, opcode, h.Context|tree.Context(w[end-1])<<tree.LastShift), Len: uint8(end)}
	switch {
	case inst.Op == Invalid && (h.opcodeMap != tree.Legacy || !isX87(opcode)):
		inst.Len = uint8(h.at + 1)
	case layout == 'r':
		inst.Branches, inst.Distance = true, int32(int8(modrm))
	case layout == 'R' && immediate == 4:
		inst.Branches, inst.Distance = true, int32(le.Uint32(w[end-4:]))
	}
	return inst
}

func isX87(opcode byte) bool { return opcode&^7 == 0xd8 }

// prefixes reads the legacy and REX prefixes. It fails on too many, and on any after REX.
func (d *Decoder) prefixes(w *window) (h head, ok bool) {
	var mandatory tree.Context
	for ; isPrefix[w[h.at]]; h.at++ {
		switch w[h.at] {
		case 0x66:
			h.short, mandatory = true, max(mandatory, 1)
		case 0xf3:
			mandatory = 2
		case 0xf2:
			mandatory = 3
		case 0x67:
			h.Context |= 1 << tree.AddressShift
		}
		if h.at == MaxLen-2 {
			return head{at: h.at + 1}, false
		}
	}
	h.Context |= mandatory << tree.PrefixShift
	if w[h.at] == 0x9b && isX87(w[h.at+1]) {
		h.Context |= 1 << tree.WaitShift
		h.at++
	}
	if !d.long {
		return h, true
	}
	h.Context |= 1 << tree.LongShift
	if rex := w[h.at]; rex>>4 == 4 {
		h.Context |= tree.Context(rex>>3&1)<<tree.WShift | tree.Context(rex&1)<<tree.BShift
		h.at++
		return h, !isPrefix[w[h.at]] && w[h.at]>>4 != 4 && w[h.at] != 0x9b
	}
	return h, true
}

var isPrefix = [256]bool{
	0x26: true, 0x2e: true, 0x36: true, 0x3e: true, 0x64: true, 0x65: true,
	0x66: true, 0x67: true, 0xf0: true, 0xf2: true, 0xf3: true,
}

// escape moves past the bytes that select an opcode map.
func (d *Decoder) escape(w *window, h *head) {
	first, second, third := w[h.at], w[h.at+1], w[h.at+2]
	// In 32-bit code the vector prefixes are BOUND, LES and LDS, which cannot name a register.
	vector := d.long || second >= 0xc0
	switch {
	case first == 0x0f && second == 0x38:
		h.opcodeMap, h.at = tree.Legacy+2, h.at+2
	case first == 0x0f && second == 0x3a:
		h.opcodeMap, h.at = tree.Legacy+3, h.at+2
	case first == 0x0f:
		h.opcodeMap, h.at = tree.Legacy+1, h.at+1
	case first == 0xc5 && vector:
		h.vector(tree.VEX+1, 2, second&0x7f, second&4 != 0)
	case first == 0xc4 && vector && second&0x1f <= 3:
		h.vector(tree.VEX+tree.Map(second&3), 3, third, third&4 != 0)
	case first == 0x8f && second&0x1f >= 8 && second&0x1f <= 10:
		h.vector(tree.XOP+tree.Map(second&15), 3, third, third&4 != 0)
	case first == 0x62 && vector && second&8 == 0 && third&4 != 0:
		// Embedded rounding takes the place of the length, and implies the longest.
		fourth := w[h.at+3]
		h.vector(tree.EVEX+tree.Map(second&7), 4, third, fourth&0x60 != 0 || fourth&0x10 != 0 && w[h.at+5] >= 0xc0)
	case vector && (first == 0xc4 || first == 0x62):
		h.opcodeMap = tree.VEX // map 0, where nothing is valid
	}
}

// vector reads a prefix of the given size, in which the byte wpp holds W and the implied legacy prefix.
func (h *head) vector(m tree.Map, size int, wpp byte, wide bool) {
	h.opcodeMap, h.at = m, h.at+size
	h.Context &^= 3<<tree.PrefixShift | 1<<tree.WShift
	h.Context |= tree.Context(wpp&3)<<tree.PrefixShift | tree.Context(wpp>>7)<<tree.WShift
	if wide {
		h.Context |= 1 << tree.LShift
	}
}

func (d *Decoder) immediateSize(layout byte, h *head) int {
	wide, test := tree.W.Of(h.Context) == 1, tree.Reg.Of(h.Context) < 2
	word := 4
	if h.short && !wide {
		word = 2
	}
	switch {
	case layout == 'b', layout == 'B', layout == 'r', layout == 'c', layout == 't' && test:
		return 1
	case layout == 'v' && wide:
		return 8
	case layout == 'z', layout == 'Z', layout == 'R', layout == 'v', layout == 'T' && test:
		return word
	case layout == 'w', layout == 'x' && tree.Prefix.Of(h.Context) != 0:
		return 2
	case layout == 'e':
		return 3
	case layout == 'D':
		return 4
	case layout == 'f':
		return word + 2
	case layout == 'a' && d.long:
		return 8 >> tree.Address.Of(h.Context)
	case layout == 'a':
		return 4 >> tree.Address.Of(h.Context)
	}
	return 0
}
