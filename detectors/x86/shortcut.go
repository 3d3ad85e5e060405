package x86

import "slices"

// A shortcut is the answer for an instruction that its opcode and the next byte decide,
// as four in five are. Looking it up has no branch to mispredict.
type shortcut struct {
	op Op
	// size leaves out REX. It is 0 where the instruction needs a full decoding.
	size uint8
	kind uint8
}

const (
	// withSIB marks an instruction that is 4 bytes longer if its SIB byte names no base.
	withSIB = 1 << iota
	branches
	nearBranch
)

// undecided lists the escapes, FWAIT, and NOP, which REX.B makes an exchange.
var undecided = []byte{0x0f, 0x62, 0x8f, 0x90, 0x9b, 0xc4, 0xc5}

// learnShortcuts fills the table from the full decoding, so that the two cannot differ.
func (d *Decoder) learnShortcuts() {
	rexes := [][]byte{nil}
	if d.long {
		rexes = append(rexes, []byte{0x48})
	}
	for wide, rex := range rexes {
		for first := range 256 {
			opcode := byte(first)
			if isPrefix[opcode] || slices.Contains(undecided, opcode) || d.long && opcode>>4 == 4 {
				continue
			}
			var w window
			at := copy(w[:], rex)
			for next := range 256 {
				w[at], w[at+1] = opcode, byte(next)
				d.shortcuts[wide][first<<8|next] = d.shortcutFor(&w, at)
			}
		}
	}
}

func (d *Decoder) shortcutFor(w *window, at int) shortcut {
	w[at+2] = 0
	inst := d.decodeFully(w)
	s := shortcut{op: inst.Op, size: inst.Len - uint8(at)}
	switch {
	case inst.Branches && s.size == 2:
		s.kind = branches
	case inst.Branches:
		s.kind = branches | nearBranch
	case w[at+1]&0xc7 == 4:
		if w[at+2] = 5; d.decodeFully(w).Len != inst.Len {
			s.kind = withSIB
		}
	}
	return s
}

func (d *Decoder) decode(w *window) Inst {
	var at uint8
	if w[0]>>4 == d.rexNibble {
		at = 1
	}
	wide := w[0] >> 3 & at
	s := d.shortcuts[wide&1][uint16(w[at&1])<<8|uint16(w[at&1+1])]
	if s.size == 0 {
		return d.decodeFully(w)
	}
	var noBase uint8
	if w[at&1+2]&7 == 5 {
		noBase = withSIB
	}
	near := int32(le.Uint32(w[at&1+1:]))
	distance := int32(int8(near))
	if s.kind&nearBranch != 0 {
		distance = near
	}
	if s.kind&branches == 0 {
		distance = 0
	}
	return Inst{Op: s.op, Len: at + s.size + 4*(s.kind&noBase), Branches: s.kind&branches != 0, Distance: distance}
}
