package main

import (
	"slices"

	"weir/detectors/x86/internal/tree"
)

// The opcodes whose mnemonic depends on the final byte, and on all of the ModRM byte.
var (
	byLast = map[tree.Map][]byte{
		tree.Legacy + 1: {0x0f, 0xc2}, tree.Legacy + 3: {0x44},
		tree.VEX + 1: {0xc2}, tree.VEX + 3: {0x44},
		tree.EVEX + 1: {0xc2}, tree.EVEX + 3: {0x1e, 0x1f, 0x3e, 0x3f, 0x44, 0xc2},
		tree.XOP + 8: {0xcc, 0xcd, 0xce, 0xcf, 0xec, 0xed, 0xee, 0xef},
	}
	byRM = map[tree.Map][]byte{
		tree.Legacy:     {0xc6, 0xc7, 0xd8, 0xd9, 0xda, 0xdb, 0xdc, 0xdd, 0xde, 0xdf},
		tree.Legacy + 1: {0x01, 0x1e, 0xa6, 0xa7, 0xae}, tree.Legacy + 3: {0xf0},
	}
	// byReg lists the vector opcodes that ModRM.reg extends. Any legacy opcode may be such.
	byReg = map[tree.Map][]byte{
		tree.VEX + 1: {0x71, 0x72, 0x73, 0xae}, tree.VEX + 2: {0xf3},
		tree.EVEX + 1: {0x71, 0x72, 0x73}, tree.EVEX + 2: {0xc6, 0xc7},
		tree.XOP + 9: {0x01, 0x02, 0x12}, tree.XOP + 10: {0x12},
	}
	gathers = []byte{0x90, 0x91, 0x92, 0x93, 0xa0, 0xa1, 0xa2, 0xa3, 0xc6, 0xc7}
	// notOpcodes are the prefixes, and the escapes to other maps.
	notOpcodes = map[tree.Map][]byte{
		tree.Legacy:     {0x0f, 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3},
		tree.Legacy + 1: {0x38, 0x3a},
	}
)

// fields returns what is worth varying for an opcode, in the order in which its tree tests them.
func fields(m tree.Map, opcode byte) []tree.Field {
	encoding, _ := m.Split()
	legacy, base, last := encoding == tree.Legacy, m == tree.Legacy, slices.Contains(byLast[m], opcode)
	var all []tree.Field
	vary := func(f tree.Field, wanted bool) {
		if wanted {
			all = append(all, f)
		}
	}
	vary(tree.Reg, legacy && !last || slices.Contains(byReg[m], opcode))
	vary(tree.Register, !last)
	vary(tree.RM, slices.Contains(byRM[m], opcode))
	vary(tree.Prefix, true)
	vary(tree.Long, true)
	vary(tree.W, true)
	vary(tree.L, !legacy)
	vary(tree.B, base && opcode == 0x90)
	vary(tree.Address, base && (opcode == 0xe3 || opcode&^3 == 0xa0))
	vary(tree.Wait, base && opcode&^7 == 0xd8)
	vary(tree.Last, last)
	return all
}

// encode returns the start of an instruction, or nil if there is no such encoding.
func encode(m tree.Map, opcode byte, c tree.Context) []byte {
	encoding, number := m.Split()
	prefix, w, l := tree.Prefix.Of(c), tree.W.Of(c), tree.L.Of(c)
	gather := encoding != tree.Legacy && number == 2 && slices.Contains(gathers, opcode)
	reg, rm, mod := tree.Reg.Of(c), tree.RM.Of(c), 3*tree.Register.Of(c)
	if encoding != tree.Legacy && !slices.Contains(byReg[m], opcode) {
		reg, rm = 1, 2 // some vector instructions refuse to name a register twice
	}
	var code []byte
	switch encoding {
	case tree.Legacy:
		if code = legacyPrefixes(m, opcode, c); code == nil {
			return nil
		}
	case tree.VEX:
		code = []byte{0xc4, 0xe0 | number, w<<7 | 0x78 | l<<2 | prefix}
	case tree.XOP:
		code = []byte{0x8f, 0xe0 | number, w<<7 | 0x78 | l<<2 | prefix}
	case tree.EVEX:
		code = []byte{0x62, 0xf0 | number, w<<7 | 0x7c | prefix, l<<6 | 0x08}
		if gather {
			code[3] |= 1 // they need a mask
		}
	}
	switch {
	case gather && mod == 0:
		return append(code, opcode, reg<<3|4, 0x18)
	case slices.Contains(byLast[m], opcode):
		return append(code, opcode, reg<<3|rm, tree.Last.Of(c))
	}
	return append(code, opcode, mod<<6|reg<<3|rm)
}

func legacyPrefixes(m tree.Map, opcode byte, c tree.Context) []byte {
	long, rex := tree.Long.Of(c) == 1, tree.W.Of(c)<<3|tree.B.Of(c)
	if slices.Contains(notOpcodes[m], opcode) || rex != 0 && !long {
		return nil
	}
	if m == tree.Legacy {
		vector := opcode == 0x62 || opcode == 0xc4 || opcode == 0xc5
		if long && opcode>>4 == 4 || vector && (long || tree.Register.Of(c) == 1) {
			return nil
		}
	}
	code := []byte{}
	add := func(wanted bool, b ...byte) {
		if wanted {
			code = append(code, b...)
		}
	}
	add(tree.Wait.Of(c) == 1, 0x9b)
	add(tree.Address.Of(c) == 1, 0x67)
	add(tree.Prefix.Of(c) != 0, []byte{0, 0x66, 0xf3, 0xf2}[tree.Prefix.Of(c)])
	add(rex != 0, 0x40|rex)
	add(true, [][]byte{nil, {0x0f}, {0x0f, 0x38}, {0x0f, 0x3a}}[m]...)
	return code
}
