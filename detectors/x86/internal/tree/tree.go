// Package tree defines what the decoder's table and its generator share: the opcode
// maps, and the parts of an encoding on which a mnemonic can depend.
package tree

// A Context holds the value of every Field for one instruction.
type Context uint32

// A Field is a part of an instruction's encoding.
type Field struct {
	Name        string
	Shift, Bits uint8
}

// The position of each field in a Context. The three lowest lie as in the ModRM byte.
const (
	RMShift       = 0
	RegShift      = 3
	RegisterShift = 6
	PrefixShift   = 7
	LShift        = 9
	WShift        = 10
	BShift        = 11
	AddressShift  = 12
	WaitShift     = 13
	LongShift     = 14
	LastShift     = 15
)

// The fields, by the names that the table uses.
var (
	RM       = Field{"rm", RMShift, 3}
	Reg      = Field{"reg", RegShift, 3}
	Register = Field{"direct", RegisterShift, 1} // ModRM names a register, not memory
	Prefix   = Field{"prefix", PrefixShift, 2}   // none, 66, F3 or F2
	L        = Field{"l", LShift, 1}             // the vector is wider than 128 bits
	W        = Field{"w", WShift, 1}
	B        = Field{"b", BShift, 1} // REX.B
	Address  = Field{"67", AddressShift, 1}
	Wait     = Field{"wait", WaitShift, 1} // FWAIT precedes an x87 instruction
	Long     = Field{"64", LongShift, 1}
	Last     = Field{"last", LastShift, 8} // the final byte: a predicate, or a 3DNow! opcode

	Fields = []Field{RM, Reg, Register, Prefix, L, W, B, Address, Wait, Long, Last}
)

// Of returns the field's value in c.
func (f Field) Of(c Context) byte { return byte(c >> f.Shift & (1<<f.Bits - 1)) }

// A Map is a table of 256 opcodes: an encoding, plus the map number that it gives.
type Map uint8

// The encodings. Legacy maps 1 to 3 are those of 0F, 0F 38 and 0F 3A.
const (
	Legacy Map = 0
	VEX    Map = 16
	EVEX   Map = 32
	XOP    Map = 48
)

// Maps names every map that has instructions.
var Maps = map[string]Map{
	"base": Legacy, "0f": Legacy + 1, "0f38": Legacy + 2, "0f3a": Legacy + 3,
	"vex1": VEX + 1, "vex2": VEX + 2, "vex3": VEX + 3,
	"evex1": EVEX + 1, "evex2": EVEX + 2, "evex3": EVEX + 3, "evex5": EVEX + 5, "evex6": EVEX + 6,
	"xop8": XOP + 8, "xop9": XOP + 9, "xop10": XOP + 10,
}

// Split returns the encoding and the map number.
func (m Map) Split() (encoding Map, number byte) { return m &^ 15, byte(m & 15) }
