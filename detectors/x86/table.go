package x86

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"weir/detectors/x86/internal/tree"
)

//go:generate go run ./internal/probe
//go:embed mnemonics.txt
var mnemonics string

// A node tests a field of the context, or with no mask is a leaf.
type node struct {
	// next is the index of the first child, or a leaf's Op.
	next        uint16
	shift, mask uint8
}

// A table is mnemonics.txt, ready for use.
type table struct {
	roots [64][256]node
	nodes []node
	names []string
	ops   map[string]Op
}

var theTable = sync.OnceValue(func() *table {
	t := &table{names: []string{Invalid: "(bad)"}, ops: map[string]Op{"(bad)": Invalid}}
	for line := range strings.Lines(mnemonics) {
		if words := strings.Fields(line); words[0] != "#" {
			opcode, _ := strconv.ParseUint(words[1], 16, 8)
			t.roots[tree.Maps[words[0]]][opcode], _ = t.parse(words[2:])
		}
	}
	return t
})

// parse reads one tree, and returns the words after it.
func (t *table) parse(words []string) (node, []string) {
	name, isTest := strings.CutSuffix(words[0], "[")
	words = words[1:]
	if !isTest {
		op, known := t.ops[name]
		if !known {
			op = Op(len(t.names))
			t.ops[name], t.names = op, append(t.names, name)
		}
		return node{next: uint16(op)}, words
	}
	cases := map[int]node{}
	for words[0] != "else:" {
		value, _ := strconv.Atoi(strings.TrimSuffix(words[0], ":"))
		cases[value], words = t.parse(words[1:])
	}
	otherwise, words := t.parse(words[1:])
	field := tree.Fields[slices.IndexFunc(tree.Fields, func(f tree.Field) bool { return f.Name == name })]
	first := len(t.nodes)
	t.nodes = append(t.nodes, slices.Repeat([]node{otherwise}, 1<<field.Bits)...)
	for value, child := range cases {
		t.nodes[first+value] = child
	}
	return node{uint16(first), field.Shift, uint8(1<<field.Bits - 1)}, words[1:]
}

func (t *table) find(m tree.Map, opcode byte, c tree.Context) Op {
	n := t.roots[m][opcode]
	for n.mask != 0 {
		n = t.nodes[int(n.next)+int(uint8(c>>(n.shift&31))&n.mask)]
	}
	return Op(n.next)
}

// Op is a mnemonic. Its number may change between releases, so store its name.
type Op uint16

const (
	// Invalid stands for bytes that are no instruction.
	Invalid Op = 0
	// MaxOps is above every Op.
	MaxOps = 1 << 12
)

// String returns the mnemonic as GNU objdump spells it in Intel syntax.
func (op Op) String() string { return theTable().names[op] }

// Lookup returns the Op with the given name.
func Lookup(name string) (Op, bool) {
	op, known := theTable().ops[name]
	return op, known
}
