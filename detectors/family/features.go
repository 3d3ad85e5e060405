package family

import (
	"slices"

	"weir/detectors/opcode"
	"weir/detectors/pe"
)

// Features is the version of Vector.
const Features = opcode.Features + " family/1"

// maxContent is how many bytes of a file's sections are counted.
const maxContent = 16 << 20

// sectionNames are those of the training table's segments that its disassembler neither invented nor left unloaded.
var sectionNames = [...]string{".text", ".Pav", ".data", ".bss", ".rdata"}

// layoutColumns counts the columns that follow the vocabulary's.
const layoutColumns = 3 + len(sectionNames)

// Vector returns the model's input: the vocabulary's columns, the number of instructions that it kept,
// the sections' bytes with and without content, and for each of some names whether a section has it.
//
// The vocabulary's byte n-grams are of all sections, not of the instructions, so this overwrites l.Code.
func Vector(v *opcode.Vocabulary, f *pe.File, l *opcode.Listing) []float32 {
	var filled, empty int
	var named [len(sectionNames)]float32
	l.Code = l.Code[:0]
	for i := range f.Sections {
		s := &f.Sections[i]
		filled, empty = filled+len(s.Data), empty+max(0, int(s.VirtualSize)-len(s.Data))
		l.Code = append(l.Code, s.Data[:min(len(s.Data), min(maxContent, len(f.Data))-len(l.Code))]...)
		if at := slices.Index(sectionNames[:], s.Name); at >= 0 {
			named[at] = 1
		}
	}
	x := v.Vector(l)
	return append(append(x, float32(len(l.Ops)), float32(filled), float32(empty)), named[:]...)
}
