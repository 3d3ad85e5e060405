package x86

import "weir/detectors/x86/internal/tree"

// What follows each opcode, sixteen opcodes a row:
//
//	.  nothing           m  ModRM                  c  ModRM that always names a register
//	b  a byte            B  ModRM and a byte       t  ModRM, and a byte if it is TEST
//	z  2 or 4 bytes      Z  ModRM and 2 or 4       T  ModRM, and 2 or 4 bytes if it is TEST
//	v  2, 4 or 8 bytes   D  ModRM and 4 bytes      x  ModRM, and 2 bytes after a prefix
//	w  2 bytes           a  an address             r  a branch distance of a byte
//	e  3 bytes           f  a far pointer          R  a branch distance of 2 or 4 bytes
const (
	baseLayouts = "" +
		"mmmmbz..mmmmbz.." +
		"mmmmbz..mmmmbz.." +
		"mmmmbz..mmmmbz.." +
		"mmmmbz..mmmmbz.." +
		"................" +
		"................" +
		"..mm....zZbB...." +
		"rrrrrrrrrrrrrrrr" +
		"BZBBmmmmmmmmmmmm" +
		"..........f....." +
		"aaaa....bz......" +
		"bbbbbbbbvvvvvvvv" +
		"BBw.mmBZe.w..b.." +
		"mmmmbb..mmmmmmmm" +
		"rrrrbbbbRRfr...." +
		"......tT......mm"
	escapedLayouts = "" +
		"mmmm.........m.B" +
		"mmmmmmmmmmmmmmmm" +
		"cccc....mmmmmmmm" +
		"................" +
		"mmmmmmmmmmmmmmmm" +
		"mmmmmmmmmmmmmmmm" +
		"mmmmmmmmmmmmmmmm" +
		"BBBBmmm.xmmmmmmm" +
		"RRRRRRRRRRRRRRRR" +
		"mmmmmmmmmmmmmmmm" +
		"...mBmmm...mBmmm" +
		"mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" +
		"mmmmmmmmmmmmmmmm" +
		"mmmmmmmmmmmmmmmm" +
		"mmmmmmmmmmmmmmmm"
)

// layoutOf returns a letter of the tables above.
func layoutOf(m tree.Map, opcode byte) byte {
	switch m {
	case tree.Legacy:
		return baseLayouts[opcode]
	case tree.Legacy + 1:
		return escapedLayouts[opcode]
	case tree.VEX + 1, tree.EVEX + 1:
		if layout := escapedLayouts[opcode]; layout == 'B' || layout == '.' {
			return layout
		}
	case tree.Legacy + 3, tree.VEX + 3, tree.EVEX + 3, tree.XOP + 8:
		return 'B'
	case tree.XOP + 10:
		return 'D'
	}
	return 'm'
}

// operandSize returns the length of a ModRM byte with the SIB byte and displacement that it calls for.
func operandSize(modrm, sib byte, address16 bool) int {
	mod, rm := modrm>>6, modrm&7
	switch {
	case mod == 3:
		return 1
	case address16 && mod == 0 && rm == 6:
		return 3
	case address16:
		return 1 + int(mod)
	}
	size := 1
	if rm == 4 {
		size, rm = 2, sib&7
	}
	if mod == 2 || mod == 0 && rm == 5 {
		return size + 4
	}
	return size + int(mod)
}
