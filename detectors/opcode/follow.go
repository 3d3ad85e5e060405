package opcode

import (
	"slices"
	"sort"
	"sync"

	"weir/detectors/pe"
	"weir/detectors/x86"
)

const (
	// maxData is how many bytes of the other sections are searched for pointers to code.
	maxData = 4 << 20
	// maxPending is how many addresses may wait to be followed.
	maxPending = 2 << 20
	// sectionDiscardable marks relocations and debugging data.
	sectionDiscardable = 0x02000000
)

// A mark is the Op of the instruction that starts at a byte, above its length. It is 0 if none does.
type mark uint16

const lengthBits = 4

func (m mark) length() int { return int(m & (1<<lengthBits - 1)) }

// A walk follows control flow. No byte starts an instruction twice, and no more table
// entries are read than there are bytes of code, so its time is linear whatever the file.
type walk struct {
	file    *pe.File
	decoder *x86.Decoder
	regions []region
	// marks has an element for each byte of the regions.
	marks   []mark
	pending []uint32
	// entries is how many more entries of switch tables may be read.
	entries int
}

// endsFlow says of each Op whether control does not pass to the next instruction.
var endsFlow = sync.OnceValue(func() *[x86.MaxOps]bool {
	var ends [x86.MaxOps]bool
	for _, name := range []string{"jmp", "ret", "retf", "iret", "iretq", "hlt", "int3", "ud2"} {
		op, _ := x86.Lookup(name)
		ends[op] = true
	}
	return &ends
})

func (l *Listing) follow(f *pe.File, decoder *x86.Decoder, size int) {
	w := &l.walk
	w.file, w.decoder, w.regions, w.entries = f, decoder, l.regions, size
	w.marks, w.pending = slices.Grow(w.marks[:0], size)[:size], w.pending[:0]
	clear(w.marks)
	for function := range f.Functions() {
		w.run(function.Begin, function.End)
	}
	for _, rva := range append(f.TLSCallbacks(), f.Optional.AddressOfEntryPoint) {
		w.later(rva)
	}
	exports, _ := f.Exports()
	for _, export := range exports {
		if !export.Forwarded {
			w.later(export.RVA)
		}
	}
	w.searchData()
	for len(w.pending) > 0 {
		last := len(w.pending) - 1
		rva := w.pending[last]
		w.pending = w.pending[:last]
		w.run(rva, 0)
	}
	for _, r := range l.regions {
		l.collect(r.code, w.marks[r.first:][:len(r.code)])
	}
	w.file = nil
}

func (w *walk) later(rva uint32) {
	if len(w.pending) < maxPending {
		w.pending = append(w.pending, rva)
	}
}

// locate returns the region that holds rva, or nil, and the offset in it.
func (w *walk) locate(rva uint32) (*region, int) {
	after := sort.Search(len(w.regions), func(i int) bool { return w.regions[i].rva > rva })
	if after == 0 || int(rva-w.regions[after-1].rva) >= len(w.regions[after-1].code) {
		return nil, 0
	}
	return &w.regions[after-1], int(rva - w.regions[after-1].rva)
}

// run decodes from rva until flow ends or meets known code. Before functionEnd it goes on
// past jumps and returns, which finds the cases of a 64-bit switch without reading its table.
func (w *walk) run(rva, functionEnd uint32) {
	r, at := w.locate(rva)
	if r == nil {
		return
	}
	code, marks, ends := r.code, w.marks[r.first:][:len(r.code)], endsFlow()
	until, absolute := int(functionEnd)-int(r.rva), w.file.COFF.Machine == pe.MachineI386
	for at < len(code) && marks[at] == 0 && !isPadding(code[at:]) {
		inst := w.decoder.Decode(code[at:])
		if inst.Op == x86.Invalid {
			return
		}
		marks[at] = mark(inst.Op)<<lengthBits | mark(inst.Len)
		next := at + int(inst.Len)
		if inst.Branches {
			if target := next + int(inst.Distance); target < 0 || target >= len(marks) || marks[target] == 0 {
				w.later(r.rva + uint32(target))
			}
		} else if absolute && inst.Len >= 5 {
			w.takeAddress(code[at:next])
		}
		if ends[inst.Op%x86.MaxOps] && next >= until {
			return
		}
		at = next
	}
}

// takeAddress follows the address that ends a 32-bit instruction, if it is of a callback or a switch table.
func (w *walk) takeAddress(inst []byte) {
	address := uint64(le.Uint32(inst[len(inst)-4:]))
	switch opcode := inst[0]; {
	case opcode == 0x68, opcode&^7 == 0xb8, opcode == 0xc7: // push or mov of a constant
		w.guess(address)
	case opcode == 0xff && inst[1] == 0x24 && inst[2]&0xc7 == 0x85: // jmp [table+4*index]
		if rva, ok := w.file.RVA(address); ok {
			w.readSwitch(w.file.At(rva))
		}
	}
}

func (w *walk) readSwitch(table []byte) {
	for ; len(table) >= 4 && w.entries > 0; table, w.entries = table[4:], w.entries-1 {
		rva, ok := w.file.RVA(uint64(le.Uint32(table)))
		if r, _ := w.locate(rva); !ok || r == nil {
			return
		}
		w.later(rva)
	}
}

// searchData looks for pointers to code, such as those of virtual methods and constructors.
func (w *walk) searchData() {
	base, span := w.file.Optional.ImageBase, uint64(w.file.Optional.SizeOfImage)
	width, keep := 4, uint64(1<<32-1)
	if w.file.Is64() {
		width, keep = 8, 1<<64-1
	}
	left, resources := min(maxData, len(w.file.Data)), w.file.SectionAt(w.file.Directory(pe.DirResource).VirtualAddress)
	for i := range w.file.Sections {
		s := &w.file.Sections[i]
		if s.Executable() || s == resources || s.Characteristics&sectionDiscardable != 0 {
			continue
		}
		data := s.Data[:min(left, len(s.Data))]
		for left -= len(data); len(data) >= 8; data = data[width:] {
			if address := le.Uint64(data) & keep; address-base < span {
				w.guess(address)
			}
		}
	}
}

// guess follows a number that may be an address, if a function could start there.
// UTF-16 text is full of numbers that fall inside the code of a program loaded at 0x400000.
func (w *walk) guess(address uint64) {
	rva, ok := w.file.RVA(address)
	if !ok {
		return
	}
	r, at := w.locate(rva)
	if r == nil || w.marks[r.first+at] != 0 {
		return
	}
	// The byte before is INT3, NOP, RET or the end of a longer NOP or RET.
	if at == 0 || r.code[at-1] == 0xcc || r.code[at-1] == 0x90 || r.code[at-1] == 0xc3 || r.code[at-1] == 0 && rva%4 == 0 {
		w.later(rva)
	}
}

// collect lists the marked instructions. Of two that overlap, the first counts.
func (l *Listing) collect(code []byte, marks []mark) {
	ops := l.Ops
	for at := 0; at < len(marks); at++ {
		start := at
		for ; at < len(marks) && marks[at] != 0; at += marks[at].length() {
			ops = append(ops, x86.Op(marks[at]>>lengthBits))
		}
		if at > start {
			l.Code = append(l.Code, code[start:at]...)
		}
	}
	l.Ops = ops
}
